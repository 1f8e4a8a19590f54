"""The events that concern every partition."""

from hullwatch.ingest.batches import Batch


def for_everyone(batch: Batch) -> list[int]:
    """The positions of the erasures and ticks that name no question, in order."""
    erasures = [i for i, erasure in batch.erasures().items() if not erasure.question_id]
    return sorted(erasures + batch.ticks_for_all())
