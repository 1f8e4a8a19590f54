"""Changes that rewrite rows already in the pages: new outcomes, erasure and retirement."""

from hullwatch._native.arrays import Flags, Floats, Integers, copy, fill
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.apply import alerts, lessons
from hullwatch.engine.apply.alerts import move
from hullwatch.engine.publish import days
from hullwatch.engine.state import archive, blocks, crowd, pages, seats, watch
from hullwatch.engine.state.boxes import LEAF_SLOTS
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.memory import has_room
from hullwatch.engine.state.stored_layout import (
    ABSENT,
    BASE,
    DAY_SCALARS,
    DAY_VECTORS,
    HEADER,
    KINDS,
    MAX_DAYS,
    PAGE_ROOM,
    RUN,
    RUN_START,
    WATCH_SCALAR_COUNT,
    WITHDRAWAL_ROW,
    YES_ROW,
    day_words,
    watch_vector,
)
from hullwatch.events import TOLERANCE
from hullwatch.times import NEVER


@inner
def room_to_rearrange(state: State, question: Question, width: int) -> tuple[int, int]:
    """The pages and block words that `rearrange` may take."""
    table, rows = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        row = archive.first_kept(state, table[slot])
        while row != NONE:
            rows, row = rows + 1, archive.next_kept(state, question, table[slot], row)
    sealed = len(days.days_of(state, question))
    words = rows * (HEADER + width + 3) + sealed * (HEADER + day_words(width))
    return 2 * words // PAGE_ROOM, crowd.words_to_grow(question, width)  # two pages hold over one


@inner
def rearrange(state: State, question: Question, width: int, numbers: Floats) -> None:
    """Lay a question out for new outcomes: what was at j is added to that at numbers[j].

    A YES_ROW goes by the next so many numbers instead.
    """
    moves, affirmations = numbers[: question.width], numbers[question.width :][: question.width]
    lessons.unrecord(state, question)
    lessons.forget(state, question)  # the declaration has it learned anew
    table = seats.seats_of(state, question)
    for slot in range(len(table)):
        row = archive.first_kept(state, table[slot])
        while row != NONE:
            if state.rows[row].kind != WITHDRAWAL_ROW:
                own = affirmations if state.rows[row].kind == YES_ROW else moves
                new = _rewrite(state, row, whole(0), whole(1), width, own)
                archive.repoint(state, question, table[slot], row, new)
                pages.blank(state, row)
                row = new
            row = archive.next_kept(state, question, table[slot], row)
    sealed, scalars = days.days_of(state, question), whole(len(DAY_SCALARS))
    for place in range(len(sealed)):
        row = sealed[place]
        sealed[place] = _rewrite(state, row, scalars, whole(len(DAY_VECTORS)), width, moves)
        pages.blank(state, row)
    if question.outcome >= 0:
        question.outcome = int(moves[question.outcome])
    for kind in range(KINDS):
        alert = question.alerts[kind]
        if alert.version:
            alert.outcome = int(moves[alert.outcome])
        if alert.had_first:
            alert.first_outcome = int(moves[alert.first_outcome])
            if _is_merged(whole(alert.first_outcome), moves):  # so it is likelier than it then was
                alert.first_at = NEVER  # which keeps it out of the track record
    crowd.dismantle(state, question)
    _rearrange_watch(state, question, width, moves)
    crowd.build(state, question)


@inner
def _is_merged(outcome: int, moves: Floats) -> bool:
    sources = 0
    for j in range(len(moves)):
        sources += moves[j] == outcome
    return sources > 1


@inner
def _rearrange_watch(state: State, question: Question, width: int, moves: Floats) -> None:
    """Where outcomes merge, their bases add up, and the higher of their runs goes on."""
    old, old_block = watch.floats(state, question), question.watch_at
    question.width, question.watch_at = width, 0
    if old_block:
        watch.begin(state, question)
        new, was = watch.floats(state, question), len(moves)
        copy(old[:WATCH_SCALAR_COUNT], new)
        for j in range(was):
            place, run = int(moves[j]), watch_vector(old, was, RUN)[j]
            watch_vector(new, width, BASE)[place] += watch_vector(old, was, BASE)[j]
            if run > watch_vector(new, width, RUN)[place] + TOLERANCE:
                watch_vector(new, width, RUN)[place] = run
                watch_vector(new, width, RUN_START)[place] = watch_vector(old, was, RUN_START)[j]
        blocks.release(state, old_block)


@inner
def _rewrite(state: State, row: int, first: int, vectors: int, width: int, moves: Floats) -> int:
    """Copy a row, rearranging the vectors of probabilities that begin at `first` in its payload."""
    size, growth = state.rows[row].size - HEADER, vectors * (width - len(moves))
    new = pages.append_like(state, row, size + growth)
    source, target = state.numbers[row : row + size], state.numbers[new : new + size + growth]
    fill(target, 0.0)
    for i in range(size):
        which, j = divmod(i - first, len(moves))
        if which < 0:
            target[i] = source[i]
        elif which < vectors:
            place = first + which * width + int(moves[j])
            target[place] = min(target[place] + source[i], 1.0)
        else:
            target[i + growth] = source[i]
    return new


@kernel
def reweigh(
    state: State, done: int, forecaster: int, factor: float, numbers: Integers, ts: int
) -> int:
    """Count a forecaster by another factor on these questions. The caller then sets it."""
    owner = state.forecasters[forecaster]
    for i in range(done, len(numbers)):
        question = state.questions[numbers[i]]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        table, before = seats.seats_of(state, question), owner.factor
        slot = seats.find(table, forecaster)
        crowd.unpack(state, question)
        crowd.replace(state, question, slot, NONE)
        owner.factor = factor
        question.clock = max(question.clock, ts - 1)  # what expired during a ban stays so
        if table[slot].standing == NONE:
            crowd.reconsider(state, question, slot // LEAF_SLOTS)
        else:  # taking it out set off a recount, by the old factor
            crowd.recount(state, question)
        owner.factor = before
        move.forget_base(state, question)  # so that a ban does not pass for news
        crowd.pack_away(state, question)
    return len(numbers)


@kernel
def unseat(state: State, done: int, forecaster: int, numbers: Integers) -> int:
    for i in range(done, len(numbers)):
        question = state.questions[numbers[i]]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        table = seats.seats_of(state, question)
        slot = seats.find(table, forecaster)
        crowd.unpack(state, question)
        # Taking a forecast out can set off a recount, which must not find its rows again.
        kept, table[slot].kept = table[slot].kept, 0
        crowd.replace(state, question, slot, NONE)
        table[slot].kept = kept
        archive.vacate(state, question, table[slot], whole(1))
        move.forget_base(state, question)
        crowd.pack_away(state, question)
    return len(numbers)


@kernel
def erase_question(state: State, number: int, ts: int) -> None:
    """Close a question's alerts, and give up its rows and blocks."""
    question = state.questions[number]
    question.version += 1
    question.ts = max(question.ts, ts)
    crowd.dismantle(state, question)
    question.status, question.crowd, question.tainted = ABSENT, 0, True
    alerts.close_all(state, question, alerts.ERASED)
    _give_up(state, question, whole(1))


@kernel
def clear_retired(state: State, numbers: Integers, unseated: Flags) -> None:
    """Give up their rows and blocks, and mark the forecasters who were on them."""
    for i in range(len(numbers)):
        question = state.questions[numbers[i]]
        table = seats.seats_of(state, question)
        for slot in range(len(table)):
            if table[slot].forecaster > 0:
                unseated[table[slot].forecaster] = True
        question.tainted |= question.days > MAX_DAYS  # its dropped days would pass for the next's
        crowd.dismantle(state, question)
        _give_up(state, question, whole(0))


@inner
def _give_up(state: State, question: Question, wipe: int) -> None:
    table, sealed = seats.seats_of(state, question), days.days_of(state, question)
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            archive.vacate(state, question, table[slot], wipe)
    for place in range(len(sealed)):
        pages.blank(state, sealed[place])
    blocks.release(state, question.seats_at)
    blocks.release(state, question.days_at)
    blocks.release(state, question.watch_at)
