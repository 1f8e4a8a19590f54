"""What one receiver is told, and when. No I/O, and no clock of its own.

Age and cooldown are measured by when the worker published an alert, not by when we read it. So a
receiver that was down is told just what it would have been told had it been up.

The structs are a stored format: see `journal`. Times are Unix seconds.
"""

import hashlib
import math
from typing import Literal

import msgspec

from hullwatch_worker.notify.messages import ESCAPE, MOVE, Notice
from hullwatch_worker.notify.receivers import Receiver

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 900.0  # before a message that was set aside is tried again
PATIENCE = 3 * 86_400.0  # with a message that is refused
DIGEST_DELAY = 30.0  # so that a burst goes into one
DIGEST_INTERVAL = 900.0
UNNAMED_ESCAPE = ""  # the key of an open alert from format 1, which did not store its id

Fate = Literal["queued", "held", "old", "unwanted"]


def key_of(identifier: str) -> str:
    """A hash, so that the journal holds nothing that erasure would have to reach."""
    return hashlib.blake2b(identifier.encode(), digest_size=16).hexdigest()


def _wants_opening(receiver: Receiver, notice: Notice) -> bool:
    wanted_kind = receiver.kinds is None or notice.kind in receiver.kinds
    wanted_tag = receiver.tags is None or not set(notice.tags).isdisjoint(receiver.tags)
    return wanted_kind and wanted_tag and (notice.level != "routine" or receiver.level == "routine")


def _series(notice: Notice) -> str:
    """What shares a cooldown on a question: a kind of alert, at each threshold apart."""
    if notice.threshold is None:
        return notice.kind
    return f"{notice.kind}:{key_of(repr(notice.threshold))}"


def _wants_closing(receiver: Receiver, notice: Notice) -> bool:
    """A move is a fact, so that it aged or that another followed is no news to people."""
    no_news = notice.kind == MOVE and notice.reason in ("settled", "switched")
    return receiver.closings and not (no_news and receiver.format == "slack")


class Retries(msgspec.Struct, omit_defaults=True):
    """Of a message that was set aside. Both are 0 otherwise."""

    failing_since: float = 0
    retry_at: float = 0

    def set_aside(self, now: float) -> None:
        """Waiting as long as it has been failing doubles the pause each time."""
        self.failing_since = self.failing_since or now
        self.retry_at = now + min(max(now - self.failing_since, SHORTEST_PAUSE), LONGEST_PAUSE)

    def hopeless(self, now: float) -> bool:
        return bool(self.failing_since) and now - self.failing_since > PATIENCE

    def settle(self) -> None:
        """The message is done with."""
        self.failing_since = self.retry_at = 0


class OpenAlert(msgspec.Struct, omit_defaults=True):
    series: str = msgspec.field(name="kind")  # see `_series`
    held: int | None = None  # its offset while it waits out the cooldown; after, a closing is owed


class QuestionState(Retries):
    open_alerts: dict[str, OpenAlert] = {}  # by `key_of` their ids, oldest first
    last_opening: dict[str, float] = {}  # by series: when its cooldown began
    outbox: list[int] = []  # offsets, in order; only the first can be set aside

    def take(self, notice: Notice, offset: int, published: float, receiver: Receiver) -> Fate:
        """Take the question's next record."""
        self.release(published, receiver)
        key = key_of(notice.alert_id)
        known = self.open_alerts.pop(key, None)
        if notice.kind == ESCAPE:
            known = self.open_alerts.pop(UNNAMED_ESCAPE, known)
        if notice.state != "opened":
            if not (known and known.held is None and _wants_closing(receiver, notice)):
                return "unwanted"
            self.outbox.append(offset)
            return "queued"
        if not _wants_opening(receiver, notice):
            return "unwanted"
        if published - notice.ts.timestamp() > receiver.max_age:
            return "old"
        self.open_alerts[key] = alert = OpenAlert(_series(notice), offset)
        if receiver.cooldown and published < self._cooldown_end(alert.series, receiver):
            return "held"
        self._queue(alert, offset, published)
        return "queued"

    def release(self, now: float, receiver: Receiver) -> None:
        """An alert that outlasts the cooldown is told after all. All before `now` must be taken."""
        for alert in self.open_alerts.values():
            due = self._cooldown_end(alert.series, receiver)
            if alert.held is not None and now >= due:
                self._queue(alert, alert.held, due)

    def _queue(self, alert: OpenAlert, offset: int, when: float) -> None:
        self.outbox.append(offset)
        alert.held, self.last_opening[alert.series] = None, when

    def _cooldown_end(self, series: str, receiver: Receiver) -> float:
        return self.last_opening.get(series, 0) + receiver.cooldown

    @property
    def held(self) -> list[OpenAlert]:
        return [alert for alert in self.open_alerts.values() if alert.held is not None]

    def sendable(self, now: float) -> bool:
        return bool(self.outbox) and now >= self.retry_at

    def settle(self) -> None:
        del self.outbox[0]
        super().settle()

    def due(self, receiver: Receiver) -> float:
        """When there is next something to do, if no more records come."""
        releases = [self._cooldown_end(alert.series, receiver) for alert in self.held]
        return min([*releases, self.retry_at if self.outbox else math.inf])

    def spent(self, now: float, receiver: Receiver) -> bool:
        """Whether forgetting it changes nothing. All before `now` must be taken."""
        cooling = any(now < self._cooldown_end(series, receiver) for series in self.last_opening)
        return not (self.open_alerts or self.outbox or cooling)


class HourlyLimit(Retries):
    """What a receiver has had lately, by the clock of `notify`. The retries are the digest's."""

    delivered: dict[int, int] = {}  # messages, by the minute since 1970
    last_digest: float = 0

    def count(self, now: float) -> None:
        minute = int(now // 60)
        self.delivered = self._within_hour(now) | {minute: self.delivered.get(minute, 0) + 1}

    def reached(self, now: float, receiver: Receiver) -> bool:
        return 0 < receiver.max_per_hour <= sum(self._within_hour(now).values())

    def _within_hour(self, now: float) -> dict[int, int]:
        """A minute counts until all of it is over an hour ago."""
        return {minute: n for minute, n in self.delivered.items() if minute >= now // 60 - 60}

    def digest_due(self, waiting_since: float) -> float:
        return max(waiting_since + DIGEST_DELAY, self.last_digest + DIGEST_INTERVAL, self.retry_at)


class Overflow(msgspec.Struct, frozen=True):
    """A message that waits for the next digest."""

    partition: int
    offset: int
    question: str  # `key_of` its id
    opened: bool
    since: float
