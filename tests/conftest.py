"""One real Kafka and one real Redis for the whole run; each test keeps to its own namespace."""

import signal
import uuid

import pytest

from hullwatch_worker.local import Kafka, Redis, fetch, scratch_directory
from hullwatch_worker.local.kafka import JAVA_OPTIONS
from tests.stack import Stack

QUICK_JIT = "-XX:TieredStopAtLevel=1"  # optimising further costs a lightly used broker more


def pytest_addoption(parser):
    parser.addoption(
        "--kafka-version",
        choices=sorted(fetch.JARS),
        default=fetch.KAFKA_VERSION,
        help="of the brokers that the tests start",
    )
    parser.addoption("--long", action="store_true", help="the long run, slow tests included")
    faults = parser.getgroup("the fault suite")
    faults.addoption("--fault-seed", type=int, default=0, help="varies its events and moments")
    faults.addoption("--fault-count", type=int, help="how many faults the mixed run injects")
    faults.addoption("--fault-round", type=int, help="plays only this round of the mixed run")


def pytest_configure(config):
    fetch.KAFKA_VERSION = config.getoption("kafka_version")
    JAVA_OPTIONS.append(QUICK_JIT)
    if config.option.markexpr == "not slow" and (config.option.long or config.option.fault_count):
        config.option.markexpr = ""
    # A background job ignores SIGINT, and nohup SIGHUP. So would the processes that we signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # a handler is not inherited


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("long"):
            item.add_marker(pytest.mark.skip(reason="part of the long run: pytest --long"))


@pytest.fixture(scope="session")
def kafka():
    with scratch_directory() as directory, Kafka(directory) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with scratch_directory() as directory, Redis(directory) as server:
        yield server


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def stack(kafka, redis, namespace, tmp_path):
    with Stack(kafka, redis, namespace, tmp_path) as made:
        yield made
