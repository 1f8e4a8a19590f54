"""The engine's state, as arrays that compiled code works on.

It has two halves. The *pages* are the truth, and are stored byte for byte: a heap of rows, only
ever appended to, that holds each forecast, withdrawal, question state and sealed day. Everything
else (who stands where, running sums, extremes, lessons) is derived, and rebuilt on restore.

Changing ROW, STORED, a kind's or a status's number, PAGE_WORDS, or what follows a row's header
changes the stored format; see `storage.FORMAT`.
"""

from typing import Any, NamedTuple

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers, Records, Rows
from hullwatch._native.compiled import codes, whole
from hullwatch.learning.consensus import BLEND

NONE = whole(-1)

PAGE_WORDS = 2048  # of 8 bytes; the widest row, a day of 256 outcomes, takes 1,544
PAGE_ROOM = PAGE_WORDS - 8  # any fuller, with its checksums, and Redis would allocate 20 KiB
KEPT = 8  # forecasts and withdrawals a forecaster keeps on a question, for rolling back
SPARE = KEPT  # the place of one more, kept only because a lesson rests on it
MAX_DAYS = 4096  # sealed days a question keeps

# A row is named by the position of its first word in the heap. What follows its header:
#   FORECAST, AFFIRMATION  a probability an outcome; then, if either was given, weight and group
#   STATE                  the question's STORED fields
#   DAY                    the question's figures as the day ended
ROW = np.dtype(
    [
        ("question", "<i4"),
        ("forecaster", "<i4"),  # of a DAY: its place in the question's history
        ("ts", "<i8"),  # of a DAY: days since 1970
        ("stamp", "<i8"),  # the question's version with this row taken in, then a `skill` mark
        ("next", "<i4"),  # derived: the seat's next row in time; the newest points to the oldest
        ("size", "<u2"),  # in words, header included
        ("kind", "u1"),
        ("place", "u1"),  # which of the seat's KEPT places it took, or SPARE, or DEAD
    ]
)
HEADER = ROW.itemsize // 8
DEAD = 255
# An AFFIRMATION is a forecast that came as `probability`, and so belongs to "yes" by name.
FORECAST, AFFIRMATION, WITHDRAWAL, STATE, DAY = codes(1, 6)

PAGE = np.dtype([("used", "i4"), ("live", "i4"), ("dirty", "?")], align=True)

ABSENT, OPEN, RESOLVED, ANNULLED = codes(0, 4)  # ABSENT: not yet named, or erased
STORED: list[Any] = [
    ("width", "<i8"),  # how many outcomes
    ("status", "<i8"),
    ("outcome", "<i8"),
    ("opened_at", "<i8"),
    ("closes_at", "<i8"),
    ("resolved_at", "<i8"),
    ("day", "<i8"),  # the day not yet sealed; NO_TIME before the first forecast
    ("days", "<i8"),  # how many were ever sealed
    ("alert_version", "<i8"),  # 0 while no alert is open
    ("alert_outcome", "<i8"),
    ("alert_routine", "<i8"),
    ("first_alert_outcome", "<i8"),  # NONE before there was one
    ("first_alert_at", "<i8"),
    ("first_alert_average", "<f8"),  # what the average gave that outcome
    ("blend", "<f8", (BLEND,)),  # the consensus's, as of the last forecast while it was open
]
STORED_WORDS = np.dtype(STORED).itemsize // 8
QUESTION = np.dtype(
    [
        *STORED,
        ("version", "i8"),
        ("ts", "i8"),
        ("edition", "i8"),  # of the totals, when it took its blend
        ("seats_at", "i8"),  # the *_at are blocks; see `blocks`
        ("boxes_at", "i8"),
        ("sums_at", "i8"),
        ("days_at", "i8"),
        ("number", "i4"),
        ("state_row", "i4"),
        ("crowd", "i4"),  # standing forecasts
        ("seated", "i4"),  # forecasters with a seat
        ("taken", "i4"),  # slots that are not free
        ("slots", "i4"),
        ("changed", "?"),  # its aggregate is due
        ("unsaved", "?"),  # its STATE row is due
        ("tainted", "?"),  # its dead rows may hold something erased
        ("taught", "?"),  # its lesson is in the sums
        ("recorded", "?"),  # it is in the alerts' record
        ("watched", "?"),  # as recorded: it had an alert, or a crowd large enough for one
    ],
    align=True,
)
FLAGS = "changed", "unsaved"

# One forecaster's place in one question's hash table.
SEAT = np.dtype([("forecaster", "i4"), ("newest", "i4"), ("standing", "i4"), ("kept", "i4")])
SEAT_WORDS = SEAT.itemsize // 8
FORECASTER = np.dtype(
    [
        ("seats", "i8"),
        ("factor", "f8"),
        ("heard", "i8"),  # the board's edition that their known credit reflects
        ("unposted", "?"),  # their own credit has changed
    ],
    align=True,
)

# An operation is an event with its names turned into numbers. The first kinds are the rows'.
# Six stand for no event: TOUCH gives a question a version for a change already made; REVIEW does
# so only if its alert opens or closes; SEAL ends the day if it is over; FORGET takes its lesson out
# of the sums, and LEARN puts it in; SKIP does nothing.
DECLARE, RESOLVE, REOPEN, TOUCH, REVIEW, SEAL, FORGET, LEARN, SKIP = codes(6, 15)
ACCEPTED, STALE, INVALID, WRONG_WIDTH, TOO_LATE, CROWD_FULL, REFUSED = codes(0, 7)
OPERATION = np.dtype(
    [
        ("kind", "i1"),
        ("result", "i1"),
        ("outcome", "i2"),  # RESOLVE: NONE annuls. DECLARE: how many there are
        ("weight", "f8"),
        ("group", "f8"),  # 48 bits of a hash of its name, or 0
        ("deadline", "i8"),  # the closes_at or resolved_at given, or NO_TIME to keep it
        ("question", "i4"),
        ("forecaster", "i4"),
        ("ts", "i8"),
        ("estimate", "i8"),  # where that starts, in an array apart
        ("length", "i8"),
    ],
    align=True,
)

# Figures are floats: these four, then six vectors with a number for each outcome.
CROWD, DISTANCE, ENTROPY_GAP, DISAGREE = range(4)
SCALARS = 4
CONSENSUS, LOW, HIGH = codes(3, 6)  # after the three pools
VECTORS = 6
SCORED = 4  # the vectors up to the consensus
# A resolved question's figures go on: the days scored, then (final, daily) × SCORED × scores.
SCORE_FIGURES = 25

# A snapshot is a question at one moment, on its way to becoming an aggregate or an alert.
CURRENT, DAY_ENDED, OPENED = codes(0, 3)
CLOSED_ERASED, CLOSED_RESOLVED, CLOSED_ANNULLED, CLOSED_CROWD, RETURNED, SWITCHED = codes(3, 9)
SNAPSHOT = np.dtype(
    [
        *((field, "i8") for field in ("occasion", "question", "version", "ts", "day", "status")),
        *((field, "i8") for field in ("outcome", "closes_at", "resolved_at", "figures_at")),
        *((field, "i8") for field in ("alert_version", "alert_outcome", "alert_routine")),
        ("alerts_record", "i8", (3,)),  # the sums ALERTS, RIGHT and EXPECTED
    ]
)

CONTROL = np.dtype(
    [
        ("tail", "i8"),  # the page being filled
        ("pages", "i8"),  # how many were ever opened
        ("free_pages", "i8"),
        ("block_words", "i8"),  # how many are handed out, released ones included
        ("released_words", "i8"),
        ("snapshots", "i8"),
        ("figures", "i8"),
        ("wanted_words", "i8"),  # of blocks, by a kernel that stopped for lack of room
        ("largest_crowd", "i8"),
        ("alert_crowd", "i8"),
        ("withhold_below", "i8"),
        ("edition", "i8"),  # rises whenever the totals change
        ("fitted", "i8"),  # the edition that `blend` fits
        ("blend", "f8", (BLEND,)),
        ("margin", "f8"),
        ("certainty", "?"),
        ("recency", "?"),
        ("accuracy", "?"),
        ("unposted", "?"),  # its own sums have changed
        ("snapshot_events", "?"),
        ("snapshot_days", "?"),
    ],
    align=True,
)


class State(NamedTuple):
    control: Records  # one CONTROL
    rows: Records  # the heap as a ROW starting at every word
    numbers: Floats  # the heap from word HEADER on, so that numbers[row] follows that row's header
    pages: Records
    free_pages: Rows
    questions: Records
    touched: Flags  # [flag, question]: whether that of FLAGS may be set, which is quicker to search
    forecasters: Records
    totals: Integers  # see `learning.sums`
    credits: Integers  # by forecaster
    groups: Floats  # (hash, factor) pairs, by hash
    blocks: Floats
    cells: Integers  # the blocks as integers
    seats: Records  # the blocks as SEATs
    standing: Rows  # the seats' `standing` column
    scratch: Floats
    snapshots: Records
    figures: Floats
