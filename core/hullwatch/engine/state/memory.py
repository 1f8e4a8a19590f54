"""Own the state's arrays, and grow them: compiled code cannot.

A kernel that may need room checks `has_room` before each step, and returns how far it got.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot
from hullwatch._native.structs import Structs
from hullwatch.engine.state import layout, stored_layout
from hullwatch.engine.state.layout import Seat, State
from hullwatch.engine.state.stored_layout import HEADER, PAGE_WORDS
from hullwatch.events import MAX_THRESHOLDS
from hullwatch.learning.sums import CREDIT, TOTALS
from hullwatch.times import NEVER

A = TypeVar("A", bound=NDArray[Any])

MAX_PAGES = 2**31 // PAGE_WORDS  # rows are named by 32-bit positions

# The most that one step takes. It can seal a day, remove, close and open each kind of alert at each
# threshold, and end in an aggregate.
STEP_PAGES = 2
STEP_SNAPSHOTS = 2 + 3 * stored_layout.KINDS * MAX_THRESHOLDS
STEP_WORDS = 4 * stored_layout.MAX_DAYS


class StateFullError(Exception):
    """One engine's pages have reached their limit."""


@hot
def has_room(state: State, words: int) -> bool:
    """Whether one more step fits, given the block words it needs to seat or re-lay a crowd."""
    control = state.control[0]
    control.wanted_words = words
    return bool(
        control.pages + STEP_PAGES <= len(state.pages)
        and control.block_words + words + control.step_words <= len(state.blocks)
        and control.snapshots + STEP_SNAPSHOTS <= len(state.snapshots)
        and control.figures + control.step_figures <= len(state.figures)
        and (not control.own_pools or control.crowd_words + words + STEP_WORDS <= len(state.crowds))
    )


class Memory:
    def __init__(self, groups: Floats) -> None:
        """Set the controls that say what a step takes, and then `reserve`."""
        self._control = layout.Control.zeros(1)
        self.control = layout.Control.first_of(self._control)
        self.control.tail = layout.NONE
        self.control.edition, self.control.earliest_due = 1, NEVER
        self._groups = groups
        self.on_pause: Callable[[Memory], None] = lambda _: None  # whenever a kernel returns
        self._scratch = layout.Scratch.zeros(1)
        self._seat_links = layout.SeatLink.zeros(0)
        self.heap = np.zeros(0, np.int64)
        self.pages = layout.Page.zeros(0)
        self.questions, self._held = layout.Question.zeros(0), 0
        self.due = np.zeros(0, np.int64)
        self._touched = np.zeros((len(layout.TOUCHED_FLAGS), 0), np.bool_)
        self.forecasters = layout.Forecaster.zeros(0)
        self.totals = np.zeros((len(layout.SUM_SETS), TOTALS), np.int64)
        self.credits = np.zeros((0, len(layout.SUM_SETS), CREDIT), np.int64)
        self.snapshots = layout.Snapshot.zeros(0)
        self.figures, self.crowds = np.zeros(0), np.zeros(0)
        self._free_pages = np.zeros(0, np.int32)
        self._blocks = np.zeros(0)

    def run(self, step: Callable[..., int], total: int, *arguments: Any) -> None:
        """Call `step(state, done, *arguments)`, making room each time it stops short of `total`."""
        done = 0
        while (done := step(self.state, done, *arguments)) < total:
            self.on_pause(self)
            self.reserve(pages=self.control.wanted_pages, words=self.control.wanted_words)
            self.control.wanted_pages = 0
        self.on_pause(self)

    def reserve(self, *, pages: int = 0, words: int = 0) -> None:
        """Make room for one step, and so many pages and block words besides."""
        control = self.control
        pages += control.pages + STEP_PAGES
        if pages > MAX_PAGES:
            raise StateFullError("a partition's forecasts have passed the limit of 16 GiB")
        if control.own_pools:
            self.crowds = _grown(
                self.crowds, copies := control.crowd_words + words + STEP_WORDS, _ample(copies)
            )
        words += control.block_words + control.step_words
        self.pages = _grown(
            self.pages, pages, min(_ample(pages * PAGE_WORDS) // PAGE_WORDS, MAX_PAGES)
        )
        self._free_pages = _grown(self._free_pages, len(self.pages), len(self.pages))
        heap_words = len(self.pages) * PAGE_WORDS + HEADER
        self.heap = _grown(self.heap, heap_words, heap_words, control.pages * PAGE_WORDS)
        self._blocks = _grown(self._blocks, words, _ample(words), control.block_words)
        self.snapshots = _grown(self.snapshots, control.snapshots + STEP_SNAPSHOTS)
        self.figures = _grown(
            self.figures, control.figures + control.step_figures, used=control.figures
        )
        self._bind()

    def hold(self, *, questions: int, forecasters: int) -> None:
        """Make sure that the numbers below these exist."""
        if questions > len(self.questions) or forecasters > len(self.forecasters):
            self.questions = _grown(self.questions, questions)
            self.due = _grown(self.due, len(self.questions), len(self.questions))
            added = len(self.questions) - self._touched.shape[1]
            self._touched = np.pad(self._touched, [(0, 0), (0, added)])
            self.forecasters = _grown(self.forecasters, forecasters)
            if len(self.credits) < len(self.forecasters):
                old = self.credits
                self.credits = np.zeros((len(self.forecasters), *old.shape[1:]), np.int64)
                if old.any():  # until there is a lesson, they take no memory
                    self.credits[: len(old)] = old
            self._bind()
        if questions > self._held:  # and no further, which would touch the spare room
            new = self.questions[self._held : questions]
            new["number"], new["state_row"] = np.arange(self._held, questions), layout.NONE
            new["due"] = self.due[self._held : questions] = NEVER
            self._held = questions

    def renew_seat_links(self, room: int) -> None:
        self._seat_links = layout.SeatLink.zeros(room)
        self._bind()

    def clear_questions(self, numbers: Integers) -> None:
        """Zero every field, whatever fields there are, but those that outlive an erasure."""
        before = self.questions[numbers]
        self.question_words()[numbers] = 0
        for field in "number", "version", "version_base", "state_row", "tainted":
            self.questions[field][numbers] = before[field]
        self.questions["due"][numbers] = self.due[numbers] = NEVER
        self.questions["unsaved"][numbers] = self._touched[:, numbers] = True

    def recycle_questions(self, numbers: Integers) -> None:
        """Make their numbers fit for other questions, whose versions start from 0."""
        self.clear_questions(numbers)
        self.questions["version_base"][numbers] += self.questions["version"][numbers] + 1
        self.questions["version"][numbers] = 0

    def count_touched(self, flag: str) -> int:
        return int(np.count_nonzero(self._touched[layout.TOUCHED_FLAGS.index(flag), : self._held]))

    def set_stored_flag(self, flag: str, numbers: Integers) -> None:
        self.questions[flag][numbers] = self.questions["unsaved"][numbers] = True
        self._touched[:, numbers] = True

    def mark_changed(self, numbers: Integers) -> None:
        self.questions["changed"][numbers] = self._touched[:, numbers] = True

    def take_flagged(self, flag: str) -> Integers:
        """The questions that have one of the TOUCHED_FLAGS set, which the caller is to clear."""
        touched = self._touched[layout.TOUCHED_FLAGS.index(flag), : self._held]
        if not len(numbers := touched.nonzero()[0]):
            return numbers
        touched[numbers] = False
        return numbers.compress(self.questions[flag][numbers])

    def seats_of(self, number: int) -> Structs[Seat]:
        question = self.questions[number]
        return self.state.seats[question.seats_at // layout.SEAT_WORDS :][: question.slots]

    def question_words(self) -> NDArray[np.int64]:
        """The questions as rows of words, which begin with their stored fields."""
        return self.questions.view(np.int64).reshape(-1, layout.Question.DTYPE.itemsize // 8)

    def size(self) -> int:
        """Bytes in use."""
        words = self.control.pages * PAGE_WORDS + self.control.block_words
        learned = self.credits.nbytes * (self.control.edition > 1)
        return int(
            8 * words
            + self._held * layout.Question.DTYPE.itemsize
            + self.forecasters.nbytes
            + learned
        )

    def _bind(self) -> None:
        seats: Any = self._blocks.view(layout.Seat.DTYPE)
        rows: Any = np.ndarray(
            len(self.heap) - HEADER, stored_layout.Row.DTYPE, self.heap, strides=8
        )
        starts = len(self._blocks) - stored_layout.ALERT_WORDS
        alerts: Any = np.ndarray(starts, stored_layout.AlertState.DTYPE, self._blocks, strides=8)
        self.state = State(
            self._control,
            self._scratch,
            rows,
            self.heap[HEADER:].view(np.float64),
            self.heap[HEADER:],
            self.pages,
            self._free_pages,
            self.questions,
            self.due,
            self._touched,
            self.forecasters,
            self._seat_links,
            self.totals.ravel(),
            self.credits.ravel(),
            self._groups,
            self._blocks,
            self._blocks.view(np.int64),
            seats,
            seats["standing"],
            alerts,
            self.snapshots,
            self.figures,
            self.crowds,
        )


def _grown(array: A, needed: int, room: int | None = None, used: int | None = None) -> A:
    # The system lends zeroed memory only as it is touched, so spare room costs nothing.
    if needed <= len(array):
        return array
    larger = np.zeros(room or 4 * needed, array.dtype)
    kept = array[:used].view(np.uint8)
    larger.view(np.uint8)[: len(kept)] = kept
    return cast(A, larger)


def _ample(words: int) -> int:
    """Room for one of the two large arrays, in strides so long that little is ever copied.

    They shorten from 512 MiB, as Linux refuses any one allocation that is larger than its memory.
    """
    return max(words // 4 * 6, min(4 * words, 1 << 28), min(32 * words, 1 << 25))
