"""Turn a batch of events into operations, and run them.

Names are resolved here, in order, since an event can change the outcomes that the next one names.
`operations` gather until something has to happen between two of them: then they are flushed.
"""

import heapq
from collections import defaultdict

import numpy as np
from msgspec import UNSET, UnsetType

from hullwatch import times
from hullwatch._native.arrays import Flags, Floats
from hullwatch._native.spans import Spans
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import erasure, outcomes, quantities, retirement, rewrite, steps
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.operations import Operations
from hullwatch.engine.apply.verdicts import RETIRED, Verdicts
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.state.layout import Operation
from hullwatch.events import (
    Event,
    Forecast,
    Question,
    RefusalError,
    Resolve,
    Tick,
    Time,
    Unusable,
    Withdraw,
)
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.times import NEVER, NO_TIME

_DECLARE = int(layout.DECLARE)  # quicker to store


class Intake:
    def __init__(self, context: Context, batch: Batch) -> None:
        self._context, self._batch, self._operations = context, batch, Operations(batch)
        self._flushed = 0
        self._due: tuple[Structs[Operation], Floats] | None = None  # prepared, and not yet run
        self._newcomers: list[int] = []
        self._numbered = 0  # forecasters, before those

    def prepare(self) -> None:
        """Do all but run the last operations, which in most batches are all of them."""
        context, erasures = self._context, self._batch.erasures()
        for i in sorted({*erasures, *self._batch.for_everyone()}):  # which reach many questions
            self._admit_up_to(i)
            self._flush(i)
            ts = self._batch.times.item(i)
            if event := erasures.get(i):
                erasure.erase(context, f"{event.question_id}", f"{event.forecaster_id}", ts)
                if (number := context.questions.numbers.get(f"{event.question_id}")) is not None:
                    self._operations.table[i].version = context.memory.questions[number].version
            else:
                retirement.tick(context, retirement.due_by(context, ts), ts)
            self._flushed = i + 1
        self._admit_up_to(len(self._batch))
        self._prepare_up_to(len(self._batch))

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

    def _admit_up_to(self, stop: int) -> None:
        """Look at each event that the columns do not settle, or whose question is not yet known."""
        batch, questions, start = self._batch, self._context.questions, self._flushed
        ids = batch.question_ids.select(slice(start, stop))
        numbers, unknown_ids = questions.id_cache.look_up(ids)
        self._operations.table["question"][start:stop] = numbers
        chosen = batch.forms[start:stop] == columns.OTHER
        if (erased_until := self._context.erasures.latest) != NO_TIME:
            chosen |= batch.times[start:stop] <= erased_until
        if unknown_ids:
            chosen[list(unknown_ids.values())] = True
        due = (chosen.nonzero()[0] + start).tolist()  # a heap
        waiting: dict[str, list[int]] | None = None  # each unknown id's other events, last first
        while due:
            event = batch[i := heapq.heappop(due)]
            name = f"{event.question_id}"
            try:
                self._admit(i, event, name)
            except RefusalError as error:
                self._operations.refuse(i, error)
            if name and name not in questions.numbers:  # so its next event has to be looked at
                if waiting is None:
                    waiting = _positions_by_id(ids, (numbers < 0) & ~chosen, start)
                if waiting.get(name):
                    heapq.heappush(due, waiting[name].pop())

    def _admit(self, i: int, event: Event, question_id: str) -> None:
        context, operations, ts = self._context, self._operations, self._batch.times.item(i)
        text = context.questions.get(question_id)
        if isinstance(event, Unusable):
            raise RefusalError(event.reason, event.detail)
        if isinstance(event, Tick):
            operations.set(i, layout.SKIP if text is None else layout.TICK)
        elif self._is_of_the_past(event, question_id, ts, is_new=text is None):
            operations.skip(i, layout.STALE)
        elif isinstance(event, Question):
            self._declare(i, event, text)
        elif isinstance(event, Forecast):
            if text is None:
                context.questions.put(text := outcomes.describe_undeclared(question_id, event))
            operations.set_forecast(i, event, text)
        elif text is None:
            raise outcomes.unknown_question(question_id)
        elif isinstance(event, Resolve):
            outcome, numbers = outcomes.resolution(event, text)
            operations.set(
                i, layout.RESOLVE, outcome=outcome, numbers=numbers, dated=event.ts is not None
            )
        else:
            operations.set(i, layout.WITHDRAW if isinstance(event, Withdraw) else layout.REOPEN)

    def _is_of_the_past(self, event: Event, question_id: str, ts: int, *, is_new: bool) -> bool:
        """Whether an erasure or a retirement makes it stale. RefusalError if one bars it."""
        erasures, retirements = self._context.erasures, self._context.retirements
        if not (erasures.blocks or retirements.blocks):
            return False
        if erasures.covers(question_id, f"{event.forecaster_id}", ts):
            return True
        if is_new and (last_event := retirements.time_of(question_id)) != NO_TIME:
            if ts > last_event:
                raise RETIRED.with_traceback(None)
            return True
        horizon = erasures.horizon if is_new or event.forecaster_id != "" else NO_TIME
        if ts <= (horizon := max(horizon, retirements.horizon) if is_new else horizon):
            cause = "what was retired or erased by then is no longer remembered"
            raise RefusalError(
                "too_old", f"`ts` is not after {times.as_text(horizon)}, and {cause}"
            )
        return False

    def _declare(self, i: int, event: Question, before: Description | None) -> None:
        after = outcomes.describe(f"{event.question_id}", event, before)
        if before is None or (after != before and self._redescribe(i, before, after)):
            self._context.questions.put(after)
        closes_at, reveal_at = _deadline(event.closes_at), _deadline(event.reveal_at)
        numbers = quantities.declared(axis) if (axis := after.numeric) else ()
        self._operations.set(
            i,
            _DECLARE,
            form=bool(axis),
            width=len(after.outcomes),
            numbers=numbers,
            closes_at=closes_at,
            reveal_at=reveal_at,
        )

    def _redescribe(self, i: int, before: Description, after: Description) -> bool:
        """Finish all that goes with the old description, and move the forecasts to fit the new.

        False if the question has been retired by then.
        """
        moves, affirmations = outcomes.moves(before, after.outcomes)
        self._flush(i)
        context, width = self._context, len(after.outcomes)
        number = context.questions.numbers[before.question_id]
        ts = self._batch.times.item(i)
        retirement.tick(context, np.array([number]), ts - 1)
        if context.memory.questions[number].retired:
            return False
        if after.numeric:
            quantities.make_room(context.memory, number, after.numeric)
        context.run_on(np.array([number]), layout.SEAL, ts)
        if not moves == affirmations == list(range(width)):
            context.run_on(np.array([number]), layout.FORGET, NO_TIME)  # declaring learns it anew
            pages, words = rewrite.room_to_rearrange(context.memory.state, number, width)
            context.memory.reserve(pages=pages, words=words)
            order = np.array(moves), np.array(affirmations)
            rewrite.rearrange(context.memory.state, number, width, *order)
        return True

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
        self._due = operations, self._operations.complete(start, stop, context.questions)

        forecasters, ids = (
            context.forecasters,
            self._batch.forecaster_ids.select(slice(start, stop)),
        )
        numbers, unknown_ids = forecasters.id_cache.look_up(ids)
        self._numbered = len(forecasters.ids)
        self._newcomers = newcomers = list(map(forecasters.add, unknown_ids))
        if newcomers:
            unknown = (numbers < 0).nonzero()[0]
            numbers[unknown] = forecasters.id_cache.look_up(ids.select(unknown))[0]
        operations["forecaster"] = numbers
        context.fit()
        if newcomers:
            context.weigh(newcomers)
        context.exchange.hear(context.memory, forecasters, numbers)

    def _clear_up(self) -> None:
        self._context.render()
        if self._newcomers:  # one who was refused leaves nothing behind
            self._context.release_unseated(self._newcomers)
            self._context.forecasters.trim(self._numbered)
            self._newcomers = []


def _deadline(given: Time | UnsetType | None) -> int:
    """As an Operation holds it."""
    if given is UNSET:
        return NO_TIME
    return NEVER if given is None else times.microseconds(given, "a deadline")


def _positions_by_id(ids: Spans, chosen: Flags, offset: int) -> dict[str, list[int]]:
    positions, grouped = chosen.nonzero()[0][::-1], defaultdict[str, list[int]](list)
    for name, i in zip(ids.select(positions).texts(), (positions + offset).tolist(), strict=True):
        grouped[name].append(i)
    return grouped
