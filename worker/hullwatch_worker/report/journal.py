"""A log's events, kept so that the engine can be asked about the past.

An engine knows only who stands now. To learn who stood on an earlier day, the events go through a
fresh engine as far as that day. So the rules of who stands are in the engine alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from hullwatch.engine import Engine
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate, StandingForecast
from hullwatch.replays import DeadLetter
from hullwatch.rules import Rules
from hullwatch.times import DAY

_FORECAST, _WITHDRAW = map(TYPE_NAMES.index, ["forecast", "withdraw"])
QuestionDay = tuple[str, int]  # a question's id, and days since 1970
Place = tuple[int, int]  # a batch's number, and an event's position in it


def unrefused(chunk: Chunk, refused: Iterable[DeadLetter]) -> Batch:
    taken = np.isin(chunk.line_numbers, [dead.line_number for dead in refused], invert=True)
    return chunk.batch.select(np.flatnonzero(taken))


class Journal:
    def __init__(self, batches: list[Batch], rules: Rules) -> None:
        self._batches, self._rules = batches, rules
        # The last erasure of each question and forecaster, where "" stands for all.
        self._erasures = {
            (f"{event.question_id}", f"{event.forecaster_id}"): (number, i)
            for number, batch in enumerate(batches)
            for i, event in batch.erasures().items()
        }

    def crowds(self, wanted: Iterable[QuestionDay]) -> dict[QuestionDay, list[StandingForecast]]:
        """Who stood as each of these days ended, less anyone who has since been erased."""
        days = defaultdict[str, list[int]](list)  # of each question, with the next one last
        for question_id, day in sorted(set(wanted), reverse=True):
            days[question_id].append(day)
        engine, crowds = Engine(self._rules), {}
        begun: set[str] = set()  # a question's days begin with its first forecast

        def end_day(name: str, place: Place) -> None:
            crowds[name, days[name].pop()] = [
                one
                for one in (engine.standing(name) if name in engine else ())
                if not self._is_erased(name, one.forecaster_id, place)
            ]

        for number, batch in enumerate(self._batches if days else ()):
            pending: list[int] = []
            columns = batch.question_ids.texts(), batch.types.tolist(), batch.times.tolist()
            for i, (name, kind, ts) in enumerate(zip(*columns, strict=True)):
                while name in begun and days[name] and days[name][-1] < ts // DAY:
                    engine.apply(batch.select(np.array(pending, np.int64)))
                    pending = []
                    end_day(name, (number, i))
                if not name or days.get(name):  # an erasure may name no question
                    pending.append(i)
                    if kind == _FORECAST and not self._is_erased(name, "", (number, i)):
                        begun.add(name)
            engine.apply(batch.select(np.array(pending, np.int64)))
        for name, left in days.items():
            while left:
                end_day(name, (len(self._batches), 0))
        return crowds

    def daily(self) -> Iterator[Aggregate]:
        """Each question at the end of each day on which it had events."""
        engine = Engine(self._rules, "1d")
        for batch in self._batches:
            engine.apply(batch)
            yield from engine.take_news(latest=False).aggregates
        yield from engine.take_news().aggregates

    def without_withdrawals(self) -> Engine:
        """An engine in which everyone whose forecasts count still stands."""
        engine = Engine(self._rules)
        for batch in self._batches:
            engine.apply(batch.select(np.flatnonzero(batch.types != _WITHDRAW)))
            engine.tidy()
        return engine

    @cached_property
    def first_times(self) -> dict[str, dict[str, int]]:
        """By question and forecaster, the time of the first forecast that was not erased."""
        firsts = defaultdict[str, dict[str, int]](dict)
        for number, batch in enumerate(self._batches):
            names, forecasters = batch.question_ids.texts(), batch.forecaster_ids.texts()
            times = batch.times.tolist()
            for i in np.flatnonzero(batch.types == _FORECAST).tolist():
                if not self._is_erased(names[i], forecasters[i], (number, i)):
                    firsts[names[i]].setdefault(forecasters[i], times[i])
        return firsts

    def _is_erased(self, question_id: str, forecaster_id: str, place: Place) -> bool:
        """Whether an erasure at or after this place covers these ids."""
        if not self._erasures:
            return False
        scopes = (question_id, ""), ("", forecaster_id), (question_id, forecaster_id)
        return any(self._erasures.get(scope, (-1, 0)) >= place for scope in scopes)
