"""What the pages hold. A change to anything here changes the format: see `store.format`.

The *pages* are the truth, and are stored byte for byte: a heap of rows, only ever appended to, that
holds each forecast, withdrawal, question state and sealed day. docs/architecture.md draws them.
"""

from typing import Annotated

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import codes, hot, uncompiled, view, whole
from hullwatch._native.structs import (
    Flag,
    Float,
    Int8,
    Int16,
    Int32,
    Int64,
    Struct,
    Structs,
    UInt8,
    UInt16,
)
from hullwatch.events import MAX_OUTCOMES, MAX_THRESHOLDS
from hullwatch.learning.consensus import BLEND
from hullwatch.numeric.pools import POOLED
from hullwatch.records import ALERT_KINDS

PAGE_WORDS = 2048  # of 8 bytes
PAGE_ROOM = PAGE_WORDS - 8  # any fuller, with its checksums, and Redis would allocate 20 KiB
KEPT = 8  # forecasts and withdrawals a forecaster keeps on a question, for rolling back
MAX_DAYS = 4096  # sealed days a question keeps


class Row(Struct):
    """A row's header. A row is named by the position of its first word in the heap."""

    question: Int32
    forecaster: Int32  # of a DAY_ROW: its place in the question's history
    ts: Int64  # of a DAY_ROW: days since 1970
    stamp: Int64  # the question's version with this row taken in, then a `skill` mark
    next: Int32  # derived: the seat's next row in time; the newest points to the oldest
    size: UInt16  # in words, header included
    kind: UInt8
    place: UInt8  # which of the seat's KEPT places it took, or SPARE, ARCHIVED + n or DEAD


HEADER = Row.DTYPE.itemsize // 8
SPARE = KEPT  # the place of one more row, kept only because a lesson rests on it
ARCHIVED = KEPT + 1  # kept for good, after n others of its day; see `archive`
DEAD = 255

# A row's kind, and what follows its header:
FORECAST_ROW = whole(1)  # its estimate; weight and group, if given; expiry, if given
YES_ROW = whole(2)  # the same, from format 1: it came as `probability`, so belongs to "yes" by name
WITHDRAWAL_ROW = whole(3)  # nothing
STATE_ROW = whole(4)  # a StoredQuestion and its watch; see `store.state_rows`
DAY_ROW = whole(5)  # these figures as a day ended: a number each, then a number an outcome each
DAY_SCALARS = "forecasters", "distance", "entropy_gap", "disagree"
DAY_VECTORS = "average", "vote", "borda", "consensus", "low", "high"
# An estimate is a probability for each outcome. A numeric question's outcomes are the two sides of
# each threshold, and its values at the levels follow those. Its days have `records.Quantiles` in
# place of the vectors, in the question's own unit.
NUMERIC_DAY_WORDS = len(DAY_SCALARS) + POOLED


@hot
def is_seat_row(row: Row) -> bool:
    return row.kind in (FORECAST_ROW, YES_ROW, WITHDRAWAL_ROW)


@hot
def day_words(width: int) -> int:
    return len(DAY_SCALARS) + len(DAY_VECTORS) * width


@view
def day_vector(day: Floats, width: int, which: int) -> Floats:
    return day[len(DAY_SCALARS) + which * width :][:width]


WIDEST_DAY = uncompiled(day_words)(MAX_OUTCOMES)
assert HEADER + WIDEST_DAY <= PAGE_ROOM, "a row must fit in a page"


class AlertState(Struct):
    """One kind of alert on one question: the open one, and the first, for the track record."""

    version: Int64  # the question's, when the alert opened; 0 while none is open
    first_at: Int64
    first_average: Float  # what the average then gave the first alert's outcome
    outcome: Int16
    first_outcome: Int16
    had_first: Flag
    routine: Flag


KINDS = len(ALERT_KINDS)
ESCAPE, SHIFT, MOVE = (whole(ALERT_KINDS.index(kind)) for kind in ("escape", "shift", "move"))
ABSENT, OPEN, RESOLVED, ANNULLED = codes(0, 4)  # a status. ABSENT: not yet named, or gone


class StoredQuestion(Struct):
    width: Int64  # how many outcomes; on a numeric question, two a threshold
    opened_at: Int64
    closes_at: Int64  # NEVER for none, as with `resolved_at`
    resolved_at: Int64
    reveal_at: Int64  # NO_TIME for none
    clock: Int64  # the last deadline that it has passed
    # The versions of retired questions that had this number. Stamps count on from it, so that any
    # of their rows that is still in a stored page is known to be dead. A DAY_ROW's does not.
    version_base: Int64
    first_forecast_at: Int64  # NEVER before there is one
    day: Int64  # the day not yet sealed; NO_TIME before the first forecast
    days: Int32  # how many were ever sealed
    period: Int32  # 1 + that in which it first taught, or 0; see `learning.health`
    outcome: Int16  # NONE unless resolved; then 0 on a numeric question
    status: Int8
    own_closing: Flag  # `closes_at` was declared, and is not the rules'
    closed: Flag
    embargoed: Flag
    reached: Flag  # it has been able to have an alert
    final: Flag  # `late_after` has passed since its cutoff
    numeric: Flag
    log: Flag  # its scale is, so its rows hold logarithms
    blend: Annotated[Floats, "<f8", BLEND]  # the consensus's, as of the last forecast while open
    alerts: Annotated[Structs[AlertState], AlertState.DTYPE, (KINDS,)]  # unless it is numeric


STORED_WORDS = StoredQuestion.DTYPE.itemsize // 8

# A question's *watch* is what the kinds of alert remember of it, all 0 at first: these whole
# numbers and floats, and then these vectors, each with a float for every outcome.
WATCH_SCALARS = BASE_SET, BASE_AT, MOVE_OPENED_AT, MOVE_FROM, MOVE_SINCE = codes(0, 5)
WATCH_VECTORS = BASE, RUN, RUN_START = codes(0, 3)
WATCH_SCALAR_COUNT, WATCH_VECTOR_COUNT = whole(len(WATCH_SCALARS)), whole(len(WATCH_VECTORS))


@hot
def watch_words(width: int) -> int:
    return WATCH_SCALAR_COUNT + WATCH_VECTOR_COUNT * width


@view
def watch_vector(watch: Floats, width: int, which: int) -> Floats:
    return watch[WATCH_SCALAR_COUNT + which * width :][:width]


# A numeric question's watch begins with its bounds and the value that it resolved to. Each
# threshold then has the watch of a question with two outcomes, an AlertState a kind, and its value.
AXIS_WORDS = 3
LEAST, GREATEST, VALUE = codes(0, AXIS_WORDS)
ALERT_WORDS = AlertState.DTYPE.itemsize // 8
THRESHOLD_ALERTS = int(uncompiled(watch_words)(2))
THRESHOLD_AT = THRESHOLD_ALERTS + KINDS * ALERT_WORDS
THRESHOLD_WORDS = THRESHOLD_AT + 1
assert uncompiled(watch_words)(MAX_OUTCOMES) >= AXIS_WORDS + MAX_THRESHOLDS * THRESHOLD_WORDS
