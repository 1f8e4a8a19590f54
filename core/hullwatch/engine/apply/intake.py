"""Turn a batch of events into operations, and run them.

Names are resolved here, in order, since an event can change the outcomes that the next one names.
`operations` gather until something has to happen between two of them: then they are flushed.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import UNSET

from hullwatch import times
from hullwatch._native.arrays import Flags, Floats
from hullwatch._native.spans import Spans
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import (
    beginnings,
    declarations,
    erasure,
    forecasters,
    outcomes,
    past,
    quantities,
    retirement,
    steps,
)
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.operations import Operations
from hullwatch.engine.apply.superseded import Superseded
from hullwatch.engine.apply.verdicts import Verdicts
from hullwatch.engine.state import layout, stored_layout
from hullwatch.engine.state.catalog import Axis, Description
from hullwatch.engine.state.layout import Operation
from hullwatch.events import (
    Erase,
    Event,
    Forecast,
    Forecaster,
    Question,
    RefusalError,
    Resolve,
    Tick,
    Time,
    Unusable,
    Withdraw,
    quoted,
)
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.times import NEVER, NO_TIME

_DECLARE, _RESOLVE = int(layout.DECLARE), int(layout.RESOLVE)  # quicker to store
_Due = tuple[int, str]  # an event's position, and its question's id


class Intake:
    def __init__(self, context: Context, batch: Batch) -> None:
        self._context, self._batch, self._operations = context, batch, Operations(batch)
        self._flushed = 0
        self._due: tuple[Structs[Operation], Floats] | None = None  # prepared, and not yet run
        self._newcomers: list[int] = []
        self._numbered = 0  # forecasters, before those
        self._resolved: set[str] = set()  # the ids of numeric questions that this batch resolves

    def prepare(self) -> None:
        """Do all but run the last operations, which in most batches are all of them."""
        batch, operations = self._batch, self._operations
        if self._context.rules.strict:
            for i, error in batch.unknown_fields().items():
                operations.refuse(i, error, unread=True)
        far_reaching = {*batch.erasures(), *batch.for_everyone()}
        for i in sorted(far_reaching - operations.refusals.keys()):
            self._admit_up_to(i)
            self._flush(i)
            self._reach_many(i, batch[i], batch.times.item(i))
            self._flushed = i + 1
        self._admit_up_to(len(batch))
        self._prepare_up_to(len(batch))

    def run(self) -> None:
        """Nearly all compiled code, which lets other threads go on."""
        if self._due:
            self._context.memory.run(steps.run, len(self._due[0]), *self._due)
            self._due = None

    def finish(self) -> Verdicts:
        self._clear_up()
        self._context.end_batch()
        retirement.clear_away(self._context)
        return Verdicts(self._batch, self._operations)

    def _reach_many(self, i: int, event: Event, ts: int) -> None:
        """Carry out an event that may concern many questions."""
        context = self._context
        if isinstance(event, Erase):
            erasure.erase(context, f"{event.question_id}", f"{event.forecaster_id}", ts)
            if (number := context.questions.numbers.get(f"{event.question_id}")) is not None:
                self._operations.table[i].version = context.memory.questions[number].version
        elif not isinstance(event, Forecaster):
            retirement.tick(context, retirement.due_by(context, ts), ts)
        elif not forecasters.set_factor(context, f"{event.forecaster_id}", event.factor, ts):
            self._operations.skip(i, layout.STALE)

    def _admit_up_to(self, stop: int) -> None:
        """Look at each event that the columns do not settle, or whose question is not yet known."""
        batch, questions, start = self._batch, self._context.questions, self._flushed
        operations, part = self._operations, slice(start, stop)
        ids = batch.question_ids.select(part)
        numbers, unknown_ids = questions.id_cache.look_up(ids)
        operations.table["question"][part] = numbers
        chosen = batch.forms[part] == columns.OTHER
        if (doubted := past.doubted(self._context, batch, part)) is not None:
            chosen |= doubted
        if not unknown_ids and not np.count_nonzero(chosen):
            return
        new = beginnings.Beginnings(self._context, batch, operations, unknown_ids, start)
        if unknown_ids:
            chosen[list(unknown_ids.values())] = True
            chosen[new.positions - start] = False
        places = chosen.nonzero()[0]
        names = ids.select(places).texts() if len(places) else []
        due = zip((places + start).tolist(), names, strict=True)
        waiting: dict[str, list[int]] | None = None  # each unknown id's other events, last first
        for i, name in _in_order(due, later := list[_Due]()):
            new.add_before(i)
            try:
                if i not in operations.refusals:
                    self._admit(i, name)
            except RefusalError as error:
                operations.refuse(i, error)
            if name and name not in questions.numbers:  # so its next event has to be looked at
                if waiting is None:
                    waiting = _positions_by_id(ids, (numbers < 0) & ~chosen, start)
                if waiting.get(name):
                    heapq.heappush(later, (waiting[name].pop(), name))
        new.add_before(stop)

    def _admit(self, i: int, question_id: str) -> None:
        context, batch, operations = self._context, self._batch, self._operations
        text, event = context.questions.get(question_id), batch.others.get(i)
        if isinstance(event, Unusable):
            raise RefusalError(event.reason, event.detail)
        if past.covers(context, batch, i, question_id):
            operations.skip(i, layout.STALE)
        elif event or not text:  # or else the columns say it all
            self._read(i, event or batch[i], question_id, text)

    def _read(self, i: int, event: Event, question_id: str, text: Description | None) -> None:
        context, operations = self._context, self._operations
        if isinstance(event, Question):
            self._declare(i, event, question_id, text)
        elif isinstance(event, Tick):
            operations.set(i, layout.SKIP if text is None else layout.TICK)
        elif text is None and context.rules.strict:
            detail = f"`question_id` {quoted(question_id)} is not declared, and `strict` is on"
            raise RefusalError("unknown_question", detail)
        elif isinstance(event, Forecast):
            if text is None:
                context.questions.put(text := beginnings.describe(question_id, event))
            operations.set_forecast(i, event, text)
        elif text is None:
            raise outcomes.unknown_question(question_id)
        elif isinstance(event, Resolve):
            outcome, numbers = outcomes.resolution(event, text)
            operations.set(
                i, _RESOLVE, outcome=outcome, numbers=numbers, dated=event.ts is not None
            )
            if numbers:
                self._resolved.add(question_id)
        else:
            operations.set(i, layout.WITHDRAW if isinstance(event, Withdraw) else layout.REOPEN)

    def _declare(self, i: int, event: Question, name: str, before: Description | None) -> None:
        questions = self._context.questions
        numbers: Sequence[float]
        after, numbers = declarations.describe(name, event, before)
        rewrites = bool(numbers)
        if axis := after.numeric:
            numbers = quantities.declared(axis)
            if before and before.numeric and numbers != quantities.declared(before.numeric):
                self._check_axis(i, name, axis)
                rewrites = True
        if after != before:
            if before:
                self._operations.superseded.note(questions.numbers[name], i, before, after)
            questions.put(after)
        self._operations.set(
            i,
            _DECLARE,
            rewrites=rewrites,
            closes_at=NO_TIME if event.closes_at is UNSET else _deadline(event.closes_at),
            reveal_at=NO_TIME if event.reveal_at is UNSET else _deadline(event.reveal_at),
            form=bool(axis),
            width=len(after.outcomes),
            numbers=numbers,
        )

    def _check_axis(self, i: int, question_id: str, axis: Axis) -> None:
        """Only a resolution can be at odds with a new axis, or with a log scale, a forecast."""
        context, number = self._context, self._context.questions.numbers[question_id]
        statuses = context.memory.questions["status"]
        was_resolved = number < len(statuses) and statuses[number] == stored_layout.RESOLVED
        if was_resolved or question_id in self._resolved or axis.scale == "log":
            self._flush(i)
            quantities.check_change(context.memory, number, axis)

    def _flush(self, stop: int) -> None:
        self._prepare_up_to(stop)
        self.run()
        self._clear_up()

    def _prepare_up_to(self, stop: int) -> None:
        context, start = self._context, self._flushed
        if start == stop:
            return
        context.relearn()
        operations, self._flushed = self._operations.table[start:stop], stop
        if len(unknown := (operations["question"] < 0).nonzero()[0]):
            ids = self._batch.question_ids.select(unknown + start)
            operations["question"][unknown] = context.questions.id_cache.look_up(ids)[0]
        people, ids = context.forecasters, self._batch.forecaster_ids.select(slice(start, stop))
        numbers, unknown_ids = people.id_cache.look_up(ids)
        self._numbered = len(people.ids)
        self._newcomers = newcomers = list(map(people.add, unknown_ids))
        if newcomers:
            unknown = (numbers < 0).nonzero()[0]
            numbers[unknown] = people.id_cache.look_up(ids.select(unknown))[0]
        operations["forecaster"] = numbers
        context.fit()
        if newcomers:
            context.weigh(newcomers)
        context.exchange.hear(context.memory, people, numbers)
        self._due = operations, self._operations.complete(start, stop, context.questions)

    def _clear_up(self) -> None:
        memory, operations = self._context.memory, self._operations
        if superseded := operations.superseded:
            snapshots = memory.snapshots[: memory.control.snapshots]
            self._context.render(superseded.for_snapshots(snapshots, operations.table))
            superseded.put_back_for_retired(self._context.questions, operations.table)
            operations.superseded = Superseded()
        else:
            self._context.render()
        if self._newcomers:  # one who was refused leaves nothing behind
            self._context.release_unseated(self._newcomers)
            self._context.forecasters.trim(self._numbered)
            self._newcomers = []


def _deadline(given: Time | None) -> int:
    """As an Operation holds it."""
    return NEVER if given is None else times.microseconds(given, "a deadline")


def _in_order(first: Iterable[_Due], later: list[_Due]) -> Iterator[_Due]:
    """Merge these, which are in order, with a heap that grows meanwhile."""
    for due in first:
        while later and later[0] < due:
            yield heapq.heappop(later)
        yield due
    while later:
        yield heapq.heappop(later)


def _positions_by_id(ids: Spans, chosen: Flags, offset: int) -> dict[str, list[int]]:
    positions, grouped = chosen.nonzero()[0][::-1], defaultdict[str, list[int]](list)
    for name, i in zip(ids.select(positions).texts(), (positions + offset).tolist(), strict=True):
        grouped[name].append(i)
    return grouped
