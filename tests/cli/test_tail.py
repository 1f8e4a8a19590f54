import asyncio
import json
import signal
import time

from confluent_kafka import TopicPartition

from hullwatch_worker.common import settings
from hullwatch_worker.kafka.following import TopicSnapshot
from tests.cli.running import (
    HOSTILE,
    HOSTILE_SHOWN,
    escape,
    event,
    forecast,
    on_terminal,
    settle,
    started,
)
from tests.stack import assert_same, by_question, wait_until


def test_the_events_topic_as_a_log_replays_to_the_live_result(hullwatch, live, log, tmp_path):
    """Also drives `send`, `erase` and `show` against the same worker."""
    worker, questions = live.worker(), [f"q{i}" for i in range(8)]
    lines = [line for q in questions for line in escape(q)]
    lines += [event(type="erase", forecaster_id="f0", ts=1_700_000_010)]
    lines += [forecast(q, "f0", 0.7, ts=1_700_000_020) for q in questions]
    lines += [forecast("q1", "no-ts"), event(type="resolve", question_id="q2", outcome="yes")]
    assert hullwatch("send", log(lines)).status == 0
    awkward = [
        b'{"question_id":"q3",\r\n "forecaster_id":"lines",\n "probability":0.1,"ts":null}\n',
        b'{"question_id":"q3","forecaster_id":"a\nb","probability":0.1}',
        event(type="resolve", question_id="q2", outcome="no"),  # keeps the first one's time
        event(type="resolve", question_id="q4", outcome="maybe"),
        event(type="resolve", question_id="q4", outcome="no"),
        b"\xff",
        b"",
    ]
    live.send(awkward)
    producer = live.producer()
    hour_early = int(time.time() - 7200) * 1000  # so that a `ts` of now was in the future
    producer.produce(
        live.topic("events"), forecast("q5", ts=time.time()), "q5", timestamp=hour_early
    )
    producer.produce(live.topic("events"), forecast("q5"), "q5", headers={"hullwatch-ts": "soon"})
    producer.flush()
    assert hullwatch("erase", "--question", "q6").status == 0
    assert hullwatch("erase", "--question", "q7", "--forecaster", "f1").status == 0
    assert hullwatch("erase", "--forecaster", "f2").status == 0
    worker.wait_ready()
    live.wait_drained()

    exported = hullwatch("tail", "events", "--all")
    assert len(exported.records()) == len(lines) + len(awkward) + 2 + 3
    path, alerts = log([exported.out.encode()], "exported.jsonl"), tmp_path / "alerts"
    replayed = hullwatch("replay", path, "--aggregates", "-", "--alerts", alerts)
    aggregates = {a["question_id"]: a for a in replayed.records()}
    assert_same(aggregates, live.aggregates())
    assert_same(by_question(map(json.loads, alerts.read_text().splitlines())), live.alerts())
    assert (aggregates["q2"]["outcome"], "q6" in aggregates) == ("no", False)
    assert aggregates["q2"]["resolved_at"] == "2023-11-14T22:13:40Z"
    assert "refused 6 of" in replayed.err

    assert by_question(hullwatch("tail", "alerts", "--all").records()) == live.alerts()
    assert {"question_id": "q6", "erased": True} in hullwatch(
        "tail", "aggregates", "--all"
    ).records()
    dead = hullwatch("tail", "dead-letters", "--all").records()
    [unknown] = [letter for letter in dead if letter["reason"] == "unknown_outcome"]
    assert (len(dead), unknown["key"], unknown["event"]) == (6, "q4", awkward[3].decode())
    assert unknown["source"].startswith(live.topic("events"))

    def standing():
        result = hullwatch("show", "q7")
        return result.status or {
            f["forecaster_id"]: f["probabilities"]["yes"] for f in result.records()
        }

    wait_until(lambda: standing() == {"f3": 0.6, "f4": 0.6, "f0": 0.7}, "Redis to catch up")
    hullwatch("show", "nothing").assert_failed(1, "there is no question 'nothing'")
    with on_terminal("show", "q7") as terminal:
        rows = [row.split() for row in terminal.finish()[1].splitlines()]
    assert ["f0", "70.0%", "30.0%", "1", "2023-11-14", "22:13:40Z"] in rows


def test_it_follows_committed_records_from_now_until_ctrl_c(live):
    live.send([forecast(forecaster="earlier", ts=1)])
    producer = live.producer(transactional_id=live.namespace)
    producer.init_transactions()
    with started("tail", "events") as process:
        assert b"following" in process.stderr.readline()
        for name, end in (
            ("aborted", producer.abort_transaction),
            ("kept", producer.commit_transaction),
        ):
            producer.begin_transaction()
            live.send([forecast(forecaster=name, ts=1)], producer=producer)
            end()
        assert json.loads(process.stdout.readline())["forecaster_id"] == "kept"
        process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


def test_partitions_are_merged_by_time(hullwatch, live):
    producer = live.producer()
    for i in range(200):
        line = forecast(forecaster=i, ts=1)
        producer.produce(live.topic("events"), line, partition=i * i % 7 % 4, timestamp=10**12 + i)
    producer.flush()
    assert [e["forecaster_id"] for e in hullwatch("tail", "events", "--all").records()] == [
        *range(200)
    ]


def test_deleted_events_are_reported(hullwatch, live):
    def delete_before(offset):
        settle(live.admin.delete_records([TopicPartition(live.topic("events"), 0, offset)]))

    async def overtaken():
        async with TopicSnapshot(settings.load(), live.topic("events")) as snapshot:
            delete_before(4)
            return [(len(run.records), run.gap and run.gap[:3]) async for run in snapshot.runs()]

    producer = live.producer()
    for line in escape():
        producer.produce(live.topic("events"), line, partition=0)
    producer.flush()
    delete_before(2)
    result = hullwatch("tail", "events", "--all")
    assert len(result.records()) == 3
    assert "has lost its first 2 offsets" in result.err
    assert asyncio.run(overtaken()) == [(0, (2, 4, "lost")), (1, None)]


def test_a_terminal_gets_words_in_which_users_text_stays_text(hullwatch, live, log):
    question = event(type="question", question_id="q", outcomes=["yes", "no"], title=HOSTILE, ts=1)
    alert = hullwatch("replay", log([question, *escape()]), "--alerts", "-").out
    live.create("alerts", 1)
    producer = live.producer()
    for value in alert, HOSTILE:
        producer.produce(live.topic("alerts"), value, "q")
    producer.flush()
    with on_terminal("tail", "alerts", "--all") as terminal:
        status, text = terminal.finish()
    assert (status, text.count(HOSTILE_SHOWN)) == (0, 2)
    assert 'opened: the vote for "yes" is 0.40 outside the hull' in text
