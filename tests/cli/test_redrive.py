import asyncio
from collections import Counter

import pytest

from hullwatch_worker.commands import redriving
from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.dead_letters import Origin, dead_letter
from tests.cli.running import event, forecast, settle
from tests.stack import wait_until

REASONS = "unknown_question", "too_late", "unknown_outcome"


def bury(live, lines, reason=None, limit=1 << 20):
    """Write dead letters as a worker would."""
    if not live.partitions("dead-letters"):
        live.create("dead-letters", 2)
    producer = live.producer()
    for i, line in enumerate(lines):
        origin = Origin(live.topic("events"), 0, i, 1_000_000, b"key", line)
        key, value, headers = dead_letter(origin, reason or REASONS[i % 3], "why", limit)
        producer.produce(live.topic("dead-letters"), value, key, i % 2, headers=headers)
    assert producer.flush(60) == 0


def numbered(count, start=0):
    return [forecast(f"q{i}") for i in range(start, start + count)]


def resent(live):
    return Counter(record.value() for record in live.read("events"))


def test_a_refused_event_counts_at_its_own_time_once_its_cause_is_mended(hullwatch, live, log):
    live.worker()
    declared = event(type="question", question_id="q", outcomes=["a", "b"], ts=100)
    hullwatch("send", log([declared, event(question_id="q", forecaster_id="ana", choice="c")]))
    hullwatch("send", log([event(type="question", question_id="q", outcomes=[*"abc"], ts=50)]))
    wait_until(lambda: live.partitions("dead-letters") and live.dead_letters(), "the dead letter")
    assert hullwatch("redrive").out == "Resent 1 dead letter: 1 unknown_outcome\n"
    live.wait_drained()
    aggregate = live.aggregates()["q"]
    assert (aggregate["average"], aggregate["ts"]) == ([0, 0, 1], "1970-01-01T00:01:40Z")


def test_each_is_resent_once_whatever_the_filters(hullwatch, live):
    bury(live, lines := numbered(30))
    assert hullwatch("redrive", "--dry-run").out.startswith("Would resend 30 dead letters: 10 ")
    assert not resent(live)
    assert not live.partitions("redriven")
    assert (
        hullwatch("redrive", "--reason", "too_late").out == "Resent 10 dead letters: 10 too_late\n"
    )
    assert resent(live) == Counter(lines[1::3])
    bury(live, later := numbered(3, 30))
    assert "Resent 12 " in hullwatch("redrive", "--reason", "too_late", "--reason", REASONS[0]).out
    assert "Would resend 11 " in hullwatch("redrive", "--dry-run").out
    assert "Resent 11 " in hullwatch("redrive").out
    assert hullwatch("redrive").out == "Resent 0 dead letters; earlier runs resent 33\n"
    assert resent(live) == Counter(lines + later)
    kept = {(record.key(), *record.headers()) for record in live.read("events")}
    assert kept == {(b"key", ("hullwatch-ts", b"1970-01-01T00:00:01Z"))}


def test_what_cannot_be_resent_is_said(hullwatch, live):
    bury(live, [None], "lost")
    bury(live, [b"x" * 20_000], "too_large", limit=10_000)
    result = hullwatch("redrive")
    assert (result.status, result.out, resent(live)) == (0, "Resent 0 dead letters\n", {})
    assert "1 dead letter cannot be resent: the reason lost" in result.err
    assert "1 dead letter cannot be resent: the event was truncated" in result.err
    hullwatch("redrive", "--reason", "late").assert_failed(2, "too_late")


@pytest.mark.parametrize("mishap", ["a crash", "a second run"])
def test_a_mishap_within_a_transaction_repeats_and_loses_nothing(mishap, live, monkeypatch):
    bury(live, lines := numbered(50))
    monkeypatch.setattr(redriving, "MOST_RECORDS", 10)
    end, calls = Writer.end, []

    async def end_after_mishap(writer, ends):
        calls.append(writer)
        if len(calls) == 2 and mishap == "a crash":
            raise HullwatchError(mishap)
        if len(calls) == 2:
            await redriving.redrive(settings.load(), ["too_late"], dry_run=False)
        await end(writer, ends)

    monkeypatch.setattr(Writer, "end", end_after_mishap)
    with pytest.raises(HullwatchError, match=r"a crash|another redrive has taken over"):
        asyncio.run(redriving.redrive(settings.load(), [], dry_run=False))
    assert asyncio.run(redriving.redrive(settings.load(), [], dry_run=False)).before >= 10
    assert resent(live) == Counter(lines)
    assert len(live.read("events", "read_uncommitted")) == 60


def test_a_dead_letter_topic_made_anew_is_not_taken_for_resent(hullwatch, live):
    bury(live, first := numbered(12))
    hullwatch("redrive")
    settle(live.admin.delete_topics([live.topic("dead-letters")]))
    wait_until(lambda: not live.partitions("dead-letters"), "the topic to go")
    bury(live, second := numbered(18, 12))
    hullwatch("redrive")
    assert resent(live) == Counter(first + second)
