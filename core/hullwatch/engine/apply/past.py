"""Keep out the events that an erasure or a retirement has overtaken."""

from hullwatch import times
from hullwatch._native.arrays import Flags
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.verdicts import RETIRED
from hullwatch.events import RefusalError
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.times import NEVER, NO_TIME


def covers(context: Context, batch: Batch, i: int, question_id: str) -> bool:
    """Whether an erasure or a retirement makes an event stale. RefusalError if one bars it."""
    erasures, retirements = context.erasures, context.retirements
    if not (erasures.blocks or retirements.blocks) or batch.types.item(i) == columns.TICK:
        return False
    forecaster_id, ts = batch.forecaster_ids[i].decode(), batch.times.item(i)
    if erasures.covers(question_id, forecaster_id, ts):
        return True
    is_new = question_id not in context.questions.numbers
    if is_new and (last_event := retirements.time_of(question_id)) != NO_TIME:
        if ts > last_event:
            raise RETIRED.with_traceback(None)
        return True
    horizon = erasures.horizon if is_new or forecaster_id else NO_TIME
    if ts <= (horizon := max(horizon, retirements.horizon) if is_new else horizon):
        cause = "what was retired or erased by then is no longer remembered"
        raise RefusalError("too_old", f"`ts` is not after {times.as_text(horizon)}, and {cause}")
    return False


def doubted(context: Context, batch: Batch, part: slice) -> Flags | None:
    """Which of these events an erasure may have overtaken, if any."""
    erasures, stamps = context.erasures, batch.times[part]
    if not erasures.blocks or stamps.min(initial=NEVER) > erasures.latest:
        return None
    ids = batch.question_ids.select(part), batch.forecaster_ids.select(part)
    return erasures.may_bar(*ids, stamps)
