"""A log's events, kept so that the engine can be asked about the past.

An engine knows only who stands now. To learn who stood on an earlier day, the events go through a
fresh engine as far as that day. So the rules of who stands are in the engine alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags
from hullwatch.engine import Engine
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch.records import Aggregate, StandingForecast
from hullwatch.rules import Rules
from hullwatch.times import DAY, NO_TIME, as_datetime

_FORECAST, _WITHDRAW, _TICK = map(TYPE_NAMES.index, ["forecast", "withdraw", "tick"])
QuestionDay = tuple[str, int]  # a question's id, and days since 1970
Place = tuple[int, int]  # a batch's number, and an event's position in it


def untimed(rules: Rules) -> Rules:
    """The same, but that no forecast expires and no question closes unless its events say so."""
    return msgspec.structs.replace(rules, expire_after=None, close_after=None, close_at_crowd=None)


class Journal:
    """Refused events are kept too, and marked, because they make deadlines pass."""

    def __init__(self, batches: list[Batch], refused: list[Flags], rules: Rules) -> None:
        self._batches, self._refused, self._rules = batches, refused, rules
        self._end = max((batch.latest_time() for batch in batches), default=NO_TIME)
        # The last erasure of each question and forecaster, where "" stands for all.
        self._erasures = {
            (f"{event.question_id}", f"{event.forecaster_id}"): (number, i)
            for number, batch in enumerate(batches)
            for i, event in batch.erasures().items()
        }

    def crowds(
        self, wanted: Mapping[QuestionDay, int]
    ) -> dict[QuestionDay, list[StandingForecast]]:
        """Who stood as each of these days ended, less anyone who has since been erased.

        `wanted` gives the question's version at the end of the day.
        """
        days = defaultdict[str, list[int]](list)  # of each question, with the next one last
        for question_id, day in sorted(wanted, reverse=True):
            days[question_id].append(day)
        engine, crowds = Engine(self._rules), {}
        begun: set[str] = set()  # a question's days begin with its first forecast

        def is_over(name: str, ts: int) -> bool:
            return name in begun and bool(days[name]) and days[name][-1] < ts // DAY

        def end_day(name: str, place: Place, *, surely: bool = True) -> bool:
            day = days[name][-1]
            _pass_deadlines(engine, name, min((day + 1) * DAY - 1, self._end))
            if not surely and name in engine and _version(engine, name) < wanted[name, day]:
                return False
            crowds[name, days[name].pop()] = [
                one
                for one in (engine.standing(name) if name in engine else ())
                if not self._is_erased(name, one.forecaster_id, place)
            ]
            return True

        for number, batch in enumerate(self._batches if days else ()):
            pending: list[int] = []
            columns = batch.question_ids.texts(), batch.types.tolist(), batch.times.tolist()
            refusals = self._refused[number].tolist()
            for i, (name, kind, ts, refused) in enumerate(zip(*columns, refusals, strict=True)):
                # A tick or a refused event seals no day itself: a late event may yet join it.
                surely = kind != _TICK and not refused
                for reached in begun if kind == _TICK and not name else (name,):
                    while is_over(reached, ts):
                        engine.apply(batch.select(np.array(pending, np.int64)))
                        pending = []
                        if not end_day(reached, (number, i), surely=surely):
                            break
                if not name or days.get(name):  # an erasure or a tick may name no question
                    pending.append(i)
                    if surely and kind == _FORECAST and not self._is_erased(name, "", (number, i)):
                        begun.add(name)
            engine.apply(batch.select(np.array(pending, np.int64)))
        for name, left in days.items():
            while left:
                end_day(name, (len(self._batches), 0))
        return crowds

    def daily(self) -> Iterator[Aggregate]:
        """Each question at the end of each day on which it changed, with no embargo."""
        engine = Engine(self._rules, "1d")
        for batch in self._batches:
            engine.apply(_without("reveal_at", batch))
            yield from engine.take_news(latest=False).aggregates
        engine.tick(self._end)
        yield from engine.take_news().aggregates

    def without_leaving(self) -> Engine:
        """An engine in which nobody has withdrawn, and no forecast has expired."""
        engine = Engine(untimed(self._rules))
        for batch, refused in zip(self._batches, self._refused, strict=True):
            staying = batch.select(np.flatnonzero((batch.types != _WITHDRAW) & ~refused))
            engine.apply(_without("expires_at", staying))
            engine.tidy()
        return engine

    @cached_property
    def first_times(self) -> dict[str, dict[str, int]]:
        """By question and forecaster, the time of the first forecast that was not erased."""
        firsts = defaultdict[str, dict[str, int]](dict)
        for number, batch in enumerate(self._batches):
            names, forecasters = batch.question_ids.texts(), batch.forecaster_ids.texts()
            times = batch.times.tolist()
            for i in np.flatnonzero((batch.types == _FORECAST) & ~self._refused[number]).tolist():
                if not self._is_erased(names[i], forecasters[i], (number, i)):
                    firsts[names[i]].setdefault(forecasters[i], times[i])
        return firsts

    def _is_erased(self, question_id: str, forecaster_id: str, place: Place) -> bool:
        """Whether an erasure at or after this place covers these ids."""
        if not self._erasures:
            return False
        scopes = (question_id, ""), ("", forecaster_id), (question_id, forecaster_id)
        return any(self._erasures.get(scope, (-1, 0)) >= place for scope in scopes)


def _pass_deadlines(engine: Engine, question_id: str, ts: int) -> None:
    if engine.earliest_due <= ts:
        tick = {"type": "tick", "question_id": question_id, "ts": as_datetime(ts)}
        engine.apply(decode([msgspec.json.encode(tick)]))


def _version(engine: Engine, question_id: str) -> int:
    return max((day.version for day in engine.history(question_id)), default=0)


def _without(field: str, batch: Batch) -> Batch:
    """A copy in which no event has this field."""
    copy = batch.select(np.arange(len(batch)))
    for i, event in copy.others.items():
        if getattr(event, field, None):
            copy.others[i] = msgspec.structs.replace(event, **{field: None})
    return copy
