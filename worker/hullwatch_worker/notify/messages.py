"""An alert or a digest as the body of a request: JSON for a program, or sentences for Slack."""

import hashlib
import html
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from hullwatch.records import TrackRecord
from hullwatch_worker.common.terminal import counted, shortened
from hullwatch_worker.common.wording import ending, percent, side_of
from hullwatch_worker.notify.receivers import Receiver

LONGEST_NAME = 200  # characters; escaped, all the names still fit Slack's 3,000 for a section
MOST_LISTED_IN_SLACK = 60
LINES_A_SECTION, LONGEST_TITLE_LISTED, LONGEST_OUTCOME_LISTED = 15, 90, 45  # which fit it too
LONGEST_KIND_LISTED = 15
ESCAPE, SHIFT, MOVE = "escape", "shift", "move"
DIGEST_FIELDS = (
    *("alert_id", "kind", "state", "question_id", "ts"),
    *("title", "outcome", "level", "reason"),
)


class Notice(msgspec.Struct):
    """What is read of an alert. It is lenient, as the worker may be older or newer than we are."""

    alert_id: str
    state: str
    question_id: str
    ts: datetime
    outcomes: list[str]
    outcome: str
    forecasters: int
    kind: str = ESCAPE
    title: str | None = None
    average: list[float] | None = None
    vote: list[float] | None = None
    reason: str | None = None
    right: bool | None = None
    level: str | None = None
    probability: float | None = None
    track_record: TrackRecord | None = None
    start: float | None = msgspec.field(default=None, name="from")
    since: datetime | None = None
    tags: tuple[str, ...] = ()
    threshold: float | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        pools = [pool for pool in (self.average, self.vote) if pool]
        zoneless = any(time and time.tzinfo is None for time in (self.ts, self.since))
        if zoneless or any(len(pool) != len(self.outcomes) for pool in pools):
            raise ValueError("not an alert that a worker wrote")

    def share(self, pool: list[float] | None) -> str | None:
        """What a pool gives the alert's outcome, as a percentage."""
        if not pool or self.outcome not in self.outcomes:
            return None
        return percent(pool[self.outcomes.index(self.outcome)])


class Message(NamedTuple):
    id: str
    body: bytes


read_notice = msgspec.json.Decoder(Notice).decode


def compose(record: bytes, receiver: Receiver, namespace: str, *, test: bool = False) -> Message:
    notice = read_notice(record)
    link = receiver.page_url if test else _link(notice, receiver)
    if receiver.format == "slack":
        lines = _opening(notice) if notice.state == "opened" else _closing(notice)
        lines.append(f"Alert {_shortened(notice.alert_id)}, {_minute(notice.ts)}")
        body = _for_slack([lines], link, "Open the question")
    else:
        type_ = "test" if test else f"alert.{notice.state}"
        body = {"type": type_, "timestamp": notice.ts, "data": msgspec.Raw(record), **_url(link)}
    return _message([namespace, notice.alert_id, notice.state], body)


def compose_digest(
    records: Sequence[bytes], counts: Mapping[str, int], receiver: Receiver, namespace: str
) -> Message:
    """`counts` are by state, and in Slack may be of more alerts than `records` lists."""
    notices = [read_notice(record) for record in records]
    if receiver.format == "slack":
        body = _for_slack(_digest_sections(notices, counts), receiver.page_url, "Open the page")
    else:
        alerts = [_digest_entry(notice, receiver) for notice in notices]
        latest = max(notice.ts for notice in notices)
        body = {"type": "digest", "timestamp": latest, "data": {**counts, "alerts": alerts}}
    return _message([namespace, counts, [(one.alert_id, one.state) for one in notices]], body)


def _message(identity: object, body: dict[str, object]) -> Message:
    """The id is the same on every attempt, and a hash, since users' text cannot go in a header."""
    digits = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()
    return Message(f"msg_{digits[:32]}", msgspec.json.encode(body))


def _link(notice: Notice, receiver: Receiver) -> str | None:
    page = receiver.page_url
    return page and f"{page}#question={quote(notice.question_id, safe='')}"


def _url(link: str | None) -> dict[str, str]:
    return {"url": link} if link else {}


def trial(receiver: Receiver, namespace: str) -> Message:
    """A made-up alert, with a type of its own so that nothing acts on it."""
    now = datetime.now(UTC)
    alert = {
        "alert_id": f"test:{now:%Y%m%d%H%M%S%f}",
        "state": "opened",
        "question_id": "test",
        "ts": now,
        "title": "This is a test of hullwatch notify, not a real question",
        "outcomes": ["yes", "no"],
        "outcome": "yes",
        "forecasters": 5,
        "average": [0.7, 0.3],
        "vote": [1.0, 0.0],
    }
    return compose(msgspec.json.encode(alert), receiver, namespace, test=True)


def _for_slack(sections: list[list[str]], link: str | None, label: str) -> dict[str, object]:
    """Users' text is in plain blocks. `text` is for notifications, where <...> would mention."""
    blocks: list[object] = [
        {"type": "section", "text": {"type": "plain_text", "text": "\n".join(one), "emoji": False}}
        for one in sections
    ]
    if link:
        markup = f"<{html.escape(link, quote=False)}|{label}>"
        element = {"type": "mrkdwn", "text": markup, "verbatim": True}
        blocks.append({"type": "context", "elements": [element]})
    return {
        "text": html.escape(sections[0][0], quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": blocks,
    }


def _digest_entry(notice: Notice, receiver: Receiver) -> dict[str, object]:
    entry = {name: getattr(notice, name) for name in DIGEST_FIELDS}
    if notice.threshold is not None:
        entry |= {"threshold": notice.threshold, "unit": notice.unit}
    return entry | _url(_link(notice, receiver))


def _digest_sections(notices: Sequence[Notice], counts: Mapping[str, int]) -> list[list[str]]:
    opened = counted(counts["opened"], "more alert")
    heading = f"Over the hourly limit: {opened} opened, and {counts['closed']:,} closed."
    lines = [
        f"{_label(one)}: {shortened(one.title or one.question_id, LONGEST_TITLE_LISTED)} "
        f"({shortened(one.kind, LONGEST_KIND_LISTED)}, {_outcome(one, LONGEST_OUTCOME_LISTED)})"
        for one in notices
    ]
    if unlisted := sum(counts.values()) - len(notices):
        lines.append(f"And {unlisted:,} more, which `hullwatch tail alerts --all` lists.")
    starts = range(0, len(lines), LINES_A_SECTION)
    return [[heading], *(lines[start : start + LINES_A_SECTION] for start in starts)]


def _label(notice: Notice) -> str:
    if notice.state != "opened":
        return "Closed"
    return "Routine alert" if notice.level == "routine" else "Warning"


def _opening(notice: Notice) -> list[str]:
    heading = f"{_label(notice)}: {_subject(notice)}"
    if not (describe := DESCRIPTIONS.get(notice.kind)):  # from a newer worker
        kind = _shortened(notice.kind)
        return [heading, f"An alert of the kind {kind} opened for {_outcome(notice)}."]
    lines = [heading, *describe(notice)]
    if notice.probability is not None:
        lines.append(f"Estimated chance that it happens: {percent(notice.probability)}.")
    return [*lines, _track_record(notice.track_record)]


def _escape(notice: Notice) -> Iterator[str]:
    yield (
        f"The vote of {_crowd(notice)} favours {_outcome(notice)}, and lies outside the range of "
        "their own forecasts."
    )
    if (vote := notice.share(notice.vote)) and (average := notice.share(notice.average)):
        yield f"It has {vote} of the vote, which is not a chance. The average is {average}."


def _shift(notice: Notice) -> Iterator[str]:
    yield f"The newest forecasts give {_outcome(notice)} a higher chance than the older ones do."
    if average := notice.share(notice.average):
        yield f"The average of {_crowd(notice)} is {average}, and may be lagging."


def _move(notice: Notice) -> Iterator[str]:
    start = "" if notice.start is None else f" from {percent(notice.start)}"
    end = f" to {average}" if (average := notice.share(notice.average)) else ""
    since = f" since {_minute(notice.since)}" if notice.since else ""
    yield f"The average of {_crowd(notice)} for {_outcome(notice)} has risen{start}{end}{since}."


DESCRIPTIONS = {ESCAPE: _escape, SHIFT: _shift, MOVE: _move}


def _track_record(record: TrackRecord | None) -> str:
    if not (record and record.resolved) or record.expected is None:
        return "There is no track record yet, so this may say no more than the average does."
    questions, share = counted(record.resolved, "resolved question"), record.right / record.resolved
    return (
        f"Track record: right on {record.right:,} of {questions} ({percent(share)}), "
        f"where the average alone had said {percent(record.expected)}."
    )


def _closing(notice: Notice) -> list[str]:
    why = ending(notice.reason, notice.kind)
    lines = [
        f"{_label(notice)}: {_subject(notice)}",
        f"The {_shortened(notice.kind)} alert for {_outcome(notice)} is over: {why}.",
    ]
    if notice.right is not None:
        lines.append(f"That outcome {'happened' if notice.right else 'did not happen'}.")
    return lines


def _outcome(notice: Notice, longest: int = LONGEST_NAME) -> str:
    """On a numeric question, a side of the threshold: "above 500 beds"."""
    words = notice.outcome
    if notice.threshold is not None:
        words = side_of(words, notice.threshold, notice.unit)
    return f'"{shortened(words, longest)}"'


def _crowd(notice: Notice) -> str:
    return counted(notice.forecasters, "forecaster")


def _minute(time: datetime) -> str:
    return f"{time.astimezone(UTC):%F %R} UTC"


def _subject(notice: Notice) -> str:
    return _shortened(notice.title or notice.question_id)


def _shortened(text: str) -> str:
    """One line, so that a title cannot pass for a sentence of ours."""
    return shortened(text, LONGEST_NAME)
