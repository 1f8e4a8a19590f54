"""What comes in: the events, their limits, and the reasons for refusing one."""

from collections.abc import Sized
from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self, get_args

import msgspec
from msgspec import UNSET, Meta, UnsetType

from hullwatch.records import Kind, Scale

MAX_EVENT_BYTES = 128 * 1024
MAX_NESTING = 128
MAX_NAME = 256  # characters in an id, a group, an outcome, a tag or a unit
MAX_TITLE = 4096
MAX_OUTCOMES = 256
MAX_THRESHOLDS = 32
MAX_TAGS = 32
MAX_WEIGHT = 1e6
MAX_VALUE = 1e100  # in size, on a numeric question
MAX_CROWD = 2_000_000  # forecasters on one question, withdrawn ones included
NUMERIC_WIDTH = 12  # outcomes that take as much room as a numeric question's pools
SUM_SLACK = 0.05  # how far from 1 a forecast's sum may be
TOLERANCE = 1e-9  # a difference under this is none
AFFIRMATIVE, NEGATIVE = {"yes", "true", "1"}, {"no", "false", "0"}  # outcomes, in any letter case
# The time of a `resolve` that has no `ts`, and must not be given one. Only logs have it.
RECEIVED_FIELD = "received_at"

Name = str | int  # an integer is read as its digits
Time = datetime | float  # RFC 3339, Unix seconds, or milliseconds above 10¹¹
Value = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]
Type = Literal[
    "forecast", "question", "withdraw", "resolve", "reopen", "erase", "tick", "forecaster"
]
CATEGORICAL_ESTIMATES = "probabilities", "probability", "choice", "ranking"
NUMERIC_ESTIMATES = "quantiles", "cdf", "bins", "samples", "value"
ESTIMATES = CATEGORICAL_ESTIMATES + NUMERIC_ESTIMATES

Reason = Literal[
    "malformed",
    "too_large",
    "unknown_type",
    "invalid_field",
    "invalid_estimate",
    "unknown_question",
    "unknown_outcome",
    "outcomes_conflict",
    "future",
    "too_late",
    "crowd_full",
    "retired",
    "too_old",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class RefusalError(Exception):
    """An event cannot be used. `detail` is a sentence that names the field and the cause."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail

    def __reduce__(self) -> tuple[type[Self], tuple[Reason, str]]:
        return type(self), (self.reason, self.detail)


class Cdf(msgspec.Struct, gc=False):
    """The probability `p` that the value is at most `x`, at each of some points."""

    x: list[float]
    p: list[float]


class Bins(msgspec.Struct, gc=False):
    """The probability `p` between each edge and the next. An outer edge may be null."""

    edges: list[float | None]
    p: list[float]


class Quantity(msgspec.Struct, gc=False):
    """What a numeric question asks for. A field left out is kept; null clears it."""

    min: Value | UnsetType | None = UNSET
    max: Value | UnsetType | None = UNSET
    scale: Scale | UnsetType | None = UNSET
    unit: Annotated[str, Meta(max_length=MAX_NAME)] | UnsetType | None = UNSET


class Forecast(msgspec.Struct, gc=False, omit_defaults=True):
    """Replaces a forecaster's standing forecast. It needs both ids and exactly one estimate.

    Nothing is required here, so that decoding any event as a forecast first rarely raises.
    """

    type: Type | None = "forecast"
    question_id: Name = ""
    forecaster_id: Name = ""
    probabilities: tuple[float, ...] | dict[str, float] | None = None
    ts: Time | None = None
    probability: float | None = None
    choice: Name | None = None
    ranking: list[Name] | None = None
    weight: Annotated[float, Meta(gt=0, le=MAX_WEIGHT)] | None = None
    group: Name | None = None
    expires_at: Time | None = None
    event_id: Name | None = None
    quantiles: dict[str, float] | None = None
    cdf: Cdf | None = None
    bins: Bins | None = None
    samples: list[float] | None = None
    value: float | None = None


class Question(msgspec.Struct, gc=False):
    """Declares a question, or updates it. A field left out is kept; null clears it."""

    type: ClassVar = "question"
    forecaster_id: ClassVar = ""

    question_id: Name
    outcomes: Annotated[tuple[Name, ...], Meta(min_length=2, max_length=MAX_OUTCOMES)] | None = None
    title: Annotated[str, Meta(max_length=MAX_TITLE)] | UnsetType | None = UNSET
    ordered: bool | UnsetType | None = UNSET
    closes_at: Time | UnsetType | None = UNSET
    reveal_at: Time | UnsetType | None = UNSET
    kind: Kind | UnsetType | None = UNSET
    tags: Annotated[tuple[Name, ...], Meta(max_length=MAX_TAGS)] | UnsetType | None = UNSET
    numeric: Quantity | None = None
    thresholds: Annotated[tuple[Value, ...], Meta(max_length=MAX_THRESHOLDS)] | UnsetType | None = (
        UNSET
    )
    renames: Annotated[dict[str, Name], Meta(max_length=MAX_OUTCOMES)] | None = None
    removes: Annotated[dict[str, Name], Meta(max_length=MAX_OUTCOMES)] | None = None
    ts: Time | None = None
    event_id: Name | None = None


class Withdraw(msgspec.Struct, gc=False):
    """Removes a forecaster's standing forecast."""

    type: ClassVar = "withdraw"

    question_id: Name
    forecaster_id: Name
    ts: Time | None = None
    event_id: Name | None = None


class Resolve(msgspec.Struct, gc=False):
    """Says what happened, or with a null, annuls. `ts` is when that became known."""

    type: ClassVar = "resolve"
    forecaster_id: ClassVar = ""

    question_id: Name
    outcome: Name | bool | UnsetType | None = UNSET
    value: Value | UnsetType | None = UNSET
    ts: Time | None = None
    event_id: Name | None = None


class Reopen(msgspec.Struct, gc=False):
    """Takes a resolution back."""

    type: ClassVar = "reopen"
    forecaster_id: ClassVar = ""

    question_id: Name
    ts: Time | None = None
    event_id: Name | None = None


class Erase(msgspec.Struct, gc=False):
    """Removes a forecaster everywhere, a question, or a forecaster on one question."""

    type: ClassVar = "erase"

    question_id: Name | None = None
    forecaster_id: Name | None = None
    ts: Time | None = None
    event_id: Name | None = None


class Tick(msgspec.Struct, gc=False):
    """Says that time has reached `ts`, for one question or for all. Deadlines up to it pass."""

    type: ClassVar = "tick"
    forecaster_id: ClassVar = ""

    question_id: Name | None = None
    ts: Time | None = None
    event_id: Name | None = None


class Forecaster(msgspec.Struct, gc=False):
    """Sets a forecaster's factor on every question, in place of the settings'. Null undoes that."""

    type: ClassVar = "forecaster"

    forecaster_id: Name
    factor: Annotated[float, Meta(ge=0, le=1)] | None
    question_id: Name | None = None  # only to be refused, lest a ban be wider than was meant
    ts: Time | None = None
    event_id: Name | None = None


class Unusable(msgspec.Struct, gc=False):
    """Stands in a batch for a record that was refused on sight, whatever the state."""

    question_id: ClassVar = ""
    forecaster_id: ClassVar = ""
    ts: ClassVar = None
    event_id: ClassVar = None

    type: str  # the type it claimed, or "unknown"
    reason: Reason
    detail: str


Event = Forecast | Question | Withdraw | Resolve | Reopen | Erase | Tick | Forecaster | Unusable
TYPES: dict[str, type[Event]] = {
    "forecast": Forecast,
    "question": Question,
    "withdraw": Withdraw,
    "resolve": Resolve,
    "reopen": Reopen,
    "erase": Erase,
    "tick": Tick,
    "forecaster": Forecaster,
}


def width_of(outcomes: Sized | None, thresholds: Sized | UnsetType | None) -> int:
    """How many outcomes would make a question's records as long as they can be."""
    return len(outcomes) if outcomes else max(NUMERIC_WIDTH, 8 * len(thresholds or ()))


def quoted(text: object) -> str:
    """Users' text, shortened and escaped, for a refusal's detail."""
    shown = repr(text)
    return shown if len(shown) <= 80 else f"{shown[:79]}…"
