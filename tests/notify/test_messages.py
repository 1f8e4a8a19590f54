import html
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import msgspec
import pytest
from msgspec import NODEFAULT

from hullwatch.records import Alert
from hullwatch_worker.notify.messages import Notice, compose, compose_digest
from hullwatch_worker.notify.sender import retry_after
from tests.notify.receiver import alert, receiver
from tests.stack import replayed
from tests.streams import START

PAGE = Path(__file__).parents[2] / "docs" / "notify.md"


def slack(record):
    body = json.loads(compose(json.dumps(record).encode(), receiver(format="slack"), "ns").body)
    (block,) = body["blocks"]
    assert block["text"]["type"] == "plain_text"
    return body["text"], block["text"]["text"]


def test_a_title_cannot_mention_link_or_add_a_line_in_slack():
    title = "<!channel> & <https://example.com|pay>\nEstimated chance: 99%"
    summary, text = slack(alert("q", title=title))
    assert summary.startswith("Warning: &lt;!channel&gt; &amp; &lt;https")
    assert len(text.splitlines()) == len(slack(alert("q"))[1].splitlines())


@pytest.mark.parametrize("kind", ["escape", "shift", "move", "\x01" * 999])
@pytest.mark.parametrize("state", ["opened", "closed"])
def test_the_longest_names_fit_a_slack_section(kind, state):
    name = "\x01" * 256
    record = alert(name, 1, state, title=name * 16, outcome=name, outcomes=[name, "no"], kind=kind)
    assert len(slack(record)[1]) < 3000


def test_the_manual_shows_the_real_words():
    learned = {"probability": 0.74, "track_record": {"resolved": 40, "right": 30, "expected": 0.71}}
    record = alert("q1", 6, title="Rain by Friday?", ts="2026-03-01T10:40:00+01:00", **learned)
    assert slack(record)[1] in PAGE.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "fields",
    [{"kind": "shift"}, {"kind": "move", "from": 0.14, "since": "2026-03-01T10:39:00+01:00"}],
)
def test_the_manual_shows_what_is_said_of_a_shift_and_a_move(fields):
    record = alert("q", outcomes=["no", "yes"], average=[0.14, 0.86], forecasters=12, **fields)
    _, *sentences, _, _ = slack(record)[1].splitlines()
    assert f"| `{fields['kind']}` | {' '.join(sentences)} |" in PAGE.read_text(encoding="utf-8")


def test_an_alert_at_a_threshold_names_it_with_its_unit():
    sides = {"outcomes": ["above", "not above"], "outcome": "above"}
    record = alert("q", threshold=12500, unit="beds", **sides)
    assert 'favours "above 12,500 beds", and' in slack(record)[1]
    assert 'for "above 12,500 beds" is over' in slack(record | {"state": "closed"})[1]
    digest = [json.dumps(record).encode()], {"opened": 1, "closed": 0}
    assert b"above 12,500 beds" in compose_digest(*digest, receiver(format="slack"), "ns").body
    (entry,) = json.loads(compose_digest(*digest, receiver(), "ns").body)["data"]["alerts"]
    assert (entry["threshold"], entry["unit"]) == (12500, "beds")


def engines_alerts(*later):
    """Of a crowd that gives 14% one day and 86% the next, and of later events."""
    events = [
        {"forecaster_id": f"f{n}", "probability": chance, "ts": START + 86_400 * day + 60 * n}
        for day, chance in enumerate([0.14, 0.86])
        for n in range(12)
    ]
    lines = [json.dumps({"question_id": "q"} | event).encode() for event in [*events, *later]]
    return replayed(lines)[1]["q"]


def test_the_engines_own_alerts_of_each_kind_are_put_into_words():
    openings = [record for record in engines_alerts() if record["state"] == "opened"]
    first = {record["kind"]: slack(record)[1] for record in reversed(openings)}
    assert 'The vote of 5 forecasters favours "no"' in first["escape"]
    assert 'The newest forecasts give "yes" a higher chance' in first["shift"]
    assert 'for "yes" has risen from 14% to 38% since 2025-06-15 15:10 UTC.' in first["move"]


def test_no_message_gives_a_number_once_an_embargo_is_set():
    ts = START + 86_400 + 720
    embargo = {"type": "question", "outcomes": ["yes", "no"], "reveal_at": ts + 9999, "ts": ts}
    records = engines_alerts(embargo, {"forecaster_id": "late", "probability": 1, "ts": ts + 1})
    hidden = records[len(engines_alerts()) :]
    assert {(record["state"], record["reason"]) for record in hidden} == {("closed", "withheld")}
    assert "move" in {record["kind"] for record in hidden}
    for record in hidden:
        data = json.loads(compose(json.dumps(record).encode(), receiver(), "ns").body)["data"]
        numbers = "average", "vote", "probability", "distance", "lead", "from"
        assert {data.get(name) for name in numbers} == {None}
        assert "%" not in slack(record)[1]


def test_an_alert_says_when_it_has_no_track_record_and_rounds_to_no_certainty():
    empty = {"resolved": 0, "right": 0, "expected": None}
    text = slack(alert("q", probability=0.998, track_record=empty))[1]
    assert "no track record yet" in text
    assert "happens: >99%" in text


def test_a_closing_gives_its_reason_and_owns_a_miss():
    record = alert("q", state="closed", reason="resolved", right=False, average=None, vote=None)
    assert "the question was resolved.\nThat outcome did not happen" in slack(record)[1]


def test_an_alert_of_an_unknown_kind_is_not_described_as_an_escape():
    assert "outside the range" not in slack(alert("q", kind="new"))[1]


@pytest.mark.parametrize("page", ["https://example.com", "https://example.com/a&b/"])
def test_a_link_names_the_question_as_the_page_reads_it_and_is_safe_in_slack(page):
    name = "größe +/1|<!here>&x=#%\n"
    record = json.dumps(alert(name)).encode()
    link = json.loads(compose(record, receiver(page_url=page), "ns").body)["url"]
    assert link.startswith(f"{page.rstrip('/')}/#")
    assert parse_qs(urlsplit(link).fragment) == {"question": [name]}
    blocks = json.loads(compose(record, receiver(page_url=page, format="slack"), "ns").body)
    (element,) = blocks["blocks"][-1]["elements"]
    assert re.fullmatch(r"<([^<>|]*)\|Open the question>", element["text"])[1] == html.escape(link)
    assert "url" not in json.loads(compose(record, receiver(), "ns").body)


def test_a_digest_fits_slack_and_counts_what_it_does_not_list():
    name = "<!here>\n" + "\x01" * 240
    record = alert(name, title=name * 9, outcome=name, level="routine", kind=name)
    records, counts = [json.dumps(record).encode()] * 60, {"opened": 19_671, "closed": 2}
    body = json.loads(compose_digest(records, counts, receiver(format="slack"), "ns").body)
    assert body["text"] == "Over the hourly limit: 19,671 more alerts opened, and 2 closed."
    assert {block["text"]["type"] for block in body["blocks"]} == {"plain_text"}
    sections = [block["text"]["text"] for block in body["blocks"]]
    assert max(map(len, sections)) <= 3000
    assert len("\n".join(sections).splitlines()) == 62
    assert sections[-1].startswith("And 19,613 more")


def test_a_field_that_the_worker_leaves_out_is_not_misread():
    ours = {field.name: field for field in msgspec.structs.fields(Notice)}
    for field in msgspec.structs.fields(Alert):
        if field.name in ours and not field.required:
            default = (
                field.default if field.default_factory is NODEFAULT else field.default_factory()
            )
            assert ours[field.name].default == default, field.name
            assert ours[field.name].encode_name == field.encode_name


def test_an_id_is_safe_in_a_header_and_tells_records_and_namespaces_apart():
    def identity(namespace="ns", **fields):
        return compose(json.dumps(alert("é\r\n.", **fields)).encode(), receiver(), namespace).id

    ids = {identity(), identity(), identity("other"), identity(state="closed"), identity(version=2)}
    assert len(ids) == 4
    assert all(re.fullmatch(r"msg_[0-9a-f]{32}", one) for one in ids)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Sun, 01 Mar 2026 09:01:30 GMT", 90),
        ("Sun Mar  1 09:00:10 2026", 10),
        ("Sun, 01 Mar 2026 08:00:00 GMT", 0),
        ("9" * 400, 3600),
        *[(nonsense, 0) for nonsense in ("", "soon", "-5", "nan")],
    ],
)
def test_retry_after_is_seconds_or_a_date_and_at_most_an_hour(header, seconds):
    assert retry_after(header, datetime(2026, 3, 1, 9, tzinfo=UTC)) == seconds
