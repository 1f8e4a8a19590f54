"""What goes out: aggregates, alerts and a question's history. A field at its default is omitted."""

from datetime import date, datetime
from typing import Literal, get_args

import msgspec

Status = Literal["open", "resolved", "annulled"]
Kind = Literal["by_date", "on_date"]
Scale = Literal["linear", "log"]
Result = Literal["accepted", "stale", "refused"]
CloseReason = Literal[
    "erased",
    "resolved",
    "annulled",
    "crowd",
    "returned",
    "switched",
    "withheld",
    "retired",
    "settled",
    "disabled",
    "removed",
]
AlertKind = Literal["escape", "shift", "move"]  # stored by position: a new one goes last
ALERT_KINDS: tuple[AlertKind, ...] = get_args(AlertKind)
Level = Literal["warning", "routine"]
Health = Literal["fine", "degraded", "silent"]
Verdict = Literal["interpreted", "generated", "undecided"]


class Hull(msgspec.Struct, gc=False):
    """Where the vote lies against the standing forecasts, and each outcome's range among them."""

    outside: bool
    distance: float
    low: list[float]
    high: list[float]


class Score(msgspec.Struct, gc=False, omit_defaults=True):
    brier: float
    accuracy: float
    rps: float | None = None  # the ranked probability score, on ordered questions


class PoolScores(msgspec.Struct, gc=False):
    """How one way of pooling did: at the end, and averaged over the question's days."""

    final: Score
    daily: Score


class Scores(msgspec.Struct, gc=False):
    days: int
    average: PoolScores
    vote: PoolScores
    borda: PoolScores
    consensus: PoolScores


class Threshold(msgspec.Struct, gc=False):
    """The yes-or-no question "is the value above `at`?". Each number is that of yes."""

    at: float
    average: float | None
    vote: float | None
    consensus: float | None
    low: float | None
    high: float | None
    distance: float | None
    alert_id: str | None


class NumericScore(msgspec.Struct, gc=False):
    """How one pool of a numeric question did. On a log scale, its losses are of logarithms."""

    wis: float  # the weighted interval score
    scaled_wis: float | None  # with no unit, so comparable; null if all forecasts were one point
    error: float  # how far its median was from the value
    covered: dict[str, bool]  # whether its "50" and its "90" per cent interval held the value
    daily_wis: float  # the means over the question's days
    daily_scaled_wis: float | None


class NumericScores(msgspec.Struct, gc=False):
    days: int
    average: NumericScore
    median: NumericScore
    consensus: NumericScore


class Quantiles(msgspec.Struct, gc=False):
    """A numeric question's pools, and the range of its forecasts, with a value for each level."""

    average: list[float] | None  # the mixture
    median: list[float] | None
    consensus: list[float] | None
    low: list[float] | None
    high: list[float] | None


class Numeric(Quantiles, gc=False, omit_defaults=True):
    """A numeric question's own part of its aggregate."""

    min: float | None
    max: float | None
    scale: Scale
    unit: str | None
    levels: list[float]
    thresholds: list[Threshold]
    value: float | None = None  # once resolved
    scores: NumericScores | None = None


class Group(msgspec.Struct, gc=False, omit_defaults=True):
    """One group's part of a crowd. Its pools are null if it is empty or withheld.

    On a numeric question they have a value for each level, and there is a median but no vote.
    """

    forecasters: int
    average: list[float] | None
    consensus: list[float] | None
    vote: list[float] | None = None
    borda: list[float] | None = None
    median: list[float] | None = None
    pools: dict[str, list[float] | None] = {}
    withheld: bool = False


class Aggregate(msgspec.Struct, gc=False, omit_defaults=True, kw_only=True):
    """One question as it stands. Its numbers are null with no crowd, or a withheld one."""

    question_id: str
    version: int
    ts: datetime
    status: Status
    title: str | None
    outcomes: tuple[str, ...]
    forecasters: int
    average: list[float] | None
    vote: list[float] | None
    borda: list[float] | None
    consensus: list[float] | None  # learned, as of the question's last forecast
    spread: list[float] | None = []  # empty in an aggregate that 0.1.0 published
    entropy_gap: float | None
    disagree: bool
    hull: Hull | None
    alert_id: str | None
    settings: str  # the fingerprint of the rules that shaped it
    ordered: bool = False
    kind: Kind | None = None
    closes_at: datetime | None = None
    closed: bool = False  # `closes_at` has passed, and it is not yet resolved
    reveal_at: datetime | None = None
    embargoed: bool = False  # `reveal_at` has not passed, so it is withheld
    resolved_at: datetime | None = None
    outcome: str | None = None
    scores: Scores | None = None
    withheld: bool = False
    tags: tuple[str, ...] = ()
    numeric: Numeric | None = None  # and then it has no outcomes, and the numbers above are null
    pools: dict[str, list[float] | None] = {}  # those that the rule `pools` names
    by_group: dict[str, Group] = {}  # those that the rule `publish_groups` names
    day: date | None = None  # only in a daily replay: the UTC day that ended like this


class TrackRecord(msgspec.Struct, gc=False):
    """How earlier alerts of one kind turned out. A question counts once, by its first alert."""

    resolved: int
    right: int
    expected: float | None  # the mean probability that the average had given their outcomes


class Alert(msgspec.Struct, gc=False, omit_defaults=True, kw_only=True):
    """The start or the end of one escape, shift or move."""

    alert_id: str
    # 0.1.0 published none. With a factory for its default, it is never omitted.
    kind: AlertKind = msgspec.field(default_factory=lambda: "escape")
    state: Literal["opened", "closed"]
    question_id: str
    version: int
    ts: datetime
    title: str | None
    outcomes: tuple[str, ...]
    outcome: str
    forecasters: int
    distance: float | None
    lead: float | None
    average: list[float] | None
    vote: list[float] | None
    probability: float | None  # that `outcome` happens, by the consensus
    level: Level  # a closed record repeats its opening's
    track_record: TrackRecord
    start: float | None = msgspec.field(default=None, name="from")  # of a move: the average then
    since: datetime | None = None
    reason: CloseReason | None = None
    right: bool | None = None  # whether `outcome` happened, when a resolution closed the alert
    tags: tuple[str, ...] = ()
    threshold: float | None = None  # on a numeric question; its outcomes are then THRESHOLD_SIDES
    unit: str | None = None


THRESHOLD_SIDES = "above", "not above"


class Receipt(msgspec.Struct, gc=False, omit_defaults=True):
    """What became of an event that had an `event_id`."""

    event_id: str
    question_id: str | None
    result: Result
    version: int | None  # the question's, after the event
    reason: str | None = None  # of a refusal
    detail: str | None = None


class Day(msgspec.Struct, gc=False, omit_defaults=True):
    """A question's numbers at the end of one UTC day."""

    day: date
    version: int
    forecasters: int
    average: list[float] | None
    vote: list[float] | None
    borda: list[float] | None
    consensus: list[float] | None
    entropy_gap: float | None
    disagree: bool
    hull: Hull | None
    numeric: Quantiles | None = None


class Regime(msgspec.Struct, gc=False):
    """Whether the crowd is interpreted or generated. A figure is null with nothing to measure."""

    verdict: Verdict
    questions: int
    exponent: float | None  # the power that would best sharpen the average; over 1.5 is interpreted
    low: float | None  # its 90% interval
    high: float | None
    vote_gain: float | None  # the paper's first signature: the average's Brier less the vote's
    gap_when_wrong: float | None  # its second: the mean entropy gap where the vote was wrong
    gap_when_right: float | None


class Ranking(msgspec.Struct, gc=False):
    """One row of the leaderboard."""

    forecaster_id: str
    questions: int
    score: float  # `difference`, shrunk for a short record and for days missed: higher is better
    low: float  # its 95% interval
    high: float
    health: Health = "fine"
    form: float | None = None  # of recent questions that the others got right, the share they did
    usual_form: float | None = None
    holds_hull: bool = False  # whether they alone keep many votes inside the hull
    rank: int = 0  # from 1; those with equal scores share one
    difference: float = 0.0  # the crowd's score less theirs, on the days that they stood
    coverage: float = 0.0  # the mean share of a question's days that they stood
    brier: float | None = None  # these two are means over their questions with outcomes
    log_score: float | None = None
    scaled_wis: float | None = None  # and this over their numeric ones


class StandingForecast(msgspec.Struct, gc=False, omit_defaults=True):
    """One forecaster's latest word on a question. Never published."""

    forecaster_id: str
    probabilities: dict[str, float]
    weight: float
    ts: datetime
    quantiles: list[float] | None = None  # on a numeric question, at each level
