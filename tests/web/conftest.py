"""One worker for all of these tests, which keep apart by their questions' ids."""

import json
import uuid

import pytest

from tests.browsers import browser, page  # noqa: F401
from tests.stack import Stack, wait_until
from tests.web.serving import HOSTILE, Server, drifting, escape, lines

ODD_IDS = ["a/b", "a/b/", "/", ".", "..", "50%25 ?#&+é☃", "line\nbreak", "x" * 256]
TOKEN = "a-token-for-these-tests"
EVENTS = lines(
    [
        *drifting("ferry", "Will the ferry strike end?", ["yes", "no"], seed=3),
        *drifting("three", "Who will win the by-election?", ["Reds", "Greens", "Blues"], seed=1),
        *drifting("many", "Which town will host?", [f"Town {i}" for i in range(40)]),
        *drifting("hostile", HOSTILE, [HOSTILE, "=1+1", "<b>c</b>"]),
        *escape("done", "Was it done?", ts=1_700_000_000),
        {"type": "question", "question_id": "done", "tags": ["past"], "ts": 1_700_000_000},
        {"type": "resolve", "question_id": "done", "outcome": "yes", "ts": 1_700_200_000},
        *(event for name in ODD_IDS for event in escape(name, ts=1_700_000_000, crowd=1)),
        *(event for i in range(30) for event in escape(f"small-{i}", ts=1_700_000_000, crowd=2)),
    ]
)


@pytest.fixture(scope="package")
def live(kafka, redis, tmp_path_factory):
    namespace, directory = f"web-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("web")
    with Stack(kafka, redis, namespace, directory, partitions=2) as stack:
        rules = f'pools = ["median"]\npublish_groups = {json.dumps(["humans", HOSTILE])}'
        (directory / "rules.toml").write_text(rules)
        stack.env["HULLWATCH_CONFIG"] = str(directory / "rules.toml")
        worker = stack.worker()
        stack.send(EVENTS)
        worker.wait_ready()
        stack.wait_drained()
        yield stack


@pytest.fixture(scope="package")
def server(live):
    with Server(live) as running:
        yield running.wait_ready()


@pytest.fixture(scope="package")
def guarded(live):
    with Server(live, "--leaderboard", serve_token=TOKEN) as running:
        yield running.wait_ready()


@pytest.fixture
def send(live, server):
    """Send events, and wait until the server has what comes of them. Their questions go after."""
    sent = set()

    def deliver(events):
        events = list(events)
        sent.update(event["question_id"] for event in events)
        live.send(lines(events))
        live.wait_drained()
        expected = live.aggregates()
        wait_until(
            lambda: (
                expected
                == {q["question_id"]: q for q in server.get("questions", limit=200)["questions"]}
            ),
            "serve to hear",
        )

    yield deliver
    deliver({"type": "erase", "question_id": name, "ts": 1} for name in sent)
