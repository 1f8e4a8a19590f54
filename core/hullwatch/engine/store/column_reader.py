"""All of an engine's days and crowds as columns, for a study that wants millions of them."""

from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch._native.printing import DECIMALS
from hullwatch._native.spans import Spans
from hullwatch._native.structs import Structs
from hullwatch.engine.apply.context import Context
from hullwatch.engine.publish import figures
from hullwatch.engine.state import layout
from hullwatch.engine.state.layout import Snapshot
from hullwatch.engine.state.stored_layout import DAY_SCALARS, DAY_VECTORS, MAX_DAYS
from hullwatch.learning.skill import MARK_BITS

_SCALARS = sum(figure.shape != figures.VECTOR for figure in figures.FIGURES)


class SealedDays(NamedTuple):
    """By question and then by day. Nothing is withheld."""

    question: Integers  # a position among the numbers that were asked for
    day: Integers
    version: Integers
    scalars: dict[str, Floats]  # each of DAY_SCALARS, and "variance", summed over the outcomes
    vectors: dict[str, Floats]  # each of DAY_VECTORS, with the days' numbers end to end


class Standing(NamedTuple):
    question: Integers  # as above
    forecaster: Integers
    ts: Integers


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """start, start + 1 and so on, for each start and length in turn."""
    offsets = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(np.arange(len(offsets)) + offsets)


class ColumnReader:
    """Make it before the engine's first event, and retire nothing, lest numbers be reused."""

    def __init__(self, context: Context) -> None:
        self._context = context
        context.memory.control.snapshot_days = True
        context.sift = self._keep_variances
        self._keys, self._variances = [np.empty(0, np.int64)], [np.empty(0)]

    def question_numbers(self, ids: Spans) -> Integers:
        """-1 for an id that the engine does not have."""
        return self._context.questions.id_cache.look_up(ids)[0].astype(np.int64)

    def forecaster_numbers(self, ids: Spans) -> Integers:
        return self._context.forecasters.id_cache.look_up(ids)[0].astype(np.int64)

    @property
    def forecaster_ids(self) -> list[str]:
        return self._context.forecasters.ids

    def erased_version(self, question_id: str) -> int:
        """The last version of a question that was erased and has since begun again, or 0."""
        questions = self._context.questions
        return questions.descriptions[questions.numbers[question_id]].erased_version

    def open_days(self, numbers: Integers) -> Integers:
        """The day that each question has yet to seal; NO_TIME before its first forecast."""
        return np.asarray(self._context.memory.questions["day"][numbers])

    def sealed_days(self, numbers: Integers) -> SealedDays:
        """Of questions with outcomes."""
        state, questions = self._context.memory.state, self._context.memory.questions
        sealed = questions["days"][numbers].astype(np.int64)
        kept = sealed.clip(max=MAX_DAYS)
        question = np.arange(len(numbers)).repeat(kept)
        number = numbers[question]
        rows = state.cells[questions["days_at"][number] + ranges(sealed - kept, kept) % MAX_DAYS]
        day, widths = state.rows["ts"][rows], questions["width"][number]
        scalars = {
            name: state.numbers[rows + i].round(figures.BY_NAME[name].decimals)
            for i, name in enumerate(DAY_SCALARS)
        }
        scalars["variance"] = self._variances_of(number, day)
        places, strides = ranges(rows + len(DAY_SCALARS), widths), widths.repeat(widths)
        vectors = {
            name: state.numbers[places + i * strides].round(DECIMALS)
            for i, name in enumerate(DAY_VECTORS)
        }
        return SealedDays(question, day, state.rows["stamp"][rows] >> MARK_BITS, scalars, vectors)

    def standing(self, numbers: Integers) -> Standing:
        state, questions = self._context.memory.state, self._context.memory.questions
        slots = questions["slots"][numbers].astype(np.int64)
        rows = state.standing[ranges(questions["seats_at"][numbers] // layout.SEAT_WORDS, slots)]
        question, rows = np.arange(len(numbers)).repeat(slots)[rows >= 0], rows[rows >= 0]
        forecaster = state.rows["forecaster"][rows].astype(np.int64)
        return Standing(question, forecaster, state.rows["ts"][rows])

    def _keep_variances(self, snapshots: Structs[Snapshot], measured: Floats) -> Flags:
        """A sealed day does not store its spread, so take that from the day's last snapshot.

        Return which are still to be rendered.
        """
        others: Flags = snapshots["record"] != layout.DAY_END
        days = np.flatnonzero(~others & (snapshots["numeric"] == 0))
        number, widths = snapshots["question"][days], snapshots["width"][days]
        first = snapshots["figures_at"][days] + _SCALARS + figures.position("spread") * widths
        spreads = measured[ranges(first, widths)].round(figures.BY_NAME["spread"].decimals)
        self._keys.append(_key(number, snapshots["day"][days]))
        variances = np.bincount(np.arange(len(days)).repeat(widths), spreads**2)
        self._variances.append(variances.astype(np.float64))
        return others

    def _variances_of(self, number: Integers, day: Integers) -> Floats:
        keys = np.concatenate(self._keys)
        order = np.argsort(keys, kind="stable")
        # The last, as an erased question can come back and seal the same day again.
        found = np.searchsorted(keys[order], _key(number, day), side="right") - 1
        return np.asarray(np.concatenate(self._variances)[order[found]])


def _key(number: Integers, day: Integers) -> Integers:
    return (number << 32) + day
