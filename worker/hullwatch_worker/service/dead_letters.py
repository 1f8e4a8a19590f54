"""Make a refused event into a dead letter that is sure to fit its topic."""

from typing import NamedTuple

from hullwatch_worker.kafka.outgoing import Outgoing
from hullwatch_worker.kafka.records import parse_headers
from hullwatch_worker.kafka.routing import for_dead_letter, time_header

HEADROOM = 8192  # for our own headers and Kafka's framing


class Origin(NamedTuple):
    """An event as it entered."""

    topic: str
    partition: int
    offset: int
    ts: int
    key: bytes | None = None
    value: bytes | None = None
    bytes_cut: int = 0
    headers: bytes = b""  # as Kafka encodes them


def dead_letter(origin: Origin, reason: str, detail: str, limit: int) -> Outgoing:
    """Key and value are untouched, unless only compression got them into the events topic."""
    theirs = for_dead_letter(parse_headers(origin.headers)) if origin.headers else []
    key, value = origin.key, origin.value
    room = limit - HEADROOM - sum(len(name.encode()) for name, _ in theirs) - len(origin.headers)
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
    return key, value, [*headers, *theirs]
