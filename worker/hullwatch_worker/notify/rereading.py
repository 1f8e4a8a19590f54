"""Read alerts again by their offsets, which is all that the journal keeps of them."""

from collections.abc import Set

from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.reading import FETCH_BYTES, Reader

ONE_BATCH = 1  # bytes: a broker always sends the first batch whole


async def reread(settings: Settings, alerts: TopicPartition, offsets: Set[int]) -> dict[int, bytes]:
    """Those that retention has deleted are left out."""
    position, last, found = min(offsets), max(offsets), dict[int, bytes]()
    size = ONE_BATCH if position == last else FETCH_BYTES
    async with Reader(settings, alerts, position, size) as reader:
        while position <= last:
            records, position, *_ = await reader.read()
            found |= {r.offset: r.value for r in records if r.offset in offsets and r.value}
    return found
