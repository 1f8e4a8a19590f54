"""What the API is asked, and what it answers. The OpenAPI document is made from these."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from hullwatch.records import (
    Aggregate,
    Alert,
    AlertKind,
    Day,
    Health,
    Hull,
    Level,
    Quantiles,
    Ranking,
    Regime,
    TrackRecord,
)

State = Literal["waiting", "loading", "live", "stalled", "behind", "cut_off"]
Sort = Literal["updated", "forecasters", "distance", "closes", "escape", "deadline"]
Listing = Literal["open", "closed", "resolved", "annulled"]
Offset = Annotated[int, Meta(ge=0, le=2**31, description="How many to skip.")]
Limit = Annotated[int, Meta(ge=1, le=200, description="The most to return.")]
Tag = Annotated[str, Meta(description="Only of questions with this tag.")]


def as_published(record: bytes) -> Any:
    """Stands in a reply for the struct that it encodes, and goes out byte for byte."""
    return msgspec.Raw(record)


class Query(Struct, forbid_unknown_fields=True):
    pass


class QuestionFilter(Query):
    search: Annotated[
        str,
        Meta(
            max_length=1000,
            description="Text in the id, title or tags, whatever its case and accents. "
            "Up to three words match in any order; more match as a phrase.",
        ),
    ] = ""
    status: (
        Annotated[Listing, Meta(description="One that has closed is no longer open here.")] | None
    ) = None
    alert: Annotated[bool, Meta(description="Whether it has an open alert.")] | None = None
    outside: Annotated[bool, Meta(description="Whether its vote is outside the hull.")] | None = (
        None
    )
    numeric: Annotated[bool, Meta(description="Whether it asks for a number.")] | None = None
    tag: Tag | None = None
    sort: Annotated[
        Sort,
        Meta(
            description="Newest, largest or farthest first; for closes, earliest first. "
            "escape is distance, and deadline is closes, with the questions that matter now first."
        ),
    ] = "updated"
    reverse: bool = False


class QuestionsQuery(QuestionFilter):
    offset: Offset = 0
    limit: Limit = 50


class IdQuery(Query):
    id: Annotated[str, Meta(description="The id, if the path ends at the slash.")] = ""


class HistoryQuery(IdQuery):
    before: Annotated[date, Meta(description="Only days before this one.")] | None = None


class AlertsQuery(Query):
    state: Literal["open", "closed"] | None = None
    level: Level | None = None
    kind: AlertKind | None = None
    question_id: str | None = None
    tag: Tag | None = None
    sort: Annotated[
        Literal["opened", "worth"],
        Meta(description="Newest first; for worth, within each kind, the best on record first."),
    ] = "opened"
    offset: Offset = 0
    limit: Limit = 50


class PageQuery(Query):
    offset: Offset = 0
    limit: Limit = 50


class LeaderboardQuery(PageQuery):
    tag: Tag | None = None


class ForecasterQuery(IdQuery):
    tag: Tag | None = None


class StreamQuery(Query):
    only: Literal["aggregates", "alerts", "status"] | None = None
    tag: Tag | None = None


class QuestionPage(Struct):
    total: int
    questions: list[Aggregate]
    alerts: Annotated[list[Alert], Meta(description="Those that are open on these questions.")]


class TagCount(Struct):
    tag: str
    questions: int


class TagPage(Struct):
    total: int
    tags: list[TagCount]


class Moment(Struct, gc=False, omit_defaults=True):
    """A question's numbers in one published aggregate."""

    ts: datetime
    version: int
    forecasters: int
    average: list[float] | None
    vote: list[float] | None
    hull: Hull | None
    consensus: list[float] | None
    numeric: Quantiles | None = None


class History(Struct):
    """Both lists are oldest first. The last moment is the present."""

    question_id: str
    outcomes: tuple[str, ...]
    levels: Annotated[list[float], Meta(description="Of a numeric question's values.")]
    days: list[Day]
    earlier: Annotated[date, Meta(description="Pass it as `before` for older days.")] | None
    moments: list[Moment]


class Episode(Struct):
    """An alert's records, and its question as it is now."""

    opened: Alert
    closed: Alert | None
    question: Aggregate


class AlertPage(Struct):
    total: int
    alerts: list[Episode]


class Leaderboard(Struct):
    total: int
    forecasters: list[Ranking]


class KindRecord(Struct):
    kind: AlertKind
    numeric: Annotated[bool, Meta(description="Whether these are at thresholds.")]
    track_record: TrackRecord
    share: (
        Annotated[
            float, Meta(description="Of questions with a large enough crowd, those with one.")
        ]
        | None
    )


class Learned(Struct):
    """What the resolved questions have shown."""

    track_record: Annotated[TrackRecord, Meta(description="That of escapes.")]
    regime: Regime
    kinds: Annotated[list[KindRecord], Meta(description="Of alert, the best on record first.")]
    numeric_kinds: Annotated[list[KindRecord], Meta(description="The same, at thresholds.")]
    health: Annotated[dict[Health, int], Meta(description="How many forecasters have each health.")]


class ServerStatus(Struct):
    namespace: str
    state: State
    revision: Annotated[str, Meta(description="Changes whenever a question or an alert does.")]
    leaderboard: Annotated[bool, Meta(description="Whether the leaderboard is switched on.")]
    sees_input: Annotated[
        bool, Meta(description="Whether Kafka lets it see the input, as it must to say `stalled`.")
    ]


class Erased(Struct):
    """The data of a stream's `erased` and `retired` events."""

    question_id: str


class Problem(Struct):
    error: str
