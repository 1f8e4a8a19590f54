"""The one engine, behind the worker, `replay` and `report`.

It has no I/O and no clock, and how events are split into batches never alters its alerts or its
final state.

This module is the only way in. Behind it, each layer uses only those after it:
`store`, `apply`, `publish` and `state`. docs/architecture.md says what each file is for.
"""

import io
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self, get_args

import msgspec
import numpy as np

from hullwatch.engine.apply import queries, retirement, scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.exchange import Exchange
from hullwatch.engine.apply.intake import Intake
from hullwatch.engine.apply.verdicts import Verdicts
from hullwatch.engine.publish import snapshots
from hullwatch.engine.publish.json_records import STATUSES
from hullwatch.engine.publish.rendering import RECORD_BYTES, Texts
from hullwatch.engine.state import blocks, layout, stored_layout
from hullwatch.engine.state.catalog import digest
from hullwatch.engine.state.layout import OWN
from hullwatch.engine.state.memory import StateFullError
from hullwatch.engine.store import compaction, page_reader, reading
from hullwatch.engine.store.checksums import Checksums
from hullwatch.engine.store.column_reader import ColumnReader
from hullwatch.engine.store.format import MANIFEST, DamagedStateError, NewerFormatError
from hullwatch.engine.store.histories import Histories
from hullwatch.engine.store.writing import StateWriter
from hullwatch.events import MAX_OUTCOMES
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.logs import read_log
from hullwatch.learning import findings, ranking, sums
from hullwatch.learning.board import Board
from hullwatch.learning.ranking import Standings
from hullwatch.records import (
    ALERT_KINDS,
    Aggregate,
    Alert,
    AlertKind,
    Day,
    Ranking,
    Regime,
    Result,
    StandingForecast,
    Status,
    TrackRecord,
)
from hullwatch.rules import Rules
from hullwatch.standings import ForecasterScore, Profile
from hullwatch.times import NO_TIME

__all__ = [
    "MANIFEST",
    "Census",
    "Checksums",
    "ColumnReader",
    "DamagedStateError",
    "Engine",
    "Every",
    "Histories",
    "Intake",
    "NewerFormatError",
    "News",
    "Result",
    "StateFullError",
    "Texts",
    "Verdicts",
    "digest",
    "warm_up",
]

Every = Literal["end", "event", "1d"]
SNAPSHOTS_AT_ONCE = 1000  # few enough to stay in the processor's cache until they are rendered
USUAL_AGGREGATE_BYTES = 600
OUTCOME_BYTES = 100  # of an alert for each outcome, with its figures on the way to becoming text
_as_aggregate = msgspec.json.Decoder(Aggregate).decode
_as_alert = msgspec.json.Decoder(Alert).decode


class News(NamedTuple):
    """What is to be published, in this order."""

    erased: list[str]  # questions whose aggregates are to be deleted
    aggregates: list[Aggregate]
    alerts: list[Alert]


class Census(NamedTuple):
    questions: dict[Status, int]
    standing_forecasts: int
    open_alerts: int
    largest_crowd: int  # since the engine was made or restored
    size: int  # bytes of arrays in use
    open_by_kind: dict[AlertKind, int]


class Engine:
    """Keeps each forecaster's latest forecast on each question, and watches the crowd's vote.

    `every` asks for more aggregates than the last of each question: one after each "event", or
    one for each day on which the question had events ("1d").
    """

    def __init__(self, rules: Rules | None = None, every: Every = "end") -> None:
        if every not in get_args(Every):
            raise ValueError(f"every must be one of {', '.join(get_args(Every))}, not {every!r}")
        self._context, self._every = Context(rules or Rules()), every
        self._writer = StateWriter(self._context)
        # About, going by the latest; numeric questions and groups make them longer.
        self.aggregate_bytes = USUAL_AGGREGATE_BYTES + self._context.rules.group_bytes // 32
        control = self._context.memory.control
        control.snapshot_events, control.snapshot_days = every == "event", every == "1d"

    @classmethod
    def restore(
        cls, records: dict[bytes, bytes], rules: Rules | None = None, *, consume: bool = False
    ) -> Self:
        """Rebuild an engine from the latest value of each key that `take_changes` ever gave.

        Under other rules than before, the questions that they change gain a version, and are news.
        With `consume`, `records` is emptied on the way, which halves the memory needed.
        """
        engine = cls(rules)
        if records:
            context = engine._context
            stored = reading.restore(context, engine._writer, records if consume else dict(records))
            questions = context.question_table
            if len(resolved := np.flatnonzero(questions["status"] == stored_layout.RESOLVED)):
                context.run_on(resolved, layout.LEARN, NO_TIME)
                # New rules can leave someone with no record, and that has to be posted too.
                context.memory.forecasters["unposted"][: len(context.forecasters.ids)] = True
            if stored.numbers != context.rules.numbers_fingerprint:
                context.run_on(np.flatnonzero(questions["seated"]), layout.TOUCH, NO_TIME)
            elif stored.rules != context.rules.fingerprint:
                context.run_on(np.flatnonzero(questions["seated"]), layout.REVIEW, NO_TIME)
            scorekeeping.resume(context)
        return engine

    def apply(self, batch: Batch) -> Verdicts:
        """Take events in, in order. Each must have its time."""
        intake = self.begin(batch)
        intake.run()
        return intake.finish()

    def begin(self, batch: Batch) -> Intake:
        """`apply` in parts, for a caller that gives the `run` to another thread.

        Until its `finish`, the engine may only be asked for its census or, after the run, tidied.
        """
        intake = Intake(self._context, batch)
        intake.prepare()
        return intake

    def tick(self, ts: int) -> None:
        """Pass every deadline up to this time, as a tick for all does."""
        retirement.tick(self._context, retirement.due_by(self._context, ts), ts)
        retirement.clear_away(self._context)

    def due(self, ts: int, most: int, since: int = NO_TIME) -> list[tuple[str, int]]:
        """The first questions whose next deadline is from `since` to `ts`, each with that."""
        context = self._context
        numbers = retirement.due_by(context, ts, since)[:most]
        ids = [context.questions.descriptions[number].question_id for number in numbers.tolist()]
        return list(zip(ids, context.memory.due[numbers].tolist(), strict=True))

    @property
    def earliest_due(self) -> int:
        """No deadline is before this, or NEVER. It may be read while a batch is running."""
        return self._context.memory.control.earliest_due

    def take_retired(self) -> list[str]:
        """The questions whose aggregates are to be deleted, after the news has been published."""
        retired, self._context.retired = self._context.retired, []
        return [question_id for question_id in retired if question_id not in self]

    def last_aggregates(self) -> Iterator[list[Aggregate]]:
        """Those of `take_news`, a few at a time, for when there may be millions."""
        for _ in self._snapshot_changed():
            yield self.take_news(latest=False).aggregates

    def take_news(self, *, latest: bool = True) -> News:
        """Hand out what has happened; with `latest`, down to each changed question's aggregate."""
        erased, aggregates, alerts = self.take_texts(latest=latest)
        return News(
            erased,
            [_as_aggregate(text) for texts in aggregates for text in texts.values],
            [_as_alert(text) for texts in alerts for text in texts.values],
        )

    def take_texts(self, *, latest: bool = True) -> tuple[list[str], list[Texts], list[Texts]]:
        """The same news as JSON, which is how it is made."""
        context = self._context
        if latest:
            list(self._snapshot_changed())
        erased, rendered = context.erased, [result() for result in context.rendering]
        context.erased, context.rendering, context.rendering_bytes = {}, [], 0
        aggregates = [some.aggregates for some in rendered]
        if erased and context.memory.control.snapshot_closings:
            # Tombstones go first, so the closing of a question erased since would bring it back.
            for at, texts in enumerate(aggregates[: max(erased.values())]):
                kept = [at >= erased.get(name, 0) for name in texts.keys.texts()]
                aggregates[at] = texts.select(np.flatnonzero(kept))
        if aggregates := [texts for texts in aggregates if texts.values]:
            values = aggregates[0].values
            self.aggregate_bytes = max(values.size // len(values), USUAL_AGGREGATE_BYTES)
        return list(erased), aggregates, [some.alerts for some in rendered if some.alerts.values]

    def _snapshot_changed(self) -> Iterator[None]:
        context, questions = self._context, self._context.question_table
        changed, record = context.memory.take_flagged("changed"), layout.AGGREGATE
        questions["changed"][changed] = False
        if self._every == "1d":
            changed, record = changed[questions["day"][changed] != NO_TIME], layout.DAY_END
        for start in range(0, 0 if self._every == "event" else len(changed), SNAPSHOTS_AT_ONCE):
            some = changed[start : start + SNAPSHOTS_AT_ONCE]
            context.memory.run(snapshots.of_each, len(some), some, record)
            context.render()
            yield

    def take_changes(self) -> dict[bytes, bytes]:
        """The stored records that changed since the last call."""
        return self._writer.take_changes()

    def take_conversion(self, most_bytes: int) -> dict[bytes, bytes]:
        """After restoring an earlier format, the next part of the state in this one; then nothing.

        Each part may be stored by itself, and the earlier format still counts until the records of
        the next `take_changes` are stored. Call it before applying anything.
        """
        return self._writer.take_conversion(most_bytes)

    @property
    def pending_bytes(self) -> int:
        """About how much `take_texts` and `take_changes` would now give."""
        memory = self._context.memory
        pages = np.count_nonzero(memory.pages["dirty"][: memory.control.pages])
        aggregates = memory.count_touched("changed") * self.aggregate_bytes
        records = self._context.rendering_bytes + scorekeeping.pending_bytes(self._context)
        return int(records + aggregates + 8 * stored_layout.PAGE_WORDS * pages)

    def events_within(self, most_bytes: int, batch: Batch) -> int:
        """How many of these events can be applied at once, if each opened and closed an alert.

        A short event can cause a long record, so a batch's own size says little.
        """
        questions = self._context.questions
        width = max(questions.widest, batch.widest)
        text = max(questions.longest, int(batch.values.lengths.max(initial=0)))
        record = RECORD_BYTES // 2 + OUTCOME_BYTES * min(width, MAX_OUTCOMES) + 2 * text
        return max(most_bytes // (2 * record), 1)

    def republish(self, first: int, count: int) -> int | None:
        """Make some questions' aggregates news again. Return the next `first`, if any."""
        statuses = self._context.question_table["status"]
        present = np.flatnonzero(statuses[first : first + count] != stored_layout.ABSENT)
        self._context.memory.mark_changed(present + first)
        return first + count if first + count < len(statuses) else None

    def join(self, board: Board, partition: int) -> None:
        """Be one of several partitions, and learn from what the others post on this board.

        From then on each closing has an aggregate of its own, even if a resolution soon follows.
        """
        self._context.exchange = Exchange(board, partition)
        self._context.memory.control.snapshot_closings = True

    def take_pool_failures(self) -> dict[str, int]:
        """How often each of the user's own pools has failed since the last call."""
        failures = dict(counts := self._context.own_pools.failures)
        counts.clear()
        return failures

    def take_posts(self) -> dict[bytes, bytes]:
        """What this engine has to tell the board since the last call."""
        context, tables = self._context, scorekeeping.settle(self._context).own
        return context.exchange.take_posts(context.memory, context.forecasters, tables)

    def take_scores(self, most_bytes: float = math.inf) -> dict[bytes, bytes | None]:
        """Under `publish_scores`, the records that have changed, with None for a tombstone.

        `most_bytes` bounds only those that it `owes_scores` for. Call it before `take_changes`.
        """
        return scorekeeping.take(self._context, most_bytes)

    @property
    def owes_scores(self) -> bool:
        """Whether some from before the rule was turned on, or the rules changed, are still due."""
        return bool(self._context.scorebook.owed)

    def scores(self, question_id: str | None = None) -> list[ForecasterScore]:
        """Each forecaster's, on each resolved question or on one. KeyError if there is no such."""
        numbers = self._context.questions.numbers
        chosen = numbers.values() if question_id is None else [numbers[question_id]]
        return list(scorekeeping.records_of(self._context, np.fromiter(chosen, np.int64)))

    def standings(self, tag: str | None = None) -> Standings:
        return scorekeeping.standings(self._context, tag)

    def leaderboard(self, tag: str | None = None) -> list[Ranking]:
        """The forecasters on this engine's own resolved questions, or on a tag's, best first."""
        return self.standings(tag).page()

    def forecaster(self, forecaster_id: str, tag: str | None = None) -> Profile | None:
        """None unless they are on that leaderboard."""
        return ranking.profile(self._context.scorebook.own, self.standings(tag), forecaster_id)

    def regime(self) -> Regime:
        return findings.regime(self._context.memory.totals[OWN])

    def track_record(self, kind: AlertKind = "escape", *, numeric: bool = False) -> TrackRecord:
        return findings.alerts_record(self._context.memory.totals[OWN], kind, numeric=numeric)

    def column_reader(self) -> ColumnReader:
        """Call before the first event."""
        return ColumnReader(self._context)

    def dump(self) -> dict[bytes, bytes]:
        """Every stored record."""
        return self._writer.dump()

    def tidy(self) -> None:
        """Give back the memory of dead rows. Taking changes does so too."""
        compaction.tidy(self._context)

    def __contains__(self, question_id: object) -> bool:
        return question_id in self._context.questions.numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._context.questions.numbers)

    def __len__(self) -> int:
        return len(self._context.questions.numbers)

    def outcomes(self, question_id: str) -> tuple[str, ...]:
        questions = self._context.questions
        return questions.descriptions[questions.numbers[question_id]].outcomes

    def aggregate(self, question_id: str) -> Aggregate:
        """As it now stands, whether or not that is news. KeyError if there is no such question."""
        context = self._context
        number = context.questions.numbers[question_id]
        context.render()
        queued = context.rendering_bytes
        context.memory.run(snapshots.of_each, 1, np.array([number]), layout.AGGREGATE)
        context.render()
        context.rendering_bytes = queued
        return _as_aggregate(context.rendering.pop()().aggregates.values[0])

    def standing(self, question_id: str) -> list[StandingForecast]:
        """A question's standing forecasts, oldest first. KeyError if there is no such question."""
        return queries.standing(self._context, self._context.questions.numbers[question_id])

    def history(self, question_id: str) -> list[Day]:
        """The end of each day on which the question had events; the last day is not yet sealed."""
        return queries.history(self._context, self._context.questions.numbers[question_id])

    @property
    def largest_crowd(self) -> int:
        """As in the census, which takes a pass over the questions."""
        return self._context.memory.control.largest_crowd

    def census(self) -> Census:
        questions, memory = self._context.question_table, self._context.memory
        statuses = np.bincount(questions["status"], minlength=len(STATUSES) + 1)
        open_alerts = list(memory.control.open_alerts)
        return Census(
            {name: int(statuses[status]) for status, name in STATUSES.items()},
            int(questions["crowd"].sum()),
            sum(open_alerts),
            self.largest_crowd,
            memory.size(),
            dict(zip(ALERT_KINDS, open_alerts, strict=True)),
        )


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no event has to wait for that."""
    revision = b'{"question_id":1,"forecaster_id":1,"probability":1,"ts":1}'
    log = b"\n".join(
        [
            *[revision] * stored_layout.PAGE_WORDS,
            b'{"type":"question","question_id":1,"outcomes":["no","yes"],"ts":1}',
            b'{"question_id":1,"forecaster_id":2,"ranking":["no","yes"],"ts":1}',
            b'{"type":"forecaster","forecaster_id":2,"factor":0,"ts":1}',
            b'{"type":"erase","forecaster_id":2,"ts":1}',
            b'{"question_id":4,"forecaster_id":1,"quantiles":{"0.5":1e50},"ts":1}',
            b'{"type":"question","question_id":4,"numeric":{"scale":"log"},"ts":1}',
            b'{"question_id":5,"forecaster_id":1,"probabilities":[1,1],"ts":1}',
            b'{"question_id":2,"forecaster_id":1,"probability":1,"ts":1}',
            b'{"type":"erase","question_id":2,"ts":1}',
            b'{"type":"question","question_id":3,"outcomes":[1,2],"closes_at":1,"ts":1}',
            b'{"type":"tick","ts":9}',
        ]
    )
    engine = Engine(Rules(retire_after=1))
    for chunk in read_log(io.BytesIO(log)):
        engine.apply(chunk.batch)
    engine.take_news()
    Engine.restore(engine.take_changes())
    engine.history("1")
    scorekeeping.warm_up(engine._context)
    sums.merged(none := np.zeros((0, sums.CREDIT), np.int64), none, 1)
    page_reader.read(b"")
    blocks.compact(engine._context.memory.state)
