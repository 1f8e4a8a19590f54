"""`hullwatch serve` beside a real worker, over HTTP."""

import contextlib
import csv
import io
import json
import signal
import socket
import subprocess
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator

from hullwatch.engine import Engine
from tests.core.driving import feed
from tests.stack import HULLWATCH, plain, wait_until
from tests.web.conftest import EVENTS, ODD_IDS, TOKEN
from tests.web.serving import Server, escape, events_of, lines

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def paths_of(server):
    document = server.get("openapi.json")
    ids = {"question_id": "done", "forecaster_id": "member-0"}
    return {path: path.format(**ids) for path, verbs in document["paths"].items() if "get" in verbs}


def next_named(events, *names):
    return next(event for event in events if event[1] in names)


def test_an_aggregate_is_served_byte_for_byte_under_any_id(live, server):
    published = {r.key().decode(): r.value() for r in live.read("aggregates")}
    for name in "ferry", *ODD_IDS:
        expected = 200, published[name].decode()
        assert server.ask(f"/api/questions/{quote(name, safe='')}") == expected
        assert server.ask(f"/api/questions/{quote(name)}") == expected
        assert server.ask("/api/questions/", id=name) == expected
        assert server.get(f"history/{quote(name)}")["question_id"] == name


@pytest.mark.parametrize("name", ["ferry", "three", "many", "done"])
def test_history_is_the_engines_sealed_days_and_then_the_present(server, name):
    engine = Engine()
    feed(engine, *EVENTS)
    served = server.get(f"history/{name}")
    unlearned = [
        [day | {"consensus": None} for day in days]
        for days in (served["days"], plain(engine.history(name)[:-1]))
    ]
    assert unlearned[0] == unlearned[1] != []
    assert served["moments"][-1].items() <= server.question(name).items()


def test_alerts_are_the_topics_records_in_pairs(live, server):
    opened, closed = live.alerts()["done"]
    expected = [{"opened": opened, "closed": closed, "question": server.question("done")}]
    assert server.get("alerts", question_id="done")["alerts"] == expected
    assert server.get("alerts", question_id="done", state="open")["total"] == 0
    assert server.get("alerts", question_id="done", level="routine")["total"] == 0
    assert server.get("learned")["track_record"] == {"resolved": 1, "right": 1, "expected": 0.76}


def test_the_csv_has_a_row_for_each_outcome_and_no_formula(server):
    def rows(**query):
        text = server.ask("/api/questions.csv", **query)[1].removeprefix("\ufeff")
        return [row for row in csv.DictReader(io.StringIO(text)) if not row["group"]]

    listed = server.get("questions", limit=200, sort="forecasters")["questions"]
    assert [row["question_id"] for row in rows(sort="forecasters") if len(row["title"]) > 3] == [
        q["question_id"] for q in listed if q["title"] for _ in q["outcomes"]
    ]
    assert [row["outcome"] for row in rows(search="hostile")][1:] == ["'=1+1", "<b>c</b>"]
    assert rows(search="no such thing") == []
    assert [row["question_id"] for row in rows(tag="past")] == ["done", "done"]


def test_every_reply_fits_the_openapi_document(server, guarded):
    document = server.get("openapi.json")
    for schema in document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
        schema["additionalProperties"] = False
    for template, path in paths_of(server).items():
        operation = document["paths"][template]["get"]
        defaults = {
            parameter["name"]: value
            for parameter in operation["parameters"]
            if (value := parameter["schema"].get("default")) is not None
        }
        for query, status, response in (defaults, 200, "200"), ({"typo": 1}, 400, "default"):
            ((media_type, content),) = operation["responses"][response]["content"].items()
            with guarded.open(path, BEARER, **query) as reply:
                assert (reply.status, reply.headers.get_content_type()) == (status, media_type)
                if media_type == "application/json":
                    Draft202012Validator(
                        content["schema"] | {"components": document["components"]},
                        format_checker=Draft202012Validator.FORMAT_CHECKER,
                    ).validate(json.load(reply))


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/questions?limit=0", 400, "limit"),
        ("/api/questions?offset=1e99", 400, "offset"),
        ("/api/questions?sort=title", 400, "sort"),
        ("/api/alerts?tag=a&tag=b", 400, "more than once"),
        ("/api/questions?serch=x", 400, "serch"),
        ("/api/history/ferry?before=yesterday", 400, "before"),
        ("/api/questions/nobody", 404, "no such question"),
        ("/api/questions/%ff", 404, "no such question"),
        ("/static/../server.py", 404, "no such path"),
    ],
)
def test_a_bad_request_is_told_its_cause(server, path, status, cause):
    answer = server.ask(path)
    assert answer[0] == status
    assert cause in json.loads(answer[1])["error"]


def test_it_is_read_only_and_answers_only_to_loopback_names(server):
    assert server.ask("/api/questions", method="POST")[0] == 405
    for host in "localhost", "LOCALHOST:1", "[::1]:80", "127.0.0.1":
        assert server.ask("/api/status", {"Host": host})[0] == 200
    for host in "other.example", "127.0.0.1.other.example", "localhost@other.example", "":
        assert server.ask("/api/status", {"Host": host})[0] == 421


def test_with_a_token_all_data_needs_it_and_it_is_never_logged(server, guarded):
    for path in paths_of(server).values():
        for given in "", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é":
            assert guarded.ask(path, {"Authorization": given})[0] == 401
    assert guarded.ask("/api/status", BEARER | {"Host": "crowd.example"})[0] == 200
    assert guarded.ask("/")[0] == guarded.ask("/healthz")[0] == 200
    assert guarded.ask("/api/status", {"Authorization": f"Bearer {TOKEN}\x00"})[0] == 400
    assert TOKEN not in guarded.output()


def test_no_forecaster_is_named_unless_the_leaderboard_is_on(server, guarded):
    for path in set(paths_of(server).values()) - {"/api/stream"}:
        assert "member-" not in server.ask(path)[1]
    assert server.ask("/api/leaderboard")[0] == 403
    ranked = json.loads(guarded.ask("/api/leaderboard", BEARER, limit=2)[1])
    assert (ranked["total"], len(ranked["forecasters"])) == (5, 2)
    assert [one["forecaster_id"] for one in ranked["forecasters"]] == ["member-0", "member-1"]


def test_a_forecaster_has_a_record_in_all_and_by_tag(server, guarded):
    def get(path, **query):
        status, body = guarded.ask(f"/api/{path}", BEARER, **query)
        return json.loads(body) if status == 200 else status

    for name in "member-0", "nobody":  # alike, so as not to tell who exists
        assert server.ask(f"/api/forecasters/{name}")[0] == 403
    profile = get("forecasters/member-0")
    assert profile == get("forecasters/", id="member-0", tag="past")
    assert profile["ranking"] == get("leaderboard", tag="past")["forecasters"][0]
    assert (profile["ranking"]["rank"], profile["ranking"]["brier"]) == (1, pytest.approx(0.08))
    assert get("forecasters/nobody") == get("forecasters/member-0", tag="other") == 404
    assert get("leaderboard", tag="other") == {"total": 0, "forecasters": []}


def test_a_stream_resumes_where_it_dropped_and_an_erased_question_vanishes(server, send):
    with server.open("/api/stream") as reply:
        events = events_of(reply)
        send(escape("doomed", "A private matter"))
        assert next_named(events, "alert")[2]["alert_id"] == "doomed:6"
        last_id = next_named(events, "status")[0]
    send([{"type": "erase", "question_id": "doomed"}, *escape("later", crowd=1)])
    with server.open("/api/stream", {"Last-Event-ID": last_id}) as reply:
        events = events_of(reply)
        missed = [next_named(events, "aggregate", "erased", "alert", "reset") for _ in range(2)]
    assert sorted((name, data["question_id"]) for _, name, data in missed) == [
        ("aggregate", "later"),
        ("erased", "doomed"),
    ]
    with server.open("/api/stream", {"Last-Event-ID": f"{last_id.split('-')[0]}-0"}) as reply:
        assert next(events_of(reply))[1] == "reset"
    assert server.ask("/api/history/doomed")[0] == server.ask("/api/questions/doomed")[0] == 404
    for path in "/api/questions?limit=200", "/api/alerts?limit=200", "/api/questions.csv":
        assert "doomed" not in server.ask(path)[1]


def test_a_reader_that_takes_nothing_holds_up_nobody_and_foreign_records_are_skipped(stack, server):
    """The server starts before its topics exist. Far more is published than a socket can hold."""
    record = server.question("ferry") | {"title": "x" * 4000}
    with Server(stack) as own, socket.socket() as stalled:
        wait_until(lambda: own.get("status")["state"] == "waiting", "it to wait")
        assert own.ask("/api/questions")[0] == own.ask("/readyz")[0] == 503
        for topic in "aggregates", "alerts", "changelog", "lessons":
            stack.create(topic, 1)
        own.wait_ready()
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", own.port))
        stalled.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"200 OK" in stalled.recv(20)
        with own.open("/api/stream") as reply:
            producer = stack.producer()
            for topic in "aggregates", "alerts":
                producer.produce(stack.topic(topic), b"not JSON", b"junk")
            for n in range(4000):
                value = json.dumps(record | {"question_id": f"{n}"}, indent=n % 2 or None)
                producer.produce(stack.topic("aggregates"), value, f"{n}")
            assert producer.flush(60) == 0
            events = events_of(reply)
            heard = [next_named(events, "aggregate")[2]["question_id"] for _ in range(4000)]
        assert heard == [f"{n}" for n in range(4000)]
        assert "skipped 1 records" in own.output()
        assert own.stop() == 0
        assert "Traceback" not in own.output()


def test_it_says_when_it_has_lost_kafka_and_carries_on_afterwards(kafka, live, server, send):
    def state_is(state):
        return lambda: server.get("status")["state"] == state

    with contextlib.ExitStack() as stack:
        kafka.processes[0].send_signal(signal.SIGSTOP)
        try:
            late = stack.enter_context(Server(live))
            late.wait_for_output("waiting for it", "a server that starts meanwhile")
            assert (late.ask("/healthz")[0], late.ask("/readyz")[0]) == (200, 503)
            wait_until(state_is("cut_off"), "serve to notice")
            assert server.question("ferry")
        finally:
            kafka.processes[0].send_signal(signal.SIGCONT)
        assert late.wait_ready().question("ferry")
    wait_until(state_is("live"), "serve to recover")
    send(escape("afterwards", crowd=1))


@pytest.mark.slow
def test_a_retired_question_leaves_and_a_stream_is_told_why(stack):
    stack.worker(retire_after="3s").wait_ready()
    with Server(stack) as own, own.wait_ready().open("/api/stream") as reply:
        stack.send(lines([*escape("q"), {"type": "resolve", "question_id": "q", "outcome": "yes"}]))
        told = next_named(events_of(reply), "retired", "erased")
        assert told[1:] == ("retired", {"question_id": "q"})
        assert own.get("questions")["total"] == own.get("alerts")["total"] == 0


def test_a_wrong_start_is_refused_in_one_line(live, server):
    def complaint(*flags, **variables):
        done = subprocess.run(
            [*HULLWATCH, "serve", *flags], env=live.env | variables, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr
        return done.returncode, done.stderr.splitlines()[-1]

    for (status, line), (expected, cause) in [
        (complaint("--listen", "0.0.0.0:0"), (2, "set HULLWATCH_SERVE_TOKEN")),
        (complaint("--listen", "8066"), (2, "HOST:PORT")),
        (complaint(HULLWATCH_SERVE_TOKEN="short"), (2, "16 or more")),
        (complaint("--listen", f"127.0.0.1:{server.port}"), (1, "already in use")),
    ]:
        assert status == expected
        assert cause in line
