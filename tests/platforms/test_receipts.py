"""Receipts, scores and dead letters, for a producer that speaks Kafka."""

import json

import pytest

from hullwatch_worker import cli
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.schemas.payloads import json_schema
from tests.platforms.posting import forecast, receipts_of
from tests.schemas.validators import validator

HEADERS = [("trace", b"abc"), ("reason", b"mine"), ("empty", None), ("trace", b"again")]


@pytest.fixture
def hullwatch(site, monkeypatch, capfd):
    for name in "HULLWATCH_KAFKA", "HULLWATCH_NAMESPACE":
        monkeypatch.setenv(name, site.env[name])
    monkeypatch.setattr("hullwatch_worker.kafka.bulk.prepare_for_bulk", lambda: None)

    def run(*arguments):
        capfd.readouterr()
        cli.build()(list(map(str, arguments)), standalone_mode=False)
        return capfd.readouterr().out

    return run


def produce(site, events, headers=None):
    """Each is (partition, event), so that two in three have to be forwarded."""
    producer = site.producer()
    for partition, event in events:
        value = json.dumps(event)
        producer.produce(site.topic("events"), value, partition=partition, headers=headers)
    assert producer.flush(60) == 0
    site.wait_drained()


def test_each_event_with_an_id_gets_one_receipt_wherever_it_enters(site, q):
    kinds = {
        "accepted": forecast(q),
        "refused": forecast(q, 60),
        "refused on sight": forecast(q, "high"),
        "accepted ban": {"type": "forecaster", "forecaster_id": q, "factor": 0},
        "accepted erasure": {"type": "erase", "forecaster_id": q},
        "accepted tick": {"type": "tick", "ts": 1},
    }
    events = [(p, e | {"event_id": f"{q} {p} {k}"}) for p in range(3) for k, e in kinds.items()]
    before = len(site.read("receipts"))
    produce(site, [*events, (0, forecast(q)), (1, forecast(q, 60))], HEADERS)
    records = receipts_of(site, q)
    assert sorted(r.key().decode() for r in records) == sorted(e["event_id"] for _, e in events)
    assert len(site.read("receipts")) == before + len(events)
    for record in records:
        validator(json_schema("Receipt")).validate(receipt := json.loads(record.value()))
        assert receipt["result"] == record.key().decode().split()[2]
        assert record.headers() == HEADERS


def test_send_gets_one_answer_for_an_event_that_it_copies_to_all(site, q, hullwatch, tmp_path):
    ban = {"type": "forecaster", "forecaster_id": q, "factor": 0, "event_id": q}
    (tmp_path / "log").write_text(json.dumps(ban))
    hullwatch("send", tmp_path / "log")
    site.wait_drained()
    lines = [line for line in hullwatch("tail", "receipts", "--all").splitlines() if q in line]
    assert [json.loads(line)["result"] for line in lines] == ["accepted"]
    site.server.post(ban | {"ts": "2999-01-01T00:00:00Z"})
    site.wait_drained()
    assert len([value for value, _ in site.dead_letters() if q.encode() in value]) == 1


def test_dead_letters_keep_the_producers_headers_and_redrive_sends_them_on(site, q, hullwatch):
    early = [(p, {"question_id": q, "forecaster_id": p, "choice": "a"}) for p in range(3)]
    produce(site, [(p, event | {"event_id": f"{q}{p}"}) for p, event in early], HEADERS)
    letters = [r.headers() for r in site.read("dead-letters") if q.encode() in r.value()]
    renamed = [(name.replace("reason", "hullwatch-original-reason"), v) for name, v in HEADERS]
    assert [(one[0], one[4:]) for one in letters] == [
        (("reason", b"unknown_question"), renamed)
    ] * 3

    site.server.post({"type": "question", "question_id": q, "outcomes": ["a", "b"]})
    hullwatch("redrive", "--reason", "unknown_question")
    site.wait_drained()
    accepted = [r for r in receipts_of(site, q) if b'"accepted"' in r.value()]
    assert [record.headers()[1:] for record in accepted] == [HEADERS] * 3


def test_headers_past_the_limit_cost_an_event_nothing_but_themselves(site, q):
    events = [(p, forecast(q, 60, event_id=f"{q}{p}")) for p in range(3)]
    produce(site, events, [("huge", b"x" * 700_000)])
    assert [record.headers() for record in receipts_of(site, q)] == [None] * 3
    letters = [headers for value, headers in site.dead_letters() if q.encode() in value]
    assert [sorted(one) for one in letters] == [["detail", "hullwatch-ts", "reason", "source"]] * 3


def test_scores_are_published_rewritten_and_taken_back(site, q, client, hullwatch):
    def briers():
        site.wait_drained()
        rows = map(json.loads, hullwatch("tail", "scores", "--all").splitlines())
        return {r["forecaster_id"]: r.get("brier") for r in rows if r["question_id"] == q}

    def resolve(outcome):
        client.submit({"type": "resolve", "question_id": q, "outcome": outcome})

    client.submit_many([forecast(q, 1, "sure"), forecast(q, 0.5, q)])
    resolve("yes")
    assert briers() == {"sure": 0, q: 0.5}
    resolve("no")
    client.submit({"type": "erase", "forecaster_id": q})
    assert briers() == {"sure": 2, q: None}
    for record in filter(lambda record: record.value(), site.read("scores")):
        validator(json_schema("ForecasterScore")).validate(json.loads(record.value()))


def test_the_commands_for_a_ban_and_for_outcomes_say_what_happened(site, q, client, hullwatch):
    def now():
        site.wait_drained()
        aggregate = site.aggregates()[q]
        return dict(zip(aggregate["outcomes"], aggregate["average"], strict=True))

    def sure(who, choice):
        return {"question_id": q, "forecaster_id": who, "choice": choice}

    declared = {"type": "question", "question_id": q, "outcomes": ["Rde", "Blue", "Teal"]}
    client.submit_many([declared, sure("ana", "Rde"), sure(q, "Teal")])
    assert "Renamed 'Rde' to 'Red'" in hullwatch("rename-outcome", q, "Rde", "Red")
    assert "version 5" in hullwatch("remove-outcome", q, "Teal", "--into", "Blue")
    assert "is banned" in hullwatch("ban", q)
    assert now() == {"Red": 1, "Blue": 0}
    assert "the factor 0.25" in hullwatch("ban", q, "--factor", 0.25)
    assert now() == {"Red": 0.8, "Blue": 0.2}
    hullwatch("ban", q, "--lift")
    assert now() == {"Red": 0.5, "Blue": 0.5}
    with pytest.raises(HullwatchError, match=r"cannot rename that: .*Green"):
        hullwatch("rename-outcome", q, "Green", "Lime")
    with pytest.raises(UsageError, match="`forecaster_id` is missing or empty"):
        hullwatch("ban", "")
    with pytest.raises(HullwatchError, match=r"has no topic mistyped\.receipts"):
        hullwatch("ban", q, "--namespace", "mistyped")
