"""The fault suite has a broker of its own, which it may kill, and a Redis for each namespace."""

import contextlib
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from hullwatch_worker.local import Kafka, Redis, scratch_directory
from tests.faults.rig import BROKER, Rig

LONG_TIMEOUT = 1200


def pytest_collection_modifyitems(config, items):
    for item in items if config.getoption("long") else ():
        item.add_marker(pytest.mark.timeout(LONG_TIMEOUT))


def pytest_terminal_summary(terminalreporter):
    if any(map(terminalreporter.config.getoption, ("long", "fault_count"))):
        terminalreporter.section("figures")
        for report in terminalreporter.getreports("passed"):
            for name, value in report.user_properties:
                terminalreporter.line(f"{report.head_line}: {name}: {value}")


@pytest.fixture
def long(request):
    return request.config.getoption("long")


@pytest.fixture(scope="package")
def kafka():
    with scratch_directory() as directory, Kafka(directory, properties=BROKER) as server:
        yield server


@pytest.fixture
def new_rig(request, kafka, tmp_path):
    """Makes rigs, each with a new namespace and a new Redis unless it is given them."""
    rng = random.Random(f"{request.config.getoption('fault_seed')} {request.node.name}")
    rigs = []

    def make(kafka=kafka, redis=None, namespace=None, **options):
        redis = redis or started.enter_context(Redis(tmp_path / f"redis-{len(rigs)}"))
        namespace = namespace or f"test-{uuid.uuid4().hex[:12]}"
        (directory := tmp_path / f"rig-{len(rigs)}").mkdir()
        rig = Rig(kafka, redis, namespace, directory, rng.getrandbits(32), **options)
        rigs.append(started.enter_context(rig))
        return rig

    with contextlib.ExitStack() as started:
        yield make


@pytest.fixture
def rig(new_rig):
    return new_rig()


@pytest.fixture
def side_by_side(new_rig, record_property):
    """Deals faults out to a few rigs that run at once, since a fault is mostly waiting."""

    def run(play, faults, lanes=4):
        rigs = [new_rig() for _ in range(lanes)]
        with ThreadPoolExecutor(lanes) as pool:
            list(pool.map(play, rigs, [faults[lane::lanes] for lane in range(lanes)]))
        record_property("faults, events", (len(faults), sum(len(rig.sent) for rig in rigs)))

    return run
