"""The Prometheus metrics of `notify`."""

from typing import Literal, NamedTuple, get_args

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

# "refused" and "failed" may be about one message; "unavailable" is about the receiver.
RequestResult = Literal["delivered", "refused", "failed", "unavailable", "gone"]
MessageResult = Literal["delivered", "digested", "old", "dropped"]


class Backlog(NamedTuple):
    """What one receiver has still to get from this process."""

    held: int = 0
    set_aside: int = 0
    digest: int = 0
    failing_seconds: float = 0
    lag: int = 0


class NotifyMetrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="hullwatch", registry=registry)

        def counter(name: str, meaning: str) -> Counter:
            labels = "receiver", "result"
            return Counter(f"hullwatch_notify_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"hullwatch_notify_{name}", meaning, labels, registry=registry)

        self.messages = counter("messages", "Openings and closings that are done with.")
        self.requests = counter("requests", "Requests made.")
        self.waiting = gauge("waiting_messages", "Messages put off.", "receiver", "state")
        self.failing = gauge("failing_seconds", "The longest a message has failed.", "receiver")
        self.lag = gauge("lag_records", "Offsets of the alerts not yet read.", "receiver")
        self.kafka_up = gauge("kafka_up", "1 if Kafka answers, else 0.")


class ReceiverMetrics:
    """Every series is there from the start, or `increase` would miss its first step."""

    def __init__(self, metrics: NotifyMetrics, name: str) -> None:
        self._metrics, self._name = metrics, name
        self.messages: dict[MessageResult, Counter] = {
            result: metrics.messages.labels(name, result) for result in get_args(MessageResult)
        }
        self.requests: dict[RequestResult, Counter] = {
            result: metrics.requests.labels(name, result) for result in get_args(RequestResult)
        }

    def show(self, backlog: Backlog) -> None:
        for state in "held", "set_aside", "digest":
            self._metrics.waiting.labels(self._name, state).set(getattr(backlog, state))
        self._metrics.failing.labels(self._name).set(backlog.failing_seconds)
        self._metrics.lag.labels(self._name).set(backlog.lag)
