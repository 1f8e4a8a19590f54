"""Make a refused event into a dead letter that is sure to fit its topic."""

from typing import NamedTuple

from hullwatch_worker.kafka.outgoing import Outgoing
from hullwatch_worker.kafka.routing import time_header

HEADROOM = 8192  # for the headers and Kafka's framing


class Origin(NamedTuple):
    """An event as it entered."""

    topic: str
    partition: int
    offset: int
    ts: int
    key: bytes | None = None
    value: bytes | None = None
    bytes_cut: int = 0


def dead_letter(origin: Origin, reason: str, detail: str, limit: int) -> Outgoing:
    """Key and value are untouched, unless only compression got them into the events topic."""
    key, value, room = origin.key, origin.value, limit - HEADROOM
    headers = [
        ("reason", reason.encode()),
        ("detail", detail.encode(errors="replace")),
        ("source", f"{origin.topic}:{origin.partition}:{origin.offset}".encode()),
        time_header(origin.ts),
    ]
    size = len(key or b"") + len(value or b"")
    if size > room or origin.bytes_cut:
        key = key and key[: room // 2]
        value = value and value[: room // 2]
        headers.append(("truncated", b"%d" % (size + origin.bytes_cut)))
    return key, value, headers
