"""The worker's Prometheus metrics. Counters move once a commit, when it has succeeded."""

import itertools
from collections.abc import Mapping
from importlib.metadata import version
from typing import get_args

import msgspec
import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from hullwatch import times
from hullwatch.engine import Census
from hullwatch.events import REASONS, TYPES
from hullwatch.learning import findings
from hullwatch.learning.board import Board
from hullwatch.records import ALERT_KINDS, CloseReason, Status, Verdict
from hullwatch.rules import POOLS, Rules
from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.service.shard import CommitStats

RESULTS = "accepted", "stale", "refused", "forwarded"
SOURCES = "redis", "changelog"
SIGNATURES = "vote_gain", "gap_when_wrong", "gap_when_right"
QUICK = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
SLOW = (*QUICK[3:], 30, 60, 300, 1800)


class Metrics:
    def __init__(self, rules: Rules) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="hullwatch", registry=self.registry)
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        events = counter("events", "Events read.", "type", "result")
        self._refusals = counter("refusals", "Dead letters written.", "reason")
        self._aggregates = counter("aggregates", "Aggregates published.")
        self._opened = counter("alerts_opened", "Alerts opened.", "kind")
        self._closed = counter("alerts_closed", "Alerts closed.", "kind", "reason")
        self._pool_failures = counter("pool_failures", "Times a user's pool gave null.", "pool")
        self._lost = counter("input_lost_records", "Input offsets that could not be read.")
        self.recovered_records = counter("recovery_records", "Stored records loaded.", "source")
        self.recovered_bytes = counter("recovery_bytes", "Stored bytes loaded.", "source")
        self.restarts = counter("partition_restarts", "Partitions recovered anew after an error.")
        self.redis_errors = counter("redis_errors", "Failed reads and writes of Redis.")

        self._throttled = counter("kafka_throttled_seconds", "Waits for a quota.", "request")
        self._traffic = counter("kafka_bytes", "Bytes of records.", "direction")
        self._counted: dict[Counter, float] = {}

        self._kafka_up = gauge("kafka_up", "0 while no broker answers.")
        self.topic_warnings = gauge("topic_warnings", "Topic settings that put records at risk.")
        self.commit_limit = gauge("commit_limit_bytes", "Where a commit is cut.", "partition")
        self.blocked = gauge(
            "input_blocked_seconds", "Time behind an open transaction.", "topic", "partition"
        )
        self._open = gauge("alerts_open", "Alerts now open.", "kind")
        self._health = gauge("forecasters", "Forecasters with a record, by health.", "health")
        self._questions = gauge("questions", "Questions held.", "status")
        self._standing = gauge("standing_forecasts", "Standing forecasts held.")
        self._largest = gauge("largest_crowd", "The largest crowd seen since recovery.")
        self._size = gauge("state_bytes", "Memory in use by the engines' arrays.")
        self.lag = gauge("consumer_lag_records", "Offsets not yet committed.", "topic", "partition")
        self.partitions = gauge("partitions", "Partitions assigned to this worker.", "state")
        self.stalled = gauge("stalled_seconds", "The longest that work has gone without progress.")
        self.redis_behind = gauge("redis_behind_seconds", "Age of the oldest commit not in Redis.")
        self._lessons = gauge("learned_questions", "Resolved questions learned from.")
        self._brier = gauge("brier_score", "Mean final Brier score on those questions.", "pool")
        self._regime = gauge("regime", "1 for the verdict on the crowd, else 0.", "verdict")
        self._exponent = gauge("regime_exponent", "Best power to sharpen the average.", "figure")
        self._signature = gauge("regime_signature", "Signs of an interpreted crowd.", "figure")
        self._track_record = gauge(
            "alert_track_record", "How alerts turned out.", "kind", "questions", "figure"
        )
        build = gauge(
            "build_info", "The release, and its rules' fingerprint.", "version", "settings"
        )
        build.labels(version("hullwatch"), rules.fingerprint).set(1)

        self.batch = histogram("batch_duration", "Time a batch holds the event loop.", QUICK)
        self.commit = histogram("commit_duration", "Time to commit a transaction.", QUICK)
        self.recovery = histogram("recovery_duration", "Time to recover a partition.", SLOW)
        self._latency = histogram(
            "end_to_end_latency", "From a commit's oldest Kafka record to its end.", SLOW
        )

        # A series that first appears at 1 would hide its first rise from rate().
        self._event_counts = {
            labels: events.labels(*labels)
            for labels in itertools.product((*TYPES, "unknown"), RESULTS)
        }
        for labels in itertools.product(ALERT_KINDS, get_args(CloseReason)):
            self._closed.labels(*labels)
        for family, values in (
            (self._refusals, (*REASONS, "lost", "unreadable")),
            (self._opened, ALERT_KINDS),
            (self._pool_failures, set(rules.pools) - set(POOLS)),
            (self._throttled, ("Fetch", "Produce")),
            (self._traffic, ("sent", "received")),
            (self.recovered_records, SOURCES),
            (self.recovered_bytes, SOURCES),
        ):
            for value in values:
                family.labels(value)

    def committed(self, stats: CommitStats) -> None:
        for labels, count in stats.events.items():
            self._event_counts[labels].inc(count)
        for reason, count in stats.refusals.items():
            self._refusals.labels(reason).inc(count)
        for (kind, why), count in stats.alerts.items():
            (self._closed.labels(kind, why) if why else self._opened.labels(kind)).inc(count)
        for pool, count in stats.pool_failures.items():
            self._pool_failures.labels(pool).inc(count)
        self._aggregates.inc(stats.aggregates)
        if stats.lost:
            self._lost.inc(stats.lost)
        if stats.records:
            self._latency.observe(max(times.now() - stats.oldest, 0) / times.SECOND)

    def connected(self, brokers: Brokers) -> None:
        self._kafka_up.set(brokers.reachable)
        totals = (self._throttled, brokers.throttled_seconds), (self._traffic, brokers.record_bytes)
        for family, by_label in totals:
            for label, total in by_label.items():
                series = family.labels(label)
                series.inc(total - self._counted.get(series, 0))
                self._counted[series] = total

    def hold(self, censuses: list[Census]) -> None:
        for status in get_args(Status):
            self._questions.labels(status).set(sum(c.questions[status] for c in censuses))
        for kind in ALERT_KINDS:
            self._open.labels(kind).set(sum(c.open_by_kind[kind] for c in censuses))
        self._standing.set(sum(c.standing_forecasts for c in censuses))
        self._largest.set(max((c.largest_crowd for c in censuses), default=0))
        self._size.set(sum(c.size for c in censuses))

    def learned(self, board: Board) -> None:
        """These are of the whole stream. A figure that is not yet known has no series."""
        for health, count in board.health_counts().items():
            self._health.labels(health).set(count)
        totals = board.totals
        regime = findings.regime(totals)
        self._lessons.set(regime.questions)
        for verdict in get_args(Verdict):
            self._regime.labels(verdict).set(verdict == regime.verdict)
        figures: dict[Gauge, Mapping[str, float | None]] = {
            self._brier: findings.briers(totals),
            self._exponent: {"estimate": regime.exponent, "low": regime.low, "high": regime.high},
            self._signature: {name: getattr(regime, name) for name in SIGNATURES},
        }
        for family, values in figures.items():
            family.clear()
            for label, value in values.items():
                if value is not None:
                    family.labels(label).set(value)
        self._track_record.clear()
        for kind, questions in itertools.product(ALERT_KINDS, ("categorical", "numeric")):
            record = findings.alerts_record(totals, kind, numeric=questions == "numeric")
            for figure, value in msgspec.structs.asdict(record).items():
                if value is not None:
                    self._track_record.labels(kind, questions, figure).set(value)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"hullwatch_{name}", about, labels, registry=self.registry)

    def _gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"hullwatch_{name}", about, labels, registry=self.registry)

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        full_name = f"hullwatch_{name}_seconds"
        return Histogram(full_name, about, buckets=buckets, registry=self.registry)
