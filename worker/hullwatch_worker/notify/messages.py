"""An alert as the body of a request: the record itself, or a few sentences for Slack."""

import hashlib
import html
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from hullwatch.records import TrackRecord
from hullwatch_worker.common.settings import Format
from hullwatch_worker.common.terminal import counted, shortened

LONGEST_NAME = 200  # characters; escaped, all the names still fit Slack's 3,000 for a section
ENDINGS = {
    "erased": "the question was erased",
    "resolved": "the question was resolved",
    "annulled": "the question was annulled",
    "crowd": "too few forecasters remain",
    "returned": "the vote is back within the range of the forecasts",
    "switched": "the vote no longer favours that outcome",
}


class Notice(msgspec.Struct):
    """What is read of an alert. It is lenient, as the worker may be older or newer than we are."""

    alert_id: str
    state: str
    question_id: str
    ts: datetime
    outcomes: list[str]
    outcome: str
    forecasters: int
    title: str | None = None
    average: list[float] | None = None
    vote: list[float] | None = None
    reason: str | None = None
    right: bool | None = None
    level: str | None = None
    probability: float | None = None
    track_record: TrackRecord | None = None

    def __post_init__(self) -> None:
        pools = [pool for pool in (self.average, self.vote) if pool]
        if self.ts.tzinfo is None or any(len(pool) != len(self.outcomes) for pool in pools):
            raise ValueError("not an alert that a worker wrote")


class Message(NamedTuple):
    id: str
    body: bytes


read_notice = msgspec.json.Decoder(Notice).decode


def compose(record: bytes, style: Format, namespace: str, kind: str | None = None) -> Message:
    """The id is the same on every attempt, and a hash, since users' text cannot go in a header."""
    notice = read_notice(record)
    identity = msgspec.json.encode([namespace, notice.alert_id, notice.state])
    if style == "slack":
        body = _for_slack(notice)
    else:
        kind = kind or f"alert.{notice.state}"
        body = {"type": kind, "timestamp": notice.ts, "data": msgspec.Raw(record)}
    return Message(f"msg_{hashlib.sha256(identity).hexdigest()[:32]}", msgspec.json.encode(body))


def trial(style: Format, namespace: str) -> Message:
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
    return compose(msgspec.json.encode(alert), style, namespace, "test")


def _for_slack(notice: Notice) -> dict[str, object]:
    """The block is plain text. `text` is for notifications, where <...> would mention or link."""
    lines = _opening(notice) if notice.state == "opened" else _closing(notice)
    lines.append(f"Alert {_shortened(notice.alert_id)}, {notice.ts.astimezone(UTC):%F %R} UTC")
    plain = {"type": "plain_text", "text": "\n".join(lines), "emoji": False}
    return {
        "text": html.escape(lines[0], quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [{"type": "section", "text": plain}],
    }


def _opening(notice: Notice) -> list[str]:
    outcome = f'"{_shortened(notice.outcome)}"'
    lines = [
        f"{'Routine alert' if notice.level == 'routine' else 'Warning'}: {_subject(notice)}",
        f"The vote of {counted(notice.forecasters, 'forecaster')} favours {outcome}, and lies "
        "outside the range of their own forecasts.",
    ]
    if notice.vote and notice.average and notice.outcome in notice.outcomes:
        at = notice.outcomes.index(notice.outcome)
        vote, average = _percent(notice.vote[at]), _percent(notice.average[at])
        lines.append(f"It has {vote} of the vote, which is not a chance. The average is {average}.")
    if notice.probability is not None:
        lines.append(f"Estimated chance that it happens: {_percent(notice.probability)}.")
    return [*lines, _track_record(notice.track_record)]


def _track_record(record: TrackRecord | None) -> str:
    if not (record and record.resolved) or record.expected is None:
        return "There is no track record yet, so this may say no more than the average does."
    questions, share = counted(record.resolved, "resolved question"), record.right / record.resolved
    return (
        f"Track record: right on {record.right:,} of {questions} ({_percent(share)}), "
        f"where the average alone had said {_percent(record.expected)}."
    )


def _closing(notice: Notice) -> list[str]:
    ending = ENDINGS.get(notice.reason or "", "it no longer holds")
    lines = [
        f"Closed: {_subject(notice)}",
        f'The alert for "{_shortened(notice.outcome)}" is over: {ending}.',
    ]
    if notice.right is not None:
        lines.append(f"That outcome {'happened' if notice.right else 'did not happen'}.")
    return lines


def _subject(notice: Notice) -> str:
    return _shortened(notice.title or notice.question_id)


def _shortened(text: str) -> str:
    """One line, so that a title cannot pass for a sentence of ours."""
    return shortened(text, LONGEST_NAME)


def _percent(share: float) -> str:
    """Never rounded to a certainty."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
