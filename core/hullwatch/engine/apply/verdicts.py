"""What became of a batch's events: counts, refusals in words, and receipts."""

import functools
from collections import Counter
from typing import NamedTuple, get_args

import numpy as np

from hullwatch import times
from hullwatch.engine.apply import outcomes, quantities
from hullwatch.engine.apply.operations import Operations
from hullwatch.engine.state import layout
from hullwatch.engine.state.layout import Operation
from hullwatch.events import MAX_CROWD, Reason, RefusalError
from hullwatch.ingest import columns, parsing
from hullwatch.ingest.batches import Batch
from hullwatch.records import Receipt, Result

_RESULTS: tuple[Result, ...] = get_args(Result)
_RESULT_OF = np.full(len(layout.RESULTS), _RESULTS.index("refused"))  # by an operation's
_RESULT_OF[[layout.ACCEPTED, layout.STALE]] = _RESULTS.index("accepted"), _RESULTS.index("stale")
RETIRED = RefusalError("retired", "`question_id` is that of a question that has been retired")


class Refusal(NamedTuple):
    position: int  # in the batch
    reason: Reason
    detail: str


class Verdicts:
    def __init__(self, batch: Batch, operations: Operations) -> None:
        self._batch = batch
        self.results = results = _RESULT_OF.take(operations.table["result"])  # places in `Result`
        self.versions = operations.table["version"]  # the question's afterwards, or 0 with none
        self.counts: Counter[tuple[str, Result]] = Counter()  # by type and result
        tallies = np.bincount(batch.types * len(_RESULTS) + results)
        for code in tallies.nonzero()[0].tolist():
            kind, result = divmod(code, len(_RESULTS))
            self.counts[columns.TYPE_NAMES[kind], _RESULTS[result]] = tallies.item(code)
        self.refusals: list[Refusal] = []  # in order
        if any(result == "refused" for _, result in self.counts):
            self._explain_refusals(operations)

    def _explain_refusals(self, operations: Operations) -> None:
        for i in (self.results == _RESULTS.index("refused")).nonzero()[0].tolist():
            operation, error = operations.table[i], operations.refusals.get(i)
            if not error or operation.result == layout.AFTER_RETIREMENT:
                error = _explain(self._batch, i, operation)
            self.refusals.append(Refusal(i, error.reason, error.detail))

    @functools.cached_property
    def receipts(self) -> list[tuple[int, Receipt]]:
        """The position and receipt of each event that has an `event_id`, in order."""
        batch = self._batch
        receipts: dict[int, Receipt] = {}
        if len(chosen := batch.event_ids.lengths.nonzero()[0]):
            ids = batch.event_ids.select(chosen).texts(), batch.question_ids.select(chosen).texts()
            ends = self.results[chosen].tolist(), self.versions[chosen].tolist()
            receipts = {
                i: Receipt(event_id, question_id or None, _RESULTS[result], version or None)
                for i, event_id, question_id, result, version in zip(
                    chosen.tolist(), *ids, *ends, strict=True
                )
            }
        unusable = batch.unusable() if self.refusals else {}
        for i, reason, detail in self.refusals:
            if i in receipts:
                receipts[i].reason, receipts[i].detail = reason, detail
            elif i in unusable:
                event_id, question_id = parsing.identify(batch.values[i])
                if event_id:
                    receipts[i] = Receipt(
                        event_id, question_id or None, "refused", None, reason, detail
                    )
        return sorted(receipts.items()) if unusable else list(receipts.items())


def _explain(batch: Batch, i: int, operation: Operation) -> RefusalError:
    """Put the kernel's refusal into words."""
    result = operation.result
    if result in (layout.AFTER_CLOSING, layout.AFTER_RESOLUTION):
        stamp, deadline = times.as_text(operation.ts), times.as_text(operation.limit)
        ending = "closed" if result == layout.AFTER_CLOSING else "was resolved"
        return RefusalError("too_late", f"`ts` is {stamp}, but the question {ending} at {deadline}")
    if result == layout.BACKDATED:
        cause = "`late_after` has passed since the question closed or was resolved"
        if operation.limit != times.NEVER:
            cause = f"the question has reached {times.as_text(operation.limit)}"
            cause += ", which is more than `late_after` later"
        return RefusalError("too_late", f"`ts` is {times.as_text(operation.ts)}, but {cause}")
    if result == layout.AFTER_RETIREMENT:
        return RETIRED
    if result == layout.CROWD_FULL:
        detail = f"`forecaster_id` is new, and the question has its limit of {MAX_CROWD:,}"
        return RefusalError("crowd_full", detail)
    if result == layout.WRONG_WIDTH:
        given, width = operation.width, operation.limit
        detail = f"`probabilities` has {given} numbers, but the question has {width} outcomes"
        return RefusalError("invalid_estimate", detail)
    if result == layout.INVALID and operation.form:
        return quantities.invalid(operation.form, operation.limit)
    try:
        event = batch.forecast(i)
    except RefusalError as error:
        return error
    return quantities.wrong_kind(event) if result == layout.WRONG_KIND else outcomes.invalid(event)
