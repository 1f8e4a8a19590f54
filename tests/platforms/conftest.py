"""One worker and one server for most of these tests, which keep apart by their questions' ids."""

import uuid

import pytest

from hullwatch_worker import Client
from tests.platforms.posting import RULES, WRITE_TOKEN, WritingServer
from tests.stack import Stack


@pytest.fixture(scope="package")
def site(kafka, redis, tmp_path_factory):
    namespace, directory = f"site-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("site")
    with Stack(kafka, redis, namespace, directory, partitions=3) as stack:
        worker = stack.worker(**RULES)
        with WritingServer(stack) as stack.server:
            worker.wait_ready()
            stack.server.wait_ready()
            yield stack


@pytest.fixture
def client(site):
    with Client(site.server.url, write_token=WRITE_TOKEN, timeout=90) as made:
        yield made


@pytest.fixture
def q():
    """A question's id that no other test has."""
    return uuid.uuid4().hex
