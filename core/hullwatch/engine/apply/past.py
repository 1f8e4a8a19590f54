"""Keep out the events that an erasure or a retirement has overtaken."""

from hullwatch import times
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.operations import Operations
from hullwatch.engine.apply.verdicts import RETIRED
from hullwatch.engine.state import layout
from hullwatch.events import RefusalError
from hullwatch.times import NO_TIME


def may_matter(context: Context) -> bool:
    return bool(context.erasures.blocks or context.retirements.blocks)


def covers(context: Context, question_id: str, forecaster_id: str, ts: int) -> bool:
    """Whether an erasure or a retirement makes an event stale. RefusalError if one bars it."""
    erasures, retirements = context.erasures, context.retirements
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


def screen(context: Context, operations: Operations, start: int, stop: int) -> None:
    """The same for those that only the columns have spoken for, once their ids have numbers."""
    erasures, table = context.erasures, operations.table[start:stop]
    old = (table["ts"] <= erasures.latest) & (table["action"] != layout.TICK)
    if not len(places := (old & ~operations.settled[start:stop]).nonzero()[0]):
        return
    texts, ids = context.questions.descriptions, context.forecasters.ids
    questions, people, stamps = (table[field][places] for field in ("question", "forecaster", "ts"))
    clear = stamps > erasures.opaque_until
    clear &= context.questions.unerased.among(
        questions, lambda number: erasures.time_of(texts[number].question_id) == NO_TIME
    )
    clear &= context.forecasters.unerased.among(
        people, lambda number: not erasures.names_forecaster(ids[number])
    )
    doubted = (column[~clear].tolist() for column in (places + start, questions, people, stamps))
    for i, question, forecaster, ts in zip(*doubted, strict=True):
        try:
            if covers(context, texts[question].question_id, ids[forecaster], ts):
                operations.skip(i, layout.STALE)
        except RefusalError as error:
            operations.refuse(i, error)
