"""The engine's state, as arrays that compiled code works on. docs/architecture.md draws it.

It has two halves. The *pages* are the truth, and are stored byte for byte: a heap of rows, only
ever appended to, that holds each forecast, withdrawal, question state and sealed day. Everything
else (who stands where, running sums, extremes, lessons) is derived, and rebuilt on restore.
"""

from typing import Annotated, NamedTuple, get_args

from hullwatch import hull, pools
from hullwatch._native.arrays import Flags, Floats, Integers, Rows
from hullwatch._native.compiled import codes, hot, uncompiled, view, whole
from hullwatch._native.references import by_reference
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
from hullwatch.learning import consensus
from hullwatch.learning.consensus import BLEND
from hullwatch.learning.skill import MARK_BITS
from hullwatch.learning.sums import CREDIT, PULLS, TOTALS
from hullwatch.numeric import levels
from hullwatch.numeric.pools import POOLED
from hullwatch.records import ALERT_KINDS, CloseReason
from hullwatch.rules import MAX_POOLS
from hullwatch.times import NEVER

NONE = whole(-1)

# ---- Stored. A change to anything in this part changes the format: see `store.format`. ----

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


_WIDEST_DAY = uncompiled(day_words)(MAX_OUTCOMES)
assert HEADER + _WIDEST_DAY <= PAGE_ROOM, "a row must fit in a page"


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

# ---- Derived, and free to change. ----


class Question(StoredQuestion):
    version: Int64
    ts: Int64
    due: Int64  # its next deadline, or NEVER
    edition: Int64  # of the totals, when it took its blend
    seats_at: Int64  # the *_at are blocks; see `blocks`
    boxes_at: Int64
    sums_at: Int64
    days_at: Int64
    watch_at: Int64
    ranks_at: Int64
    number: Int32
    state_row: Int32
    crowd: Int32  # standing forecasts
    seated: Int32  # forecasters with a seat
    taken: Int32  # slots that are not free
    slots: Int32
    recorded: Flag  # it is in the track records
    expiring: Flag  # some forecast of its has an expiry
    pooled: Flag  # its aggregate takes a pass over its `members`
    grouped: Flag  # and over each published group's
    retired: Flag  # and waits for the end of the batch to be cleared away
    taught: Flag  # its lesson is in the sums
    changed: Flag  # its aggregate is due
    unsaved: Flag  # its STATE_ROW is due
    unscored: Flag  # its forecasters' scores may have changed; see `scorekeeping`
    tainted: Flag  # its dead rows may hold something erased


TOUCHED_FLAGS = "changed", "unsaved", "retired", "unscored"
EVERY_STEP_MAY_SET = 2  # the first so many of those


class Seat(Struct):
    """One forecaster's entry in one question's hash table."""

    forecaster: Int32
    newest: Int32  # row
    standing: Int32  # the row that counts, or NONE
    kept: Int16  # rows
    archived: Flag  # it has an archive
    covered: Flag  # and the latest row there stands in for any that are dropped after it


SEAT_WORDS = Seat.DTYPE.itemsize // 8


class SeatLink(Struct):
    """One link in a forecaster's list of questions; see `seat_index`."""

    question: Int32
    previous: Int32


class Forecaster(Struct):
    factor: Float
    heard: Int64  # the board's edition that their known credit reflects
    seats: Int32
    last_link: Int32
    links: Int32
    unposted: Flag  # their own credit has changed
    unsaved: Flag  # their retired credit has


class Page(Struct):
    used: Int32  # words
    live: Int32
    dirty: Flag


# What an operation does. These stand for events:
FORECAST, WITHDRAW, DECLARE, RESOLVE, REOPEN, TICK = codes(0, 6)
# And these are the engine's own:
SKIP = whole(6)  # nothing
TOUCH = whole(7)  # give the question a version for a change already made
REVIEW = whole(8)  # the same, but only if an alert opens or closes
SEAL = whole(9)  # end its day, if that is over
LEARN = whole(10)  # put its lesson into the sums
FORGET = whole(11)  # take it out
SET_ASIDE = whole(12)  # take it out, but let new forecasts go on using it; see `erasure`

# An operation's result. REFUSED is for what Python turned down, and has put into words.
RESULTS = codes(0, 11)
ACCEPTED, STALE, REFUSED, INVALID, WRONG_WIDTH, CROWD_FULL = RESULTS[:6]
AFTER_CLOSING, AFTER_RESOLUTION, AFTER_RETIREMENT, WRONG_KIND, BACKDATED = RESULTS[6:]


class Operation(Struct):
    """An event with its names turned into numbers."""

    action: Int8
    result: Int8
    dated: Flag  # RESOLVE: it gave its own time
    expires: Flag  # FORECAST: it gave `expires_at`
    rewrites: Flag  # DECLARE: it changes rows; if categorical, its numbers are for `rewrite`
    outcome: Int16  # RESOLVE: NONE annuls; on a numeric question 0 does not
    form: Int8  # FORECAST: one of `numeric.conversions.FORMS`, or 0. DECLARE: 1 if it is numeric
    question: Int32
    forecaster: Int32
    ts: Int64
    # Its numbers, in an array apart. Those of a numeric DECLARE are the least value, the greatest,
    # 1 for a log scale, and each threshold; and of a numeric RESOLVE, the value.
    width: Int64  # how many; of a categorical DECLARE, how many outcomes
    estimate: Int64  # where they start
    weight: Float
    group: Float  # 48 bits of a hash of its name, or 0
    expires_at: Int64
    closes_at: Int64  # DECLARE: NO_TIME keeps the present one, and NEVER clears it
    reveal_at: Int64  # the same
    limit: Int64  # of a refused one: the width or the cutoff that it missed, or a numeric fault
    version: Int64  # the question's, afterwards


AGGREGATE, DAY_END, ALERT = codes(0, 3)  # the record that a snapshot is for
CLOSE_REASONS: tuple[CloseReason, ...] = get_args(CloseReason)
STILL_OPEN = NONE  # in place of a reason


def reason(name: CloseReason) -> int:
    return whole(CLOSE_REASONS.index(name))


class Snapshot(Struct):
    """A question at one moment, on its way to becoming an aggregate or an alert."""

    record: Int64
    question: Int64
    version: Int64
    ts: Int64
    day: Int64
    status: Int64
    outcome: Int64
    closes_at: Int64
    closed: Int64
    reveal_at: Int64
    embargoed: Int64
    resolved_at: Int64
    numeric: Int64
    width: Int64  # of the question; or for an alert, of its part
    figures_at: Int64
    groups_at: Int64  # where `publish.groups` begins among its figures
    escapes: Int64  # how many of a numeric question's thresholds have one open
    # The alert that the record is about, or for an aggregate, the escape.
    alert_kind: Int64
    alert_version: Int64
    alert_outcome: Int64
    alert_routine: Int64
    reason: Int64  # why it closed, or STILL_OPEN
    threshold: Float
    move_from: Float
    move_since: Int64
    track_record: Annotated[Integers, "i8", 3]  # its kind's sums ALERTS, RIGHT and EXPECTED


class Control(Struct):
    """The engine's counters, and the rules that compiled code needs."""

    tail: Int64  # the page being filled
    pages: Int64  # how many were ever opened
    free_pages: Int64
    block_words: Int64  # how many are handed out, released ones included
    released_words: Int64
    wanted_words: Int64  # of blocks, by a kernel that stopped for lack of room
    wanted_pages: Int64
    seat_links: Int64
    snapshots: Int64
    figures: Int64
    step_figures: Int64  # the most that one step takes
    step_words: Int64  # the same for blocks, beside those that grow with a crowd
    crowd_words: Int64  # that are waiting for users' own pools
    open_alerts: Annotated[Integers, "i8", KINDS]
    largest_crowd: Int64
    edition: Int64  # rises whenever the known totals change
    fitted: Int64  # the edition that `blends` fit
    blends: Annotated[Floats, "f8", 2 * BLEND]  # for categorical questions, then numeric ones
    unposted: Flag  # its own sums have changed
    snapshot_events: Flag
    snapshot_days: Flag
    snapshot_closings: Flag
    earliest_due: Int64  # no question has a deadline before it
    retired: Int64  # questions that wait to be cleared away
    unsaved: Flag  # the retired sums have changed
    tainted: Flag  # retired questions' dead rows may hold something erased

    alert_crowd: Int64
    withhold_below: Int64
    expire_after: Int64  # NEVER for a rule that is off
    close_after: Int64
    close_at_crowd: Int64
    late_after: Int64
    retire_after: Int64
    margin: Float
    move: Float
    kinds_on: Annotated[Integers, "i8", KINDS]
    groups: Int64  # how many are published
    pools: Int64
    pool_kinds: Annotated[Integers, "i8", MAX_POOLS]  # each one's place in `rules.POOLS`, or NONE
    own_pools: Flag  # some are NONE: users' own functions
    certainty: Flag
    recency: Flag
    accuracy: Flag


WIDEST_TALLY = sum(uncompiled(f)(MAX_OUTCOMES) for f in (pools.tally_size, consensus.panel_size))


class Scratch(Struct):
    """Working space, a region for each use, so that no caller can spoil another's."""

    estimate: Annotated[Floats, "f8", MAX_OUTCOMES]  # the forecast being taken in
    alert_pool: Annotated[Floats, "f8", MAX_OUTCOMES]  # a pool that an alert is testing
    # For each part: 1 + the outcome whose run this step has completed, or 0.
    shift_towards: Annotated[Integers, "i8", MAX_THRESHOLDS]
    quantiles: Annotated[Floats, "f8", POOLED]  # a numeric crowd's pools, on their way out
    base: Annotated[Floats, "f8", MAX_OUTCOMES]  # of the consensus being read
    box: Annotated[Floats, "f8", 2 * MAX_OUTCOMES]  # one being refitted
    root_box: Annotated[Floats, "f8", 2 * MAX_OUTCOMES]  # before it shrinks
    box_rows: Annotated[Integers, "i8", PAGE_WORDS]
    state_row: Annotated[Integers, "i8", PAGE_WORDS]  # one being packed
    ring_rows: Annotated[Integers, "i8", PAGE_WORDS]  # for `lookahead`
    pulls: Annotated[Floats, "f8", PULLS * MAX_OUTCOMES]  # of the consensus being read
    final_day: Annotated[Floats, "f8", _WIDEST_DAY]  # the figures being scored
    lesson_tally: Annotated[Floats, "f8", WIDEST_TALLY]
    lesson_pools: Annotated[Floats, "f8", (pools.POOLS + 2) * MAX_OUTCOMES]
    lesson_totals: Annotated[Integers, "i8", TOTALS]
    lesson_credit: Annotated[Integers, "i8", CREDIT]
    solver: Annotated[Floats, "f8", hull.workspace_size(MAX_OUTCOMES)]


# An engine holds three sets of sums. The KNOWN, which new forecasts are marked by, have other
# partitions' lessons in them beside its OWN. Of those, the RETIRED have no rows left to be worked
# out from, and so are stored.
SUM_SETS = KNOWN, OWN, RETIRED = 0, 1, 2


@by_reference
class State(NamedTuple):
    control: Structs[Control]  # one
    scratch: Structs[Scratch]  # one
    rows: Structs[Row]  # the heap as a header starting at every word
    numbers: Floats  # the heap from word HEADER on, so that numbers[row] follows that row's header
    words: Integers  # the same as integers
    pages: Structs[Page]
    free_pages: Rows
    questions: Structs[Question]
    due: Integers  # the questions' `due` column, by itself
    touched: Flags  # [flag, question]: whether that of TOUCHED_FLAGS may be set; quicker to search
    forecasters: Structs[Forecaster]
    seat_links: Structs[SeatLink]
    totals: Integers  # each of the SUM_SETS; see `learning.sums`
    credits: Integers  # the same, for each forecaster
    groups: Floats  # by hash: that, its factor, and its place among the published or NONE
    blocks: Floats
    cells: Integers  # the blocks as integers
    seats: Structs[Seat]  # the blocks as seats
    standing: Rows  # the seats' `standing` column
    alerts: Structs[AlertState]  # the blocks as one of these starting at every word
    snapshots: Structs[Snapshot]
    figures: Floats
    crowds: Floats  # copies, for users' own pools


@hot
def estimate_words(question: Question) -> int:
    return question.width + levels.COUNT * question.numeric


@hot
def parts_of(question: Question) -> int:
    """A *part* is outcomes whose probabilities sum to 1, with alerts of its own.

    A categorical question is one part. A numeric one has a part for each threshold, and the
    outcomes of part n begin at 2n.
    """
    return question.width // 2 if question.numeric else 1


@hot
def part_width(question: Question) -> int:
    return 2 if question.numeric else question.width


@hot
def track_of(question: Question, kind: int) -> int:
    """Alerts at thresholds have track records of their own."""
    return kind + KINDS * question.numeric


@hot
def cutoff_of(question: Question) -> int:
    """What is stamped after this does not count."""
    return min(question.closes_at, question.resolved_at)


@hot
def clock_of(question: Question) -> int:
    """The time through which its deadlines have passed. An event passes those before its `ts`."""
    return max(question.clock, question.ts - 1)


@hot
def version_of(question: Question, header: Row) -> int:
    """The version that took a row in. It is 0 or less for a retired question's row."""
    return (header.stamp >> MARK_BITS) - question.version_base


@hot
def after(ts: int, duration: int) -> int:
    return NEVER if duration == NEVER else ts + duration
