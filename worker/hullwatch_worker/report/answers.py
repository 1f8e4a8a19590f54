"""Who said what, and when. The engine keeps only the latest, and a twin needs the whole course."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch.engine import Description, outcomes
from hullwatch.events import Erase, Event, Forecast, Question, Withdraw
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.columns import LISTED
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate
from hullwatch.replays import DeadLetter
from hullwatch.rules import Weights
from hullwatch.times import DAY, NEVER, NO_TIME, microseconds


@dataclass(frozen=True)
class Answers:
    """One question's forecasts in time order, each with the time at which it stopped standing."""

    opened_at: int
    forecasters: Integers
    since: Integers
    until: Integers
    forecasts: Floats

    def standing(self, day: int) -> Floats:
        """The crowd at the end of a UTC day."""
        stands: Flags = (self.since // DAY <= day) & (day < self.until // DAY)
        return self.forecasts[stands]


class _Word(NamedTuple):
    """A forecast, or with no numbers a withdrawal."""

    ts: int
    arrival: int
    forecaster_id: str
    numbers: Sequence[float]
    by_probability: bool


@dataclass
class _Heard:
    description: Description
    opened_at: int
    words: list[_Word]


class Transcript:
    """The forecasts and withdrawals that the engine did not refuse, by question."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._questions: dict[str, _Heard] = {}
        self._numbers: dict[str, int] = {}
        self._arrivals = 0
        # Erasures, by question and forecaster, where "" stands for all.
        self._erased_until: dict[tuple[str, str], int] = {}
        self._erased_arrivals: dict[tuple[str, str], int] = {}

    def add(self, chunk: Chunk, refused: Iterable[DeadLetter]) -> None:
        taken = np.isin(chunk.line_numbers, [dead.line_number for dead in refused], invert=True)
        batch = chunk.batch.select(np.flatnonzero(taken))
        ids = batch.question_ids.texts(), batch.forecaster_ids.texts()
        for question_id, forecaster_id, ts, event in zip(
            *ids, batch.times.tolist(), _contents(batch), strict=True
        ):
            self._arrivals += 1
            if isinstance(event, Erase):
                self._erase(question_id, forecaster_id, ts)
            elif self._erased_until and _covers(self._erased_until, question_id, forecaster_id, ts):
                continue
            elif isinstance(event, Question):
                self._declare(question_id, ts, event)
            elif isinstance(event, Forecast | Withdraw):
                self._hear(question_id, forecaster_id, ts, event)

    def answers(self, question: Aggregate) -> Answers:
        """Hand over what counts on a question, given how it ended."""
        heard, last = (
            self._questions.pop(question.question_id),
            min(
                (microseconds(t, "ts") for t in (question.closes_at, question.resolved_at) if t),
                default=NEVER,
            ),
        )
        erased = self._erased_arrivals
        rows: list[list[int]] = []
        standing: dict[str, list[int]] = {}  # each forecaster's row, until it is replaced
        forecasts = []
        for ts, arrival, forecaster_id, numbers, _ in sorted(heard.words):
            if ts > last or (
                erased and _covers(erased, question.question_id, forecaster_id, arrival)
            ):
                continue
            if forecaster_id in standing:
                standing.pop(forecaster_id)[2] = ts
            if numbers:
                number = self._numbers.setdefault(forecaster_id, len(self._numbers))
                standing[forecaster_id] = row = [number, ts, NEVER]
                rows.append(row)
                forecasts.append(numbers)
        forecasters, since, until = np.array(rows, np.int64).reshape(-1, 3).T
        given = np.array(forecasts).reshape(-1, len(question.outcomes))
        opened_at = int(since.min(initial=heard.opened_at))
        return Answers(opened_at, forecasters, since, until, given / given.sum(1, keepdims=True))

    def _hear(
        self, question_id: str, forecaster_id: str, ts: int, event: Forecast | Withdraw
    ) -> None:
        numbers: Sequence[float] = ()
        by_probability = False
        if isinstance(event, Forecast):
            if question_id not in self._questions:
                description = outcomes.describe_undeclared(question_id, event)
                self._questions[question_id] = _Heard(description, ts, [])
            if not self._is_excluded(forecaster_id, event):
                numbers = outcomes.estimate(
                    event, self._questions[question_id].description.outcomes
                )
                by_probability = event.probability is not None
        word = _Word(ts, self._arrivals, forecaster_id, numbers, by_probability)
        self._questions[question_id].words.append(word)

    def _declare(self, question_id: str, ts: int, event: Question) -> None:
        """Outcomes may be added or put in another order, and earlier forecasts must follow."""
        after = outcomes.describe(question_id, event, None)
        heard = self._questions.setdefault(question_id, _Heard(after, ts, []))
        if heard.description.outcomes != after.outcomes or heard.description.naming != after.naming:
            moves = outcomes.moves(heard.description, after.outcomes)
            for i, word in enumerate(heard.words):
                if word.numbers:
                    moved = np.zeros(len(after.outcomes))
                    moved[moves[word.by_probability]] = word.numbers
                    heard.words[i] = word._replace(numbers=moved.tolist())
        heard.description = after

    def _erase(self, question_id: str, forecaster_id: str, ts: int) -> None:
        scope = question_id, forecaster_id
        self._erased_until[scope] = max(ts, self._erased_until.get(scope, NO_TIME))
        self._erased_arrivals[scope] = self._arrivals
        if not forecaster_id:
            self._questions.pop(question_id, None)

    def _is_excluded(self, forecaster_id: str, event: Forecast) -> bool:
        weights = self._weights
        return weights.forecasters.get(forecaster_id) == 0 or (
            event.group is not None and weights.groups.get(f"{event.group}") == 0
        )


def _contents(batch: Batch) -> Iterator[Event]:
    """Each event, but of a plain forecast only its numbers, which saves decoding it again."""
    numbers, starts, lengths = (column.tolist() for column in batch.estimates)
    for i, form in enumerate(batch.forms.tolist()):
        if form == LISTED:
            yield Forecast(probabilities=tuple(numbers[starts[i] : starts[i] + lengths[i]]))
        else:
            yield batch[i]


def _covers(
    limits: dict[tuple[str, str], int], question_id: str, forecaster_id: str, at: int
) -> bool:
    scopes = (question_id, ""), ("", forecaster_id), (question_id, forecaster_id)
    return any(at <= limits.get(scope, NO_TIME) for scope in scopes)
