"""Keep the pages complete and small."""

import numpy as np

from hullwatch._native.arrays import Integers, copy
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch._native.structs import Structs
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import archive, blocks, lookahead, pages, seats, watch
from hullwatch.engine.state.layout import Page, State, version_of
from hullwatch.engine.state.memory import Memory, has_room
from hullwatch.engine.state.stored_layout import DAY_ROW, DEAD, HEADER, PAGE_WORDS, STATE_ROW
from hullwatch.engine.store import state_rows

LIVE_TO_DEAD = 3  # words of rows; below this ratio, pages are cleaned
MOST_WASTE = 8  # one block word in so many may be released before they are compacted


def complete(context: Context) -> None:
    """Bring the pages up to date, for storing: questions' states in, and all that is erased out."""
    memory, questions = context.memory, context.question_table
    if len(unsaved := memory.take_flagged("unsaved")):
        memory.run(_save_questions, len(unsaved), unsaved, memory.question_words())
    if memory.control.tainted or np.count_nonzero(questions["tainted"][unsaved]):
        _scrub(memory.state)
        questions["tainted"][unsaved] = memory.control.tainted = False


def tidy(context: Context) -> None:
    """Free the pages that are mostly dead, and released blocks."""
    memory = context.memory
    if len(sparse := _worth_cleaning(memory)):
        memory.run(_clean, len(sparse), sparse)
    if memory.control.released_words > memory.control.block_words // MOST_WASTE:
        blocks.compact(memory.state)


def _worth_cleaning(memory: Memory) -> Integers:
    """The emptiest pages, until few enough rows are dead. Others may yet empty by themselves."""
    table = memory.pages[: memory.control.pages]
    if (excess := _excess_words(table)) <= 0:
        return np.empty(0, np.int64)
    used, live = table["used"], table["live"]
    sparse: Integers = (2 * live < used).nonzero()[0]
    sparse = sparse.compress(sparse != memory.control.tail)
    sparse = sparse.take(live[sparse].argsort())
    dead = used[sparse] - live[sparse]
    return sparse.compress(dead.cumsum() - dead < excess)


@kernel
def _excess_words(table: Structs[Page]) -> int:
    """Of dead rows, beyond those that are put up with."""
    used = live = 0
    for number in range(len(table)):
        used, live = used + table[number].used, live + table[number].live
    return used - live - live // LIVE_TO_DEAD


@kernel
def _save_questions(state: State, done: int, numbers: Integers, words: Integers) -> int:
    """Append a STATE_ROW for each."""
    for i in range(done, len(numbers)):
        if not has_room(state, whole(0)):
            return i
        question = state.questions[numbers[i]]
        if question.state_row >= 0:
            # Restore could not tell two of one version apart, so the earlier has to be blanked.
            same = version_of(question, state.rows[question.state_row]) == question.version
            pages.discard(state, whole(question.state_row), whole(same))
        packed = state.scratch[0].state_row[:]
        size = state_rows.pack(words[numbers[i]], watch.integers(state, question), packed)
        question.state_row = pages.append(state, question, STATE_ROW, size)
        copy(packed[:size], state.words[question.state_row :])
        question.unsaved = False
    return len(numbers)


@kernel
def _clean(state: State, done: int, sparse: Integers) -> int:
    """Append these pages' live rows afresh, and free the pages."""
    for i in range(done, len(sparse)):
        if not has_room(state, whole(0)):
            return i
        lookahead.fetch_seats(state, sparse[i])
        lookahead.fetch_rings(state, sparse[i])
        row = sparse[i] * PAGE_WORDS
        end = row + state.pages[sparse[i]].used
        while row < end:
            if state.rows[row].place != DEAD:
                _move(state, row)
            row += state.rows[row].size
        pages.free_page(state, sparse[i])
    return len(sparse)


@inner
def _move(state: State, row: int) -> None:
    header = state.rows[row]
    question = state.questions[header.question]
    new = pages.append_like(state, row, header.size - HEADER)
    copy(state.numbers[row : row + header.size - HEADER], state.numbers[new:])
    if header.kind == STATE_ROW:
        question.state_row = new
    elif header.kind == DAY_ROW:
        state.cells[question.days_at + header.forecaster] = new
    else:
        table = seats.seats_of(state, question)
        archive.repoint(state, question, table[seats.find(table, int(header.forecaster))], row, new)


@kernel
def _scrub(state: State) -> None:
    """Blank the dead rows that are tainted, which nothing points to: so search every page."""
    for number in range(state.control[0].pages):
        row = number * PAGE_WORDS
        page = state.pages[number]
        end = row + page.used if page.live < page.used else row
        while row < end:
            header = state.rows[row]
            if header.place == DEAD and header.kind:
                question = state.questions[header.question]
                was_retired = header.kind != DAY_ROW and version_of(question, header) <= 0
                if question.tainted or (was_retired and state.control[0].tainted):
                    pages.blank(state, row)
            row += header.size
