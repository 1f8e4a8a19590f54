"""Tell when old events are being sent, so that no tick closes a question ahead of its history."""

from hullwatch import times
from hullwatch._native.arrays import Integers
from hullwatch.ingest.batches import Batch
from hullwatch_worker.kafka.position import Backfill
from hullwatch_worker.kafka.routing import oldest_late

LATE_SECONDS = 5.0  # from an event's time to its record's, beyond which it is history
QUIET_SECONDS = 5.0  # with no more history, after which a backfill is over
FORGOTTEN_SECONDS = 60.0


def after_batch(backfill: Backfill | None, batch: Batch, sent: Integers) -> Backfill | None:
    """`sent` is when each event reached Kafka, at the earliest, in milliseconds.

    Only events from before a backfill began prolong it, so a producer that is always late holds no
    deadline back for good.
    """
    now = times.now()
    oldest = oldest_late(batch.times, batch.types, sent, now, int(LATE_SECONDS * times.SECOND))
    if oldest == times.NEVER:
        return backfill
    if not backfill or now > backfill.latest + FORGOTTEN_SECONDS * times.SECOND:
        return Backfill(now, now)
    return Backfill(backfill.began, now) if oldest < backfill.began else backfill


def held_before(backfill: Backfill) -> int:
    """Deadlines before this wait. Those of the last second are live, and were about to pass."""
    return backfill.began - times.SECOND


def is_over(backfill: Backfill, now: int) -> bool:
    return now > backfill.latest + QUIET_SECONDS * times.SECOND
