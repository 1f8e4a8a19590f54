"""Tell when old events are being sent, so that no tick closes a question ahead of its history."""

import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Integers
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch_worker.kafka.position import Backfill

LATE_SECONDS = 5.0  # from an event's time to its record's, beyond which it is history
QUIET_SECONDS = 5.0  # with no more history, after which a backfill is over
FORGOTTEN_SECONDS = 60.0
_RESOLVE = TYPE_NAMES.index("resolve")


def after_batch(backfill: Backfill | None, batch: Batch, sent: Integers) -> Backfill | None:
    """`sent` is when each event reached Kafka, at the earliest, in milliseconds.

    Resolutions do not count, since live ones are backdated too. Only events from before a backfill
    began prolong it, so a producer that is always late holds no deadline back for good.
    """
    now = times.now()
    late = batch.times < np.minimum(sent, now // 1000) * 1000 - int(LATE_SECONDS * times.SECOND)
    if not np.count_nonzero(late):
        return backfill
    history = batch.times[late & (batch.times != times.NO_TIME) & (batch.types != _RESOLVE)]
    if not len(history):
        return backfill
    if not backfill or now > backfill.latest + FORGOTTEN_SECONDS * times.SECOND:
        return Backfill(now, now)
    return Backfill(backfill.began, now) if history.min() < backfill.began else backfill


def held_before(backfill: Backfill) -> int:
    """Deadlines before this wait. Those of the last second are live, and were about to pass."""
    return backfill.began - times.SECOND


def is_over(backfill: Backfill, now: int) -> bool:
    return now > backfill.latest + QUIET_SECONDS * times.SECOND
