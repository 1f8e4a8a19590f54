"""A log's events, kept so that the engine can be asked about the past.

An engine knows only who stands now. To learn who stood on an earlier day, the events go through a
fresh engine as far as that day. So the rules of who stands are in the engine alone.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.spans import Spans
from hullwatch.engine import ColumnReader, Engine
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch.ingest.logs import Chunk
from hullwatch.records import StandingForecast
from hullwatch.replays import DeadLetter
from hullwatch.rules import Rules
from hullwatch.times import DAY, NEVER, NO_TIME, as_datetime, since_epoch

_FORECAST, _WITHDRAW, _TICK, _FACTOR = map(
    TYPE_NAMES.index, ["forecast", "withdraw", "tick", "forecaster"]
)
QuestionDay = tuple[str, int]  # a question's id, and days since 1970
Crowds = dict[QuestionDay, list[StandingForecast]]


class Arrivals(NamedTuple):
    """Each forecaster's first forecast on each question, by the engine's numbers for those."""

    pairs: Integers  # rising; see `paired`
    ts: Integers


def paired(question: Integers, forecaster: Integers) -> Integers:
    return question << 32 | forecaster


def untimed(rules: Rules) -> Rules:
    """The same, but that no forecast expires and no question closes unless its events say so."""
    return msgspec.structs.replace(
        rules, expire_after=None, close_after=None, close_at_crowd=None, late_after=None
    )


class Past:
    """Of a log in which each forecaster answers once, in time order, and stays, as in the twin.

    The engine still holds all of that, so no event is kept.
    """

    def __init__(self, engine: Engine, reader: ColumnReader) -> None:
        self._engine, self._reader = engine, reader

    def note(self, chunk: Chunk) -> None:
        """Call before the engine takes it."""

    def note_refused(self, dead_letters: list[DeadLetter]) -> None:
        """Of the last chunk."""

    def crowds(self, wanted: Mapping[QuestionDay, int]) -> Crowds:
        """Who stood as each of these days ended, less anyone who has since been erased.

        `wanted` gives the question's version at the end of the day. The day NEVER is the log's end.
        """
        standing = cache(self._engine.standing)
        return {
            (name, day): standing(name)[: bisect_right(standing(name), day, key=_day_of)]
            for name, day in wanted
        }

    def first_forecasts(self, numbers: Integers) -> Integers:
        """The time of the earliest on each of these questions; NEVER with none."""
        distinct, places = np.unique(numbers, return_inverse=True)
        firsts, standing = np.full(len(distinct), NEVER), self._reader.standing(distinct)
        np.minimum.at(firsts, standing.question, standing.ts)
        return firsts[places]


class Journal(Past):
    """Of any log. Refused events are kept too, and marked, because they make deadlines pass.

    An event's *place* is its position in the whole log. Ask nothing until it has all been noted.
    """

    def __init__(self, engine: Engine, reader: ColumnReader, rules: Rules) -> None:
        super().__init__(engine, reader)
        self._rules = msgspec.structs.replace(rules, alert_kinds=())  # which alter no crowd
        self._batches: list[Batch] = []
        self._refused: list[Flags] = []
        self._starts, self._line_numbers = [0], np.empty(0, np.int64)
        self._end, self._expiring = NO_TIME, rules.expire_after is not None

    def note(self, chunk: Chunk) -> None:
        batch, self._line_numbers = chunk.batch, chunk.line_numbers
        self._batches.append(batch)
        self._refused.append(np.zeros(len(batch), np.bool_))
        self._starts.append(self._starts[-1] + len(batch))
        self._end = max(self._end, batch.latest_time())
        self._expiring |= bool(batch.expiring.any())

    def note_refused(self, dead_letters: list[DeadLetter]) -> None:
        if dead_letters:
            numbers = [dead.line_number for dead in dead_letters]
            self._refused[-1] |= np.isin(self._line_numbers, numbers)

    def crowds(self, wanted: Mapping[QuestionDay, int]) -> Crowds:
        days = defaultdict[str, list[int]](list)  # of each question, with the next one last
        crowds = {}
        for name, day in sorted(wanted, reverse=True):
            if day == NEVER:
                crowds[name, day] = self._engine.standing(name)
            else:
                days[name].append(day)
        engine = Engine(self._rules)
        begun: set[str] = set()  # a question's days begin with its first forecast

        def is_over(name: str, ts: int) -> bool:
            return name in begun and bool(days[name]) and days[name][-1] < ts // DAY

        def end_day(name: str, place: int, *, surely: bool = True) -> bool:
            day = days[name][-1]
            if self._expiring or not surely:  # other deadlines change only the version
                _pass_deadlines(engine, name, min((day + 1) * DAY - 1, self._end))
            if not surely and name in engine and engine.aggregate(name).version < wanted[name, day]:
                return False
            crowds[name, days[name].pop()] = [
                one
                for one in (engine.standing(name) if name in engine else ())
                if not self._is_erased(name, one.forecaster_id, place)
            ]
            return True

        numbers = self._reader.question_numbers(Spans.of([name.encode() for name in days]))
        for number, whole in enumerate(self._batches if days else ()):
            # An erasure, a tick or a factor may name no question.
            kept = np.isin(self._questions[number], numbers) | (whole.question_ids.lengths == 0)
            if not kept.any():
                continue
            batch, pending = whole.select(chosen := np.flatnonzero(kept)), list[int]()
            places, refusals = chosen + self._starts[number], self._refused[number][chosen]
            columns = (c.tolist() for c in (places, batch.types, batch.times, refusals))
            events = zip(batch.question_ids.texts(), *columns, strict=True)
            for i, (name, place, kind, ts, refused) in enumerate(events):
                # A tick, a factor or a refused event may seal no day: a late one can yet join it.
                surely = kind not in (_TICK, _FACTOR) and not refused
                for reached in begun if kind in (_TICK, _FACTOR) and not name else (name,):
                    while is_over(reached, ts):
                        _apply(engine, batch, pending)
                        if not end_day(reached, place, surely=surely):
                            break
                if not name or days.get(name):
                    pending.append(i)
                    if surely and kind == _FORECAST and not self._is_erased(name, "", place):
                        begun.add(name)
            _apply(engine, batch, pending)
        for name, left in days.items():
            while left:
                end_day(name, self._starts[-1])
        return crowds

    def without_leaving(self) -> ColumnReader:
        """Of an engine in which nobody has withdrawn, and no forecast has expired."""
        if not self._expiring and not any((b.types == _WITHDRAW).any() for b in self._batches):
            return self._reader
        engine = Engine(untimed(self._rules))
        reader = engine.column_reader()
        for batch, refused in zip(self._batches, self._refused, strict=True):
            staying = batch.select(np.flatnonzero((batch.types != _WITHDRAW) & ~refused))
            staying.drop_expiries()
            engine.apply(staying)
            engine.tidy()
        return reader

    def arrivals(self) -> Arrivals:
        pairs, times = self._forecasts()
        distinct, firsts = np.unique(pairs, return_index=True)
        return Arrivals(distinct, times[firsts])

    def first_forecasts(self, numbers: Integers) -> Integers:
        if not len(numbers):
            return numbers
        pairs, times = self._forecasts()
        firsts = np.full(max(numbers.max(), pairs.max(initial=0) >> 32) + 1, NEVER)
        np.minimum.at(firsts, pairs >> 32, times)
        return firsts[numbers]

    def _forecasts(self) -> tuple[Integers, Integers]:
        """The pair and the time of each that was neither refused nor erased."""
        pairs, times = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for number, (batch, question) in enumerate(
            zip(self._batches, self._questions, strict=True)
        ):
            forecaster = self._reader.forecaster_numbers(batch.forecaster_ids)
            kept = (batch.types == _FORECAST) & ~self._refused[number]
            kept &= (question >= 0) & (forecaster > 0)
            if self._erasures:
                places = self._starts[number] + np.arange(len(batch))
                kept &= self._erased_at(question, forecaster) < places
            pairs.append(paired(question[kept], forecaster[kept]))
            times.append(batch.times[kept])
        return np.concatenate(pairs), np.concatenate(times)

    @cached_property
    def _erasures(self) -> dict[tuple[str, str], int]:
        """The place of the last of each question and forecaster, where "" stands for all."""
        return {
            (f"{event.question_id}", f"{event.forecaster_id}"): start + i
            for start, batch, marks in zip(self._starts, self._batches, self._refused, strict=False)
            for i, event in batch.erasures().items()
            if not marks[i]
        }

    @cached_property
    def _questions(self) -> list[Integers]:
        return [self._reader.question_numbers(batch.question_ids) for batch in self._batches]

    @cached_property
    def _numbered_erasures(self) -> tuple[Integers, Integers]:
        """Rising pairs, and their places. A question's number is 1 more, so that 0 is all."""
        names = [
            Spans.of([name.encode() for name in ids]) for ids in zip(*self._erasures, strict=True)
        ]
        question = self._reader.question_numbers(names[0]) + 1
        forecaster = self._reader.forecaster_numbers(names[1])
        known = np.flatnonzero(((question > 0) | (names[0].lengths == 0)) & (forecaster >= 0))
        pairs, places = (
            paired(question, forecaster)[known],
            np.array([*self._erasures.values()])[known],
        )
        order = np.argsort(pairs)
        return np.append(pairs[order], NEVER), np.append(places[order], -1)

    def _erased_at(self, question: Integers, forecaster: Integers) -> Integers:
        """The place of the last erasure that covers each pair, or -1."""
        pairs, places = self._numbered_erasures
        scopes = np.array([(question + 1) << 32, forecaster, paired(question + 1, forecaster)])
        found = np.searchsorted(pairs, scopes)
        return np.asarray(np.where(pairs[found] == scopes, places[found], -1).max(axis=0))

    def _is_erased(self, question_id: str, forecaster_id: str, place: int) -> bool:
        """Whether an erasure at or after this place covers these ids."""
        if not self._erasures:
            return False
        scopes = (question_id, ""), ("", forecaster_id), (question_id, forecaster_id)
        return any(self._erasures.get(scope, -1) >= place for scope in scopes)


def _day_of(forecast: StandingForecast) -> int:
    return since_epoch(forecast.ts) // DAY


def _apply(engine: Engine, batch: Batch, pending: list[int]) -> None:
    if pending:
        engine.apply(batch.select(np.array(pending, np.int64)))
        pending.clear()


def _pass_deadlines(engine: Engine, question_id: str, ts: int) -> None:
    if engine.earliest_due <= ts:
        tick = {"type": "tick", "question_id": question_id, "ts": as_datetime(ts)}
        engine.apply(decode([msgspec.json.encode(tick)]))
