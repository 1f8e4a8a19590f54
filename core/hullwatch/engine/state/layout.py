"""The engine's state, as arrays that compiled code works on. docs/architecture.md draws it.

But for the pages of `stored_layout`, all of it (who stands where, running sums, extremes, lessons)
is derived, and rebuilt on restore. So it is free to change.
"""

from typing import Annotated, NamedTuple, get_args

from hullwatch import hull, pools
from hullwatch._native.arrays import Flags, Floats, Integers, Rows
from hullwatch._native.compiled import codes, hot, uncompiled, whole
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
)
from hullwatch.engine.state.stored_layout import (
    KINDS,
    PAGE_WORDS,
    WIDEST_DAY,
    AlertState,
    Row,
    StoredQuestion,
)
from hullwatch.events import MAX_OUTCOMES, MAX_THRESHOLDS
from hullwatch.learning import consensus
from hullwatch.learning.consensus import BLEND
from hullwatch.learning.skill import MARK_BITS
from hullwatch.learning.sums import CREDIT, PULLS, TOTALS
from hullwatch.numeric import levels
from hullwatch.numeric.pools import POOLED
from hullwatch.records import CloseReason
from hullwatch.rules import MAX_POOLS
from hullwatch.times import NEVER

NONE = whole(-1)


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
    final_day: Annotated[Floats, "f8", WIDEST_DAY]  # the figures being scored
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
