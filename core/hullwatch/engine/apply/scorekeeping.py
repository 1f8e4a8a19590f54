"""Keep forecasters' own scores in step with the resolved questions, and publish them.

No forecast's weight rests on them, so they are worked out only when someone asks. Until then a
question that may have changed is just flagged `unscored`.
"""

from collections.abc import Iterable, Iterator
from itertools import repeat

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch.engine.apply import daily_scores
from hullwatch.engine.apply.context import Context
from hullwatch.engine.publish.days import significant
from hullwatch.engine.state import layout, stored_layout
from hullwatch.engine.state.scorebook import Key, Scorebook, Scored
from hullwatch.learning import findings, ranking
from hullwatch.learning.pairs import Pairs, PairSums
from hullwatch.learning.ranking import Answers, Standings
from hullwatch.standings import ForecasterScore, score_key
from hullwatch.times import as_datetime

RECORD_BYTES = 300  # about
_encode = msgspec.json.Encoder().encode


def settle(context: Context) -> Scorebook:
    """Bring the book up to date, with what is to be published in its outbox."""
    book = context.scorebook
    if book.erasures:
        _delete(book, book.retired_keys.remove(book.erasures))
        book.erasures = set()
    if len(numbers := context.memory.take_flagged("unscored")):
        context.memory.questions["unscored"][numbers] = False
        _rescore(context, numbers)
    return book


def resume(context: Context) -> None:
    """After a restore. Publish them again only if they were published under other rules."""
    book, rules = context.scorebook, context.rules
    stored, book.published_under = book.published_under, None
    settle(context)
    for forecaster_id in book.retired.scores.slots_of(ranking.WHOLE):
        follow_factor(context, forecaster_id)
    if rules.publish_scores:
        book.published_under = rules.numbers_fingerprint
        if stored != book.published_under:
            republish(context)
            if stored is not None:
                _delete(book, _unscored_keys(context))


def republish(context: Context) -> None:
    if context.rules.publish_scores:
        context.scorebook.owed = set(_resolved(context).tolist())
        _note_owed(context)


def take(context: Context, most_bytes: float) -> dict[bytes, bytes | None]:
    if not context.rules.publish_scores:
        return {}
    book = settle(context)
    if book.owed and book.outbox_bytes < most_bytes:
        owed = np.fromiter(book.owed, np.int64)
        sizes = context.memory.questions["seated"][owed].cumsum() * RECORD_BYTES
        _rescore(context, owed[: sizes.searchsorted(most_bytes - book.outbox_bytes) + 1])
    records, book.outbox, book.outbox_bytes = book.outbox, {}, 0
    return records


def pending_bytes(context: Context) -> int:
    """About how much `take` has to give."""
    if not context.rules.publish_scores:
        return 0
    flagged = context.memory.state.touched[layout.TOUCHED_FLAGS.index("unscored")].nonzero()[0]
    seats = int(context.memory.questions["seated"][flagged].sum())
    return context.scorebook.outbox_bytes + seats * RECORD_BYTES


def records_of(context: Context, numbers: Integers) -> Iterator[ForecasterScore]:
    for some in _score(context, numbers):
        for question_id, scored, figures in some:
            yield from sorted(_records(question_id, scored, figures), key=lambda r: r.forecaster_id)


def standings(context: Context, tag: str | None) -> Standings:
    def read_health(ids: list[str]) -> findings.Healths:
        memory, numbers = context.memory, [context.forecasters.numbers.get(name, 0) for name in ids]
        return findings.healths(memory.credits[numbers, layout.OWN], memory.totals[layout.OWN])

    context.fit()
    return Standings(settle(context).own, tag, read_health)


def warm_up(context: Context) -> None:
    """Compile the kernels behind all this, on an engine that has a question."""
    list(daily_scores.of(context.memory.state, np.zeros(1, np.int64)))
    PairSums(1).add(Pairs([], [], np.zeros((0, 1), np.int64)), 1)
    findings.healths(context.memory.credits[:1, layout.OWN], context.memory.totals[layout.OWN])


def erase(context: Context, question_id: str, forecaster_id: str) -> None:
    """Do what no flag will: for a question that is about to go, and for the retired ones."""
    book = context.scorebook
    if book.retired_keys.blocks:
        book.erasures.add((question_id, forecaster_id))
    if not question_id:
        if forecaster_id in book.retired.scores.slots_of(ranking.WHOLE):
            _hide_retired(book, forecaster_id, hidden=True)
            book.hidden.remove(forecaster_id)
            for table in book.retired:
                table.add(table.of_forecaster(forecaster_id), -1)
    elif not forecaster_id and (scored := book.scored.pop(question_id, None)):
        book.own.add([scored.answers], -1)
        _delete(book, ((question_id, name) for name in scored.answers.ids))


def follow_factor(context: Context, forecaster_id: str) -> None:
    """Keep someone's retired questions off the leaderboards for as long as their factor is 0."""
    if forecaster_id in context.scorebook.retired.scores.slots_of(ranking.WHOLE):
        _hide_retired(context.scorebook, forecaster_id, hidden=not context.factor_of(forecaster_id))


def _hide_retired(book: Scorebook, forecaster_id: str, *, hidden: bool) -> None:
    if hidden != (forecaster_id in book.hidden):
        book.hidden ^= {forecaster_id}
        for own, retired in zip(book.own, book.retired, strict=True):
            own.add(retired.of_forecaster(forecaster_id), -1 if hidden else 1)


def retire(context: Context, numbers: Integers) -> None:
    """Keep these questions' scores for good, since their rows are about to go."""
    book = settle(context)
    if owed := book.owed.intersection(numbers.tolist()):
        _rescore(context, np.fromiter(owed, np.int64))
    ids = (context.questions.descriptions[number].question_id for number in numbers.tolist())
    leaving = {name: book.scored.pop(name).answers for name in ids if name in book.scored}
    book.retired.add(list(leaving.values()), 1)
    if context.rules.publish_scores:
        for question_id, answers in leaving.items():
            book.retired_keys.add(question_id, answers.ids)


def _rescore(context: Context, numbers: Integers) -> None:
    book, descriptions = context.scorebook, context.questions.descriptions
    ids = [descriptions[number].question_id for number in numbers.tolist()]
    before = {name: book.scored.pop(name) for name in ids if name in book.scored}
    owed = {name for n, name in zip(numbers.tolist(), ids, strict=True) if n in book.owed}
    for some in _score(context, numbers):
        added = []
        for question_id, scored, figures in some:
            book.scored[question_id] = scored
            if is_same := question_id in before and _same(before[question_id], scored):
                del before[question_id]
            else:
                added.append(scored.answers)
            if book.published_under is not None and (not is_same or question_id in owed):
                for record in _records(question_id, scored, figures):
                    _send(book, (question_id, record.forecaster_id), _encode(record))
        book.own.add(added, 1)
    book.own.add([scored.answers for scored in before.values()], -1)
    for question_id, old in before.items():
        staying = set(new.answers.ids if (new := book.scored.get(question_id)) else ())
        _delete(book, ((question_id, name) for name in old.answers.ids if name not in staying))
    if book.owed:
        book.owed.difference_update(numbers.tolist())
        _note_owed(context)


def _score(context: Context, numbers: Integers) -> Iterator[list[tuple[str, Scored, Floats]]]:
    """Those that have scores to show, each with its id and its figures in full."""
    questions, names = context.memory.questions, context.forecasters.ids
    resolved = questions["status"][numbers] == stored_layout.RESOLVED
    numbers = numbers[resolved & ~questions["embargoed"][numbers]]
    for some in daily_scores.of(context.memory.state, numbers):
        ids, ends = list(map(names.__getitem__, some.forecasters.tolist())), some.ends.tolist()
        kept = some.figures.clip(max=np.finfo(np.float32).max).astype(np.float32)
        ended = (questions[field][some.numbers].tolist() for field in ("resolved_at", "outcome"))
        watches = questions["watch_at"][some.numbers]
        values = context.memory.state.blocks[watches + stored_layout.VALUE]
        found = []
        columns = some.numbers.tolist(), [0, *ends[:-1]], ends, *ended, values.tolist()
        for number, first, stop, ts, outcome, value in zip(*columns, strict=True):
            if first < stop:
                text = context.questions.descriptions[number]
                numeric = text.numeric is not None
                resolution = (ts, None, value) if numeric else (ts, text.outcomes[outcome], None)
                answers = Answers(text.tags, numeric, ids[first:stop], kept[first:stop].copy())
                found.append(
                    (text.question_id, Scored(resolution, answers), some.figures[first:stop])
                )
        yield found


def _same(old: Scored, new: Scored) -> bool:
    """As after a new title."""
    *was, old_figures = old.answers
    *now, figures = new.answers
    return (old.resolution, was) == (new.resolution, now) and (
        old_figures.tobytes() == figures.tobytes()
    )


def _records(question_id: str, scored: Scored, figures: Floats) -> Iterator[ForecasterScore]:
    (ts, outcome, value), answers, columns = scored.resolution, scored.answers, figures.T
    size, loss = len(answers.ids), findings.rounded(columns[ranking.LOSS])
    nothing = [None] * size
    if answers.numeric:
        losses = nothing, nothing, significant(columns[ranking.WIS]).tolist(), loss
    else:
        losses = loss, findings.rounded(columns[ranking.LOG_SCORE]), nothing, nothing
    difference = np.where(columns[ranking.COMPARED] > 0, columns[ranking.DIFFERENCE], np.nan)
    return map(
        ForecasterScore,
        repeat(question_id),
        answers.ids,
        repeat(as_datetime(ts)),
        columns[ranking.DAYS].astype(np.int64).tolist(),
        findings.rounded(columns[ranking.COVERAGE]),
        findings.rounded(difference),
        *losses,
        repeat(outcome),
        repeat(value),
        repeat(answers.tags),
    )


def _resolved(context: Context) -> Integers:
    return np.flatnonzero(context.question_table["status"] == stored_layout.RESOLVED)


def _unscored_keys(context: Context) -> Iterator[Key]:
    """Of those with a seat on a resolved question, and no score."""
    for number in _resolved(context).tolist():
        question_id = context.questions.descriptions[number].question_id
        seated = context.memory.seats_of(number)["forecaster"]
        ids = {context.forecasters.ids[forecaster] for forecaster in seated[seated > 0].tolist()}
        if scored := context.scorebook.scored.get(question_id):
            ids.difference_update(scored.answers.ids)
        yield from ((question_id, name) for name in ids)


def _note_owed(context: Context) -> None:
    book = context.scorebook
    book.published_under = "" if book.owed else context.rules.numbers_fingerprint


def _delete(book: Scorebook, keys: Iterable[Key]) -> None:
    for key in keys:
        if book.published_under is not None:
            _send(book, key, None)


def _send(book: Scorebook, key: Key, value: bytes | None) -> None:
    name = score_key(*key)
    book.outbox[name] = value
    book.outbox_bytes += len(name) + len(value or b"")
