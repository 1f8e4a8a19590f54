"""Every kind of fault, dealt from a seed into incidents, in which two may overlap."""

import contextlib
import random
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

from tests.faults import conditions, test_redis
from tests.faults.redis_setups import failed_over
from tests.faults.rig import HURRIED
from tests.faults.test_workers import STEPS, trapped
from tests.stack import wait_until

STEPS_IN_REDIS = "copying", "loaded", "rewriting"
TIME_OUT_STEPS = "begun", "half sent", "sent", "committed", "produced", "barrier sent"


class Fault(NamedTuple):
    kind: str
    inject: Callable  # takes a Scene; a condition's is a context manager
    step: str | None = None
    is_condition: bool = False  # it lasts, so a worker's fault can fall within it

    def __str__(self):
        return f"{self.kind} at {self.step}" if self.step else self.kind


class Scene:
    """A rig in which one worker, the resident, serves every partition between incidents."""

    def __init__(self, rig):
        self.rig = rig
        rig.constants = HURRIED | test_redis.QUICK_TO_GIVE_UP
        self.resident = rig.worker()

    def play(self, incident):
        with contextlib.ExitStack() as lasting:
            for fault in incident:
                if fault.is_condition:
                    lasting.enter_context(fault.inject(self))
                else:
                    fault.inject(self, *filter(None, [fault.step]))
            self.settle()
        if incident[0].is_condition:
            self.settle()

    def settle(self):
        self.rig.wait_serving(self.resident)

    def killed_beside_another(self, step):
        assert trapped(self.rig, step, "kill").wait() == -signal.SIGKILL

    def killed_alone(self, step):
        assert self.resident.stop() == 0
        self.killed_beside_another(step)
        self.resident = self.rig.worker()

    def killed_at_random(self):
        self.settle()
        time.sleep(self.rig.rng.uniform(0, 0.2))
        assert self.resident.kill() == -signal.SIGKILL
        self.resident = self.rig.worker()

    def frozen(self, step):
        victim = trapped(self.rig, step, "freeze")
        self.settle()
        victim.send_signal(signal.SIGCONT)
        self._hand_over(victim)

    def timed_out(self, step):
        self._hand_over(trapped(self.rig, step, "time out"))

    def replaced(self):
        self._hand_over(self.rig.worker())

    def _hand_over(self, successor):
        self.rig.wait_serving(self.resident, successor)
        assert self.resident.stop() == 0
        self.resident = successor

    def broker_killed(self):
        self.rig.kafka.kill()
        self.rig.kafka.start()

    def markers_lost(self):
        assert self.resident.stop() == 0
        conditions.lose_markers(self.rig, "alerts", "changelog")
        self.resident = self.rig.worker()

    def aggregates_deleted(self):
        self.rig.republished = True
        conditions.delete_aggregates(self.rig)

    def transaction_left_open(self):
        with conditions.open_transaction(self.rig):
            wait_until(lambda: self.resident.metric("input_blocked_seconds"), "blocked input")

    def silent_bootstrap_address(self):
        with conditions.silent_address() as address:
            self._hand_over(self.rig.worker(kafka=f"{address},{self.rig.kafka.address}"))

    def slow_link_cut(self):
        with conditions.Link(self.rig.kafka) as link:
            distant = self.rig.worker(kafka=link.address)
            self.rig.wait_serving(self.resident, distant)
            link.rate = 250_000
            self.rig.wait_serving(self.resident, distant)
            link.cut()
            self.rig.wait_serving(self.resident, distant)
            link.rate = None
            assert distant.stop() == 0

    def throttled(self):
        def waited():
            return self.resident.metric("kafka_throttled_seconds_total")

        before = waited()
        with conditions.quota(self.rig, producer_byte_rate=65536, consumer_byte_rate=65536):
            wait_until(lambda: waited() > before, "the quota to bite")

    def limit_lowered(self):
        return conditions.lowered_limit(self.rig, "changelog")


def redis_condition(fault):
    @contextlib.contextmanager
    def inject(scene):
        rig = scene.rig
        wait_until(rig.copied, "the copy in Redis to be sound again")
        with fault(rig):
            if fault in test_redis.OUTAGES:
                errors = scene.resident.metric("redis_errors_total")
                wait_until(lambda: scene.resident.metric("redis_errors_total") > errors, "it")
            yield
        if fault is test_redis.numbers_altered:
            scene.replaced()  # only a recovery reads the pages back

    return Fault(f"Redis {fault.__name__.replace('_', ' ')}", inject, is_condition=True)


# Each kind's variants, and its share of the faults.
DECK = [
    ([Fault("killed beside another", Scene.killed_beside_another, step) for step in STEPS], 14),
    ([Fault("killed alone", Scene.killed_alone, step) for step in STEPS], 14),
    ([Fault("killed at random", Scene.killed_at_random)], 8),
    ([Fault("frozen", Scene.frozen, step) for step in STEPS], 10),
    ([Fault("timed out", Scene.timed_out, step) for step in TIME_OUT_STEPS], 10),
    ([Fault("replaced", Scene.replaced)], 6),
    ([Fault("broker killed", Scene.broker_killed)], 1),
    ([Fault("markers lost", Scene.markers_lost)], 1),
    ([Fault("aggregates deleted", Scene.aggregates_deleted)], 3),
    ([Fault("transaction left open", Scene.transaction_left_open)], 3),
    ([Fault("silent bootstrap address", Scene.silent_bootstrap_address)], 2),
    ([Fault("slow link cut", Scene.slow_link_cut)], 3),
    ([Fault("throttled", Scene.throttled)], 3),
    ([Fault("size limit lowered", Scene.limit_lowered, is_condition=True)], 2),
    *(([redis_condition(fault)], 2) for fault in (*test_redis.FAULTS, failed_over)),
]


def deal(seed, count):
    """Incidents of `count` faults in all. Every kind comes once before any comes again."""
    rng = random.Random(seed)
    kinds, weights = zip(*DECK, strict=True)
    drawn = (rng.sample(kinds, len(kinds)) + rng.choices(kinds, weights, k=count))[:count]
    incidents = []
    for fault in map(rng.choice, drawn):
        if incidents and _can_fall_within(incidents[-1], fault):
            incidents[-1].append(fault)
        else:
            incidents.append([fault])
    return incidents


def _can_fall_within(incident, fault):
    """A worker that cannot use Redis never reaches a step in it."""
    if len(incident) > 1 or not incident[0].is_condition or fault.is_condition:
        return False
    return not (incident[0].kind.startswith("Redis") and fault.step in STEPS_IN_REDIS)
