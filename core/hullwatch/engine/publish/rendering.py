"""Turn snapshots into the JSON that subscribers see, whose shapes `records` declares."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats, Integers, Record, Records
from hullwatch._native.compiled import codes, inner, kernel, whole
from hullwatch._native.packing import NIL, TRUE, open_container, open_text, pack, packed, skip
from hullwatch._native.printing import (
    DECIMALS,
    ESCAPED_BYTES,
    put,
    put_count,
    put_date,
    put_decimal,
    put_escaped,
    put_flag,
    put_text,
    put_time,
)
from hullwatch._native.spans import Bytes, Parts, Spans, span
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.state.layout import (
    CONSENSUS,
    CROWD,
    DISAGREE,
    DISTANCE,
    ENTROPY_GAP,
    HIGH,
    LOW,
    NONE,
    OPENED,
    SCALARS,
    SCORED,
    VECTORS,
)
from hullwatch.learning.findings import POOLS, track_record
from hullwatch.pools import AVERAGE, VOTE
from hullwatch.records import CloseReason, Day, Hull, Status
from hullwatch.rules import Rules
from hullwatch.scoring import SCORES
from hullwatch.times import EPOCH, NEVER

DISTANCE_DECIMALS = 10
STATUSES: dict[int, Status] = {
    layout.OPEN: "open",
    layout.RESOLVED: "resolved",
    layout.ANNULLED: "annulled",
}
REASONS: dict[int, CloseReason] = {
    layout.CLOSED_ERASED: "erased",
    layout.CLOSED_RESOLVED: "resolved",
    layout.CLOSED_ANNULLED: "annulled",
    layout.CLOSED_CROWD: "crowd",
    layout.RETURNED: "returned",
    layout.SWITCHED: "switched",
}
_STATUSES = packed([STATUSES.get(status) for status in range(max(STATUSES) + 1)])
_REASONS = packed([REASONS.get(occasion) for occasion in range(max(REASONS) + 1)])
_POOLS = packed(POOLS)
_ID, _OUTCOMES, _TITLE, _ORDERED, _KIND = codes(0, 5)  # a packed Description's fields
_RECORD_BYTES = 1500  # more than all that a record holds beside users' text and its vectors
_FIGURE_BYTES = DECIMALS + 6


class Texts(NamedTuple):
    """Some aggregates or alerts."""

    keys: Spans
    values: Spans
    occasions: Integers

    def select(self, positions: Integers) -> "Texts":
        keys, values, occasions = self
        return Texts(keys.select(positions), values.select(positions), occasions[positions])


class Rendered(NamedTuple):
    aggregates: Texts
    alerts: Texts


_NO_TEXTS = Texts(Spans.of([]), Spans.of([]), np.empty(0, np.int64))


class Renderer:
    def __init__(self, rules: Rules) -> None:
        self._fewest_shown = max(rules.withhold_below, 1)
        self.fingerprints = rules.fingerprint, rules.numbers_fingerprint

    def records(
        self, snapshots: Records, figures: Floats, descriptions: list[Description]
    ) -> Callable[[], Rendered]:
        """Return the work of rendering them, which holds copies and so can be done at any time."""
        snapshots = snapshots.view(np.int64).copy().view(snapshots.dtype)  # quicker than by field
        occasions = snapshots["occasion"].copy()
        alerts = (occasions >= OPENED).nonzero()[0]
        described = pack([descriptions[number] for number in snapshots["question"].tolist()])
        endings, chosen = self._endings(snapshots, alerts)
        rounded = _rounded(figures, snapshots["figures_at"])

        def render() -> Rendered:
            # An id is written twice, and so is the outcome that a record is about.
            room = _RECORD_BYTES * len(snapshots) + 2 * ESCAPED_BYTES * len(described)
            out = np.empty(room + _FIGURE_BYTES * len(rounded), np.uint8)
            places = np.empty((4, len(snapshots)), np.int64)
            text = np.frombuffer(described, np.uint8)
            size = _render(
                snapshots, rounded, self._fewest_shown, text, endings.parts, chosen, out, places
            )
            keys, values = Spans(described, *places[:2]), Spans(out[:size].tobytes(), *places[2:])
            texts = Texts(keys, values, occasions)
            if not len(alerts):
                return Rendered(texts, _NO_TEXTS)
            return Rendered(texts.select((occasions < OPENED).nonzero()[0]), texts.select(alerts))

        return render

    def days(self, days: list[int], versions: list[int], figures: Floats) -> list[Day]:
        """`figures` has a row for each day."""
        starts = np.arange(0, figures.size, figures.shape[1])
        rounded = _rounded(figures.ravel(), starts).reshape(figures.shape)
        vectors = rounded[:, SCALARS:].reshape(len(days), VECTORS, -1)
        return list(map(self._day, days, versions, rounded[:, :SCALARS].tolist(), vectors.tolist()))

    def _day(self, day: int, version: int, scalars: list[float], vectors: list[list[float]]) -> Day:
        crowd, distance, entropy_gap, disagree = scalars
        head = EPOCH.date() + timedelta(day), version, int(crowd)
        if crowd < self._fewest_shown:
            return Day(*head, None, None, None, None, None, False, None)
        average, vote, borda, consensus, low, high = vectors
        hull = Hull(distance > 0, distance, low, high)
        return Day(*head, average, vote, borda, consensus, entropy_gap, disagree > 0, hull)

    def _endings(self, snapshots: Records, alerts: Integers) -> tuple[Spans, Integers]:
        """JSON that many share, and which is whose: the settings, or an alert's track record."""
        endings: list[object] = [self.fingerprints[0]]
        chosen = np.zeros(len(snapshots), np.int64)
        if len(alerts):
            sums = snapshots["alerts_record"][alerts]
            fresh = np.append(True, (sums[1:] != sums[:-1]).any(axis=1))
            endings += [track_record(*record) for record in sums[fresh].tolist()]
            chosen[alerts] = fresh.cumsum()
        return Spans.of(list(map(msgspec.json.encode, endings))), chosen


def _rounded(figures: Floats, starts: Integers) -> Floats:
    rounded = figures.round(DECIMALS) + 0.0  # adding 0 turns -0.0 into 0.0
    distances = starts + DISTANCE
    rounded[distances] = figures[distances].round(DISTANCE_DECIMALS)
    return rounded


class _Subject(NamedTuple):
    """What one record is made from."""

    snapshot: Record
    figures: Floats
    shown: bool
    width: int
    text: Bytes  # its question's packed Description


@kernel
def _render(
    snapshots: Records,
    figures: Floats,
    fewest_shown: int,
    described: Bytes,
    endings: Parts,
    chosen: Integers,
    out: Bytes,
    places: Integers,
) -> int:
    """`places` gets each key's start and length in `described`, and each value's in `out`."""
    at, start = whole(0), open_container(described, whole(0))[1]
    for i in range(len(snapshots)):
        snapshot, stop = snapshots[i], skip(described, start, whole(1))
        text, own = described[start:stop], figures[snapshot.figures_at :]
        width = open_container(text, _item(text, _OUTCOMES))[0]
        subject = _Subject(snapshot, own, own[CROWD] >= fewest_shown, width, text)
        ending = span(endings, chosen[i])
        if snapshot.occasion < OPENED:
            end = _aggregate(out, at, subject, ending)
        else:
            end = _alert(out, at, subject, ending)
        first, last = open_text(text, _item(text, _ID))
        places[0, i], places[1, i] = start + first, last - first
        places[2, i], places[3, i] = at, end - at
        at, start = end, stop
    return at


@inner
def _aggregate(out: Bytes, at: int, subject: _Subject, settings: Bytes) -> int:
    snapshot, figures, shown, _, text = subject
    at = _heading(out, put(out, at, b"{"), subject)
    at = _word(out, put(out, at, b',"status":'), _STATUSES, snapshot.status)
    at = _question(out, at, text, _item(text, _TITLE))
    at = put_count(out, put(out, at, b',"forecasters":'), whole(figures[CROWD]))
    for pool in range(SCORED):
        at = put(out, _word(out, put(out, at, b","), _POOLS, pool), b":")
        at = _vector(out, at, subject, pool)
    at = _figure(out, put(out, at, b',"entropy_gap":'), shown, figures[ENTROPY_GAP])
    at = put_flag(out, put(out, at, b',"disagree":'), shown and figures[DISAGREE] > 0)
    at = _hull(out, put(out, at, b',"hull":'), subject)
    at = _alert_id(out, put(out, at, b',"alert_id":'), subject)
    at = put(out, put(out, at, b',"settings":'), settings)
    return put(out, _optional_fields(out, at, subject), b"}")


@inner
def _optional_fields(out: Bytes, at: int, subject: _Subject) -> int:
    snapshot, figures, shown, width, text = subject
    ordered_at, kind_at = _item(text, _ORDERED), _item(text, _KIND)
    ordered = ordered_at >= 0 and text[ordered_at] == TRUE
    if ordered:
        at = put(out, at, b',"ordered":true')
    if kind_at >= 0 and text[kind_at] != NIL:
        at = put_text(out, put(out, at, b',"kind":'), text, kind_at)
    if snapshot.closes_at != NEVER:
        at = put_time(out, put(out, at, b',"closes_at":'), snapshot.closes_at)
    if snapshot.resolved_at != NEVER:
        at = put_time(out, put(out, at, b',"resolved_at":'), snapshot.resolved_at)
    if snapshot.outcome >= 0:
        at = _outcome(out, at, text, snapshot.outcome)
        scores = figures[SCALARS + VECTORS * width :]
        if scores[0]:
            at = _scores(out, at, scores, ordered)
    if figures[CROWD] and not shown:
        at = put(out, at, b',"withheld":true')
    if snapshot.occasion == layout.DAY_ENDED:
        at = put(out, put_date(out, put(out, at, b',"day":"'), snapshot.day), b'"')
    return at


@inner
def _alert(out: Bytes, at: int, subject: _Subject, record: Bytes) -> int:
    snapshot, figures, shown, width, text = subject
    its, opened = figures[SCALARS + snapshot.alert_outcome :], snapshot.occasion == OPENED
    at = _alert_id(out, put(out, at, b'{"alert_id":'), subject)
    at = put(out, at, b',"state":"opened",' if opened else b',"state":"closed",')
    title = NONE if snapshot.occasion == layout.CLOSED_ERASED else _item(text, _TITLE)
    at = _question(out, _heading(out, at, subject), text, title)
    at = _outcome(out, at, text, snapshot.alert_outcome)
    at = put_count(out, put(out, at, b',"forecasters":'), whole(figures[CROWD]))
    at = _figure(out, put(out, at, b',"distance":'), shown, figures[DISTANCE])
    at = _figure(out, put(out, at, b',"lead":'), shown, its[VOTE * width] - its[HIGH * width])
    at = _vector(out, put(out, at, b',"average":'), subject, AVERAGE)
    at = _vector(out, put(out, at, b',"vote":'), subject, VOTE)
    at = _figure(out, put(out, at, b',"probability":'), shown, its[CONSENSUS * width])
    at = put(out, at, b',"level":"routine"' if snapshot.alert_routine else b',"level":"warning"')
    at = put(out, put(out, at, b',"track_record":'), record)
    if not opened:
        at = _word(out, put(out, at, b',"reason":'), _REASONS, snapshot.occasion)
    if snapshot.occasion == layout.CLOSED_RESOLVED:
        at = put_flag(out, put(out, at, b',"right":'), snapshot.alert_outcome == snapshot.outcome)
    return put(out, at, b"}")


@inner
def _heading(out: Bytes, at: int, subject: _Subject) -> int:
    at = _word(out, put(out, at, b'"question_id":'), subject.text, _ID)
    at = put_count(out, put(out, at, b',"version":'), subject.snapshot.version)
    return put_time(out, put(out, at, b',"ts":'), subject.snapshot.ts)


@inner
def _question(out: Bytes, at: int, text: Bytes, title: int) -> int:
    at = put(out, put_text(out, put(out, at, b',"title":'), text, title), b',"outcomes":[')
    width, name = open_container(text, _item(text, _OUTCOMES))
    for _ in range(width):
        at, name = put(out, put_text(out, at, text, name), b","), open_text(text, name)[1]
    return put(out, at - 1, b"]")


@inner
def _outcome(out: Bytes, at: int, text: Bytes, outcome: int) -> int:
    outcomes = text[_item(text, _OUTCOMES) :]
    return _word(out, put(out, at, b',"outcome":'), outcomes, outcome)


@inner
def _alert_id(out: Bytes, at: int, subject: _Subject) -> int:
    if not subject.snapshot.alert_version:
        return put(out, at, b"null")
    at = put_escaped(out, put(out, at, b'"'), subject.text, _item(subject.text, _ID))
    return put(out, put_count(out, put(out, at, b":"), subject.snapshot.alert_version), b'"')


@inner
def _hull(out: Bytes, at: int, subject: _Subject) -> int:
    if not subject.shown:
        return put(out, at, b"null")
    at = put_flag(out, put(out, at, b'{"outside":'), subject.figures[DISTANCE] > 0)
    at = put_decimal(out, put(out, at, b',"distance":'), subject.figures[DISTANCE])
    at = _vector(out, put(out, at, b',"low":'), subject, LOW)
    return put(out, _vector(out, put(out, at, b',"high":'), subject, HIGH), b"}")


@inner
def _scores(out: Bytes, at: int, scores: Floats, ordered: bool) -> int:
    at = put_count(out, put(out, at, b',"scores":{"days":'), whole(scores[0]))
    for pool in range(SCORED):
        final, daily = scores[1 + pool * SCORES :], scores[1 + (SCORED + pool) * SCORES :]
        at = put(out, _word(out, put(out, at, b","), _POOLS, pool), b':{"final":')
        at = put(out, _score(out, at, final, ordered), b',"daily":')
        at = put(out, _score(out, at, daily, ordered), b"}")
    return put(out, at, b"}")


@inner
def _score(out: Bytes, at: int, score: Floats, ordered: bool) -> int:
    at = put_decimal(out, put(out, at, b'{"brier":'), score[0])
    at = put_decimal(out, put(out, at, b',"accuracy":'), score[1])
    if ordered:
        at = put_decimal(out, put(out, at, b',"rps":'), score[2])
    return put(out, at, b"}")


@inner
def _vector(out: Bytes, at: int, subject: _Subject, which: int) -> int:
    if not subject.shown:
        return put(out, at, b"null")
    at, first = put(out, at, b"["), SCALARS + which * subject.width
    for j in range(subject.width):
        at = put(out, put_decimal(out, at, subject.figures[first + j]), b",")
    return put(out, at - 1, b"]")


@inner
def _figure(out: Bytes, at: int, shown: bool, number: float) -> int:
    return put_decimal(out, at, number) if shown else put(out, at, b"null")


@inner
def _word(out: Bytes, at: int, words: Bytes, n: int) -> int:
    return put_text(out, at, words, _item(words, n))


@inner
def _item(data: Bytes, n: int) -> int:
    """Where a packed array's nth item is, or NONE past its end."""
    length, first = open_container(data, whole(0))
    return skip(data, first, n) if n < length else NONE
