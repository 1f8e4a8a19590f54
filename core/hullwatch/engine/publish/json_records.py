"""Write one snapshot as JSON, in the shape that `records` declares.

Each function takes where to write, and returns where it ended. A test holds the text to what
msgspec would make of the same record.
"""

from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.packing import NIL, TRUE, open_container, open_text, packed, skip
from hullwatch._native.printing import (
    DECIMALS,
    put,
    put_count,
    put_date,
    put_decimal,
    put_escaped,
    put_flag,
    put_text,
    put_time,
)
from hullwatch._native.spans import Bytes
from hullwatch.engine.publish import figures, scores
from hullwatch.engine.publish.figures import FLAG, FORECASTERS, VECTOR
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.state.layout import (
    ANNULLED,
    CLOSE_REASONS,
    DAY_END,
    ESCAPE,
    MOVE,
    NONE,
    OPEN,
    RESOLVED,
    STILL_OPEN,
    Snapshot,
    reason,
)
from hullwatch.records import ALERT_KINDS, Aggregate, Hull, Status
from hullwatch.scoring import ACCURACY, BRIER, RPS, SCORES
from hullwatch.times import NEVER, NO_TIME

STATUSES: dict[int, Status] = {OPEN: "open", RESOLVED: "resolved", ANNULLED: "annulled"}
_STATUSES = packed([STATUSES.get(status) for status in range(max(STATUSES) + 1)])
_REASONS, _KINDS, _POOLS = packed(CLOSE_REASONS), packed(ALERT_KINDS), packed(scores.POOL_NAMES)
_ERASED, _RESOLVED = reason("erased"), reason("resolved")
ID, OUTCOMES, _TITLE, _ORDERED, _KIND = (
    whole(Description.__struct_fields__.index(field))
    for field in ("question_id", "outcomes", "title", "ordered", "kind")
)
_UNIT, _DISTANCE_UNIT = 10.0**DECIMALS, 10.0 ** figures.BY_NAME["distance"].decimals


def _template() -> tuple[Bytes, Integers, bytes]:
    """How an aggregate's figures are written, from the table and the order of its fields.

    That is the text between them; for each, where the text before it ends, its shape, position and
    unit; and the whole of it for a crowd that is not shown.
    """
    fields = Aggregate.__struct_fields__
    text, hidden, steps = b"", b"", []
    for field in fields[fields.index("forecasters") + 1 : fields.index("alert_id")]:
        nested, key = field == "hull", b',"%b":' % field.encode()
        text += key
        for i, name in enumerate(Hull.__struct_fields__ if nested else [field]):
            text += b'%b"%b":' % (b"," if i else b"{", name.encode()) if nested else b""
            _, shape, _, decimals = figures.BY_NAME[name]
            steps.append((len(text), shape, figures.position(name), 10**decimals))
        text += b"}" * nested
        hidden += key + (b"false" if shape == FLAG and not nested else b"null")
    assert len(steps) + 1 == len(figures.FIGURES), "a figure has no field in `records`"
    return np.frombuffer(text, np.uint8), np.array(steps), hidden


_BETWEEN, _STEPS, _HIDDEN = _template()


class Subject(NamedTuple):
    """What one record is made from."""

    snapshot: Snapshot
    measured: Floats  # its figures, then any scores
    shown: bool
    width: int
    text: Bytes  # its question's packed Description


@inner
def aggregate(out: Bytes, at: int, subject: Subject, settings: Bytes) -> int:
    snapshot, measured, shown, _, text = subject
    at = _heading(out, put(out, at, b"{"), subject)
    at = _word(out, put(out, at, b',"status":'), _STATUSES, snapshot.status)
    at = _question(out, at, text, item(text, _TITLE))
    at = put_count(out, put(out, at, b',"forecasters":'), whole(measured[FORECASTERS]))
    at = _figures(out, at, subject) if shown else put(out, at, _HIDDEN)
    at = _alert_id(out, put(out, at, b',"alert_id":'), subject)
    at = put(out, put(out, at, b',"settings":'), settings)
    return put(out, _optional_fields(out, at, subject), b"}")


@inner
def _figures(out: Bytes, at: int, subject: Subject) -> int:
    written = 0
    for i in range(len(_STEPS)):
        until, shape, which, unit = _STEPS[i, 0], _STEPS[i, 1], _STEPS[i, 2], float(_STEPS[i, 3])
        at, written = put(out, at, _BETWEEN[written:until]), until
        if shape == VECTOR:
            at = _vector(out, at, subject, which, unit)
        elif shape == FLAG:
            at = put_flag(out, at, subject.measured[which] > 0)
        else:
            at = put_decimal(out, at, _rounded(subject.measured[which], unit))
    return put(out, at, _BETWEEN[written:])


@inner
def _optional_fields(out: Bytes, at: int, subject: Subject) -> int:
    snapshot, measured, shown, width, text = subject
    ordered_at, kind_at = item(text, _ORDERED), item(text, _KIND)
    ordered = ordered_at >= 0 and text[ordered_at] == TRUE
    if ordered:
        at = put(out, at, b',"ordered":true')
    if kind_at >= 0 and text[kind_at] != NIL:
        at = put_text(out, put(out, at, b',"kind":'), text, kind_at)
    if snapshot.closes_at != NEVER:
        at = put_time(out, put(out, at, b',"closes_at":'), snapshot.closes_at)
    if snapshot.closed and snapshot.status == OPEN:
        at = put(out, at, b',"closed":true')
    if snapshot.reveal_at != NO_TIME:
        at = put_time(out, put(out, at, b',"reveal_at":'), snapshot.reveal_at)
    if snapshot.embargoed:
        at = put(out, at, b',"embargoed":true')
    if snapshot.resolved_at != NEVER:
        at = put_time(out, put(out, at, b',"resolved_at":'), snapshot.resolved_at)
    if snapshot.outcome != NONE:
        at = _outcome(out, at, text, snapshot.outcome)
        scored = measured[figures.figures_size(width) :]
        if shown and scored[scores.DAYS_SCORED]:
            at = _scores(out, at, scored, ordered)
    if snapshot.embargoed or (measured[FORECASTERS] and not shown):
        at = put(out, at, b',"withheld":true')
    if snapshot.record == DAY_END:
        at = put(out, put_date(out, put(out, at, b',"day":"'), snapshot.day), b'"')
    return at


@inner
def alert(out: Bytes, at: int, subject: Subject, track_record: Bytes) -> int:
    snapshot, measured, shown, _, text = subject
    opened, unit = snapshot.reason == STILL_OPEN, np.float64(_UNIT)
    distance = _rounded(measured[figures.DISTANCE], _DISTANCE_UNIT)
    lead = _of_alert(subject, figures.VOTE) - _of_alert(subject, figures.HIGH)
    at = _alert_id(out, put(out, at, b'{"alert_id":'), subject)
    at = _word(out, put(out, at, b',"kind":'), _KINDS, snapshot.alert_kind)
    at = put(out, at, b',"state":"opened",' if opened else b',"state":"closed",')
    title = NONE if snapshot.reason == _ERASED else item(text, _TITLE)
    at = _question(out, _heading(out, at, subject), text, title)
    at = _outcome(out, at, text, snapshot.alert_outcome)
    at = put_count(out, put(out, at, b',"forecasters":'), whole(measured[FORECASTERS]))
    at = _number(out, put(out, at, b',"distance":'), shown, distance)
    at = _number(out, put(out, at, b',"lead":'), shown, lead)
    at = _vector(out, put(out, at, b',"average":'), subject, figures.AVERAGE, unit)
    at = _vector(out, put(out, at, b',"vote":'), subject, figures.VOTE, unit)
    at = put(out, at, b',"probability":')
    at = _number(out, at, shown, _of_alert(subject, figures.CONSENSUS))
    at = put(out, at, b',"level":"routine"' if snapshot.alert_routine else b',"level":"warning"')
    at = put(out, put(out, at, b',"track_record":'), track_record)
    if snapshot.alert_kind == MOVE and shown:
        at = put_decimal(out, put(out, at, b',"from":'), snapshot.move_from)
        at = put_time(out, put(out, at, b',"since":'), snapshot.move_since)
    if not opened:
        at = _word(out, put(out, at, b',"reason":'), _REASONS, snapshot.reason)
    if snapshot.reason == _RESOLVED:
        at = put_flag(out, put(out, at, b',"right":'), snapshot.alert_outcome == snapshot.outcome)
    return put(out, at, b"}")


@hot
def _of_alert(subject: Subject, which: int) -> float:
    """A vector's number for the alert's outcome, as it is published."""
    numbers = figures.vector(subject.measured, subject.width, which)
    return _rounded(numbers[subject.snapshot.alert_outcome], _UNIT)


@hot
def _rounded(number: float, unit: float) -> float:
    return float(np.rint(number * unit) / unit)


@inner
def _heading(out: Bytes, at: int, subject: Subject) -> int:
    at = _word(out, put(out, at, b'"question_id":'), subject.text, ID)
    at = put_count(out, put(out, at, b',"version":'), subject.snapshot.version)
    return put_time(out, put(out, at, b',"ts":'), subject.snapshot.ts)


@inner
def _question(out: Bytes, at: int, text: Bytes, title: int) -> int:
    at = put(out, put_text(out, put(out, at, b',"title":'), text, title), b',"outcomes":[')
    width, name = open_container(text, item(text, OUTCOMES))
    for _ in range(width):
        at, name = put(out, put_text(out, at, text, name), b","), open_text(text, name)[1]
    return put(out, at - 1, b"]")


@inner
def _outcome(out: Bytes, at: int, text: Bytes, outcome: int) -> int:
    outcomes = text[item(text, OUTCOMES) :]
    return _word(out, put(out, at, b',"outcome":'), outcomes, outcome)


@inner
def _alert_id(out: Bytes, at: int, subject: Subject) -> int:
    if not subject.snapshot.alert_version:
        return put(out, at, b"null")
    at = put_escaped(out, put(out, at, b'"'), subject.text, item(subject.text, ID))
    at = put_count(out, put(out, at, b":"), subject.snapshot.alert_version)
    if subject.snapshot.alert_kind != ESCAPE:
        at = put_escaped(out, put(out, at, b":"), _KINDS, item(_KINDS, subject.snapshot.alert_kind))
    return put(out, at, b'"')


@inner
def _scores(out: Bytes, at: int, scored: Floats, ordered: bool) -> int:
    at = put_count(out, put(out, at, b',"scores":{"days":'), whole(scored[scores.DAYS_SCORED]))
    for pool in range(len(scores.POOL_NAMES)):
        own = scored[pool * SCORES :]
        at = put(out, _word(out, put(out, at, b","), _POOLS, pool), b':{"final":')
        at = put(out, _score(out, at, own[scores.FINAL :], ordered), b',"daily":')
        at = put(out, _score(out, at, own[scores.DAILY :], ordered), b"}")
    return put(out, at, b"}")


@inner
def _score(out: Bytes, at: int, score: Floats, ordered: bool) -> int:
    at = put_decimal(out, put(out, at, b'{"brier":'), score[BRIER])
    at = put_decimal(out, put(out, at, b',"accuracy":'), score[ACCURACY])
    if ordered:
        at = put_decimal(out, put(out, at, b',"rps":'), score[RPS])
    return put(out, at, b"}")


@inner
def _vector(out: Bytes, at: int, subject: Subject, which: int, unit: float) -> int:
    if not subject.shown:
        return put(out, at, b"null")
    at, numbers = put(out, at, b"["), figures.vector(subject.measured, subject.width, which)
    for j in range(len(numbers)):
        at = put(out, put_decimal(out, at, _rounded(numbers[j], unit)), b",")
    return put(out, at - 1, b"]")


@inner
def _number(out: Bytes, at: int, shown: bool, number: float) -> int:
    return put_decimal(out, at, number) if shown else put(out, at, b"null")


@inner
def _word(out: Bytes, at: int, words: Bytes, n: int) -> int:
    return put_text(out, at, words, item(words, n))


@inner
def item(data: Bytes, n: int) -> int:
    """Where a packed array's nth item is, or NONE past its end."""
    length, first = open_container(data, whole(0))
    return skip(data, first, n) if n < length else NONE
