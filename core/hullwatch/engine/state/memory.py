"""Own the state's arrays, and grow them: compiled code cannot.

A kernel that may need room checks `has_room` before each step, and returns how far it got.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Integers, Record, Records
from hullwatch._native.compiled import hot
from hullwatch.engine.state import layout
from hullwatch.engine.state.layout import HEADER, PAGE_WORDS, State
from hullwatch.events import MAX_OUTCOMES
from hullwatch.hull import workspace_size
from hullwatch.learning.sums import CREDIT, TOTALS

MAX_PAGES = 2**31 // PAGE_WORDS  # rows are named by 32-bit positions

# The most that one step takes: it can seal a day, close an alert, open one and be snapshotd.
STEP_PAGES = 2
STEP_SNAPSHOTS = 4
STEP_FIGURES = STEP_SNAPSHOTS * (
    layout.SCALARS + layout.VECTORS * MAX_OUTCOMES + layout.SCORE_FIGURES
)
STEP_WORDS = 4 * layout.MAX_DAYS


class StateFullError(Exception):
    """One engine's pages have reached their limit."""


@hot
def has_room(state: State, words: int) -> bool:
    """Whether one more step fits, given the block words it needs to seat or re-lay a crowd."""
    control = state.control[0]
    control.wanted_words = words
    return bool(
        control.pages + STEP_PAGES <= len(state.pages)
        and control.block_words + words + STEP_WORDS <= len(state.blocks)
        and control.snapshots + STEP_SNAPSHOTS <= len(state.snapshots)
        and control.figures + STEP_FIGURES <= len(state.figures)
    )


class Memory:
    def __init__(self, groups: dict[float, float]) -> None:
        self._control = np.zeros(1, layout.CONTROL)
        self.control: Record = self._control[0]
        self.control["tail"] = layout.NONE
        self.control["edition"] = 1
        self._groups = np.array(sorted(groups.items()), np.float64).ravel()
        self._scratch = np.zeros(MAX_OUTCOMES + workspace_size(MAX_OUTCOMES))
        self.heap = np.zeros(0, np.int64)
        self.pages = np.zeros(0, layout.PAGE)
        self.questions, self._held = np.zeros(0, layout.QUESTION), 0
        self._touched = np.zeros((len(layout.FLAGS), 0), np.bool_)
        self.forecasters = np.zeros(0, layout.FORECASTER)
        self.totals = np.zeros((2, TOTALS), np.int64)
        self.credits = np.zeros((0, 2, CREDIT), np.int64)
        self.snapshots = np.zeros(0, layout.SNAPSHOT)
        self.figures = np.zeros(0)
        self._free_pages = np.zeros(0, np.int32)
        self._blocks = np.zeros(0)
        self.reserve()

    def run(self, step: Callable[..., int], total: int, *arguments: Any) -> None:
        """Call `step(state, done, *arguments)`, making room each time it stops short of `total`."""
        done = 0
        while (done := step(self.state, done, *arguments)) < total:
            self.reserve(words=int(self.control["wanted_words"]))

    def reserve(self, *, pages: int = 0, words: int = 0) -> None:
        """Make room for one step, and so many pages and block words besides."""
        control = self.control
        pages += int(control["pages"]) + STEP_PAGES
        if pages > MAX_PAGES:
            raise StateFullError("a partition's forecasts have passed the limit of 16 GiB")
        words += int(control["block_words"]) + STEP_WORDS
        self.pages = _grown(
            self.pages, pages, min(_ample(pages * PAGE_WORDS) // PAGE_WORDS, MAX_PAGES)
        )
        self._free_pages = _grown(self._free_pages, len(self.pages), len(self.pages))
        heap_words = len(self.pages) * PAGE_WORDS + HEADER
        self.heap = _grown(self.heap, heap_words, heap_words)
        self._blocks = _grown(self._blocks, words, _ample(words))
        self.snapshots = _grown(self.snapshots, control["snapshots"] + STEP_SNAPSHOTS)
        self.figures = _grown(self.figures, control["figures"] + STEP_FIGURES)
        self._bind()

    def hold(self, *, questions: int, forecasters: int) -> None:
        """Make sure that the numbers below these exist."""
        if questions > len(self.questions) or forecasters > len(self.forecasters):
            self.questions = _grown(self.questions, questions)
            added = len(self.questions) - self._touched.shape[1]
            self._touched = np.pad(self._touched, [(0, 0), (0, added)])
            self.forecasters = _grown(self.forecasters, forecasters)
            if len(self.credits) < len(self.forecasters):
                old = self.credits
                self.credits = np.zeros((len(self.forecasters), 2, CREDIT), np.int64)
                if old.any():  # until there is a lesson, they take no memory
                    self.credits[: len(old)] = old
            self._bind()
        if questions > self._held:  # and no further, which would touch the spare room
            new = self.questions[self._held : questions]
            new["number"], new["state_row"] = np.arange(self._held, questions), layout.NONE
            self._held = questions

    def take_flagged(self, flag: str) -> Integers:
        """The questions that have one of the FLAGS set, which the caller is to clear."""
        touched = self._touched[layout.FLAGS.index(flag), : self._held]
        numbers = touched.nonzero()[0]
        touched[numbers] = False
        return numbers.compress(self.questions[flag][numbers])

    def seats_of(self, number: int) -> Records:
        question = self.questions[number]
        return self.state.seats[question["seats_at"] // layout.SEAT_WORDS :][: question["slots"]]

    def question_words(self) -> NDArray[np.int64]:
        """The questions as rows of words, which begin with their STORED fields."""
        return self.questions.view(np.int64).reshape(-1, layout.QUESTION.itemsize // 8)

    def size(self) -> int:
        """Bytes in use."""
        words = self.control["pages"] * PAGE_WORDS + self.control["block_words"]
        learned = self.credits.nbytes * (self.control["edition"] > 1)
        return int(
            8 * words + self._held * layout.QUESTION.itemsize + self.forecasters.nbytes + learned
        )

    def _bind(self) -> None:
        seats = self._blocks.view(layout.SEAT)
        self.state = State(
            self._control,
            np.ndarray(len(self.heap) - HEADER, layout.ROW, self.heap, strides=8),
            self.heap[HEADER:].view(np.float64),
            self.pages,
            self._free_pages,
            self.questions,
            self._touched,
            self.forecasters,
            self.totals.ravel(),
            self.credits.ravel(),
            self._groups,
            self._blocks,
            self._blocks.view(np.int64),
            seats,
            seats["standing"],
            self._scratch,
            self.snapshots,
            self.figures,
        )


def _grown(array: NDArray[Any], needed: int, room: int | None = None) -> NDArray[Any]:
    # The system lends zeroed memory only as it is touched, so spare room costs nothing.
    if needed <= len(array):
        return array
    larger = np.zeros(room or 4 * needed, array.dtype)
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return larger


def _ample(words: int) -> int:
    """Room for one of the two large arrays, in strides so long that little is ever copied."""
    return max(4 * words, min(32 * words, 1 << 25))
