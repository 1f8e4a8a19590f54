"""Append rows to the pages, and retire them.

A retired row stays where it is, and its page is not stored again for that: on restore it loses
to the row that took its place, by stamp. A row that nothing will outrank has to be blanked.
"""

from hullwatch._native.arrays import fill
from hullwatch._native.compiled import hot, inner
from hullwatch.engine.state.layout import Question, State
from hullwatch.engine.state.stored_layout import DAY_ROW, DEAD, HEADER, PAGE_ROOM, PAGE_WORDS
from hullwatch.learning.skill import MARK_BITS


@hot
def append(state: State, question: Question, kind: int, payload_words: int) -> int:
    """Add a row with the question's version and time; the caller fills in the rest."""
    size = HEADER + payload_words
    control = state.control[0]
    if control.tail < 0 or state.pages[control.tail].used + size > PAGE_ROOM:
        assert size <= PAGE_ROOM, "a row is larger than a page"
        _open_page(state)
    page = state.pages[control.tail]
    row = int(control.tail * PAGE_WORDS + page.used)
    page.used += size
    page.live += size
    page.dirty = True
    header = state.rows[row]
    header.question, header.ts = question.number, question.ts
    header.stamp = (question.version + question.version_base * (kind != DAY_ROW)) << MARK_BITS
    header.forecaster, header.next, header.size, header.kind, header.place = 0, 0, size, kind, 0
    return row


@inner
def _open_page(state: State) -> None:
    control = state.control[0]
    if control.free_pages:
        control.free_pages -= 1
        control.tail = state.free_pages[control.free_pages]
    else:
        control.tail = control.pages
        control.pages += 1


@inner
def free_page(state: State, number: int) -> None:
    page, control = state.pages[number], state.control[0]
    page.used, page.live, page.dirty = 0, 0, True
    state.free_pages[control.free_pages] = number
    control.free_pages += 1


@inner
def append_like(state: State, row: int, payload_words: int) -> int:
    """Add a row with another's header."""
    old = state.rows[row]
    twin = append(state, state.questions[old.question], int(old.kind), payload_words)
    new = state.rows[twin]
    new.forecaster, new.ts, new.stamp = old.forecaster, old.ts, old.stamp
    new.next, new.place = old.next, old.place
    return twin


@hot
def retire(state: State, row: int) -> None:
    header = state.rows[row]
    if header.place != DEAD:
        header.place = DEAD
        state.pages[row // PAGE_WORDS].live -= header.size


@inner
def blank(state: State, row: int) -> None:
    """Retire a row and wipe all but its size, in the stored page too."""
    retire(state, row)
    header = state.rows[row]
    header.question = header.forecaster = header.ts = header.stamp = header.next = header.kind = 0
    fill(state.numbers[row : row + header.size - HEADER], 0.0)
    note_change(state, row)


@hot
def note_change(state: State, row: int) -> None:
    """Have its page stored again."""
    state.pages[row // PAGE_WORDS].dirty = True


@hot
def discard(state: State, row: int, wipe: int) -> None:
    if wipe:
        blank(state, row)
    else:
        retire(state, row)
