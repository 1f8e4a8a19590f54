"""Write one snapshot as JSON, in the shape that `records` declares.

Each function takes where to write, and returns where it ended. A test holds the text to what
msgspec would make of the same record.
"""

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, inner, view, whole
from hullwatch._native.packing import NIL, TRUE, open_container, packed
from hullwatch._native.printing import (
    put,
    put_count,
    put_date,
    put_decimal,
    put_flag,
    put_text,
    put_time,
)
from hullwatch._native.spans import Bytes
from hullwatch.engine.publish import figures, json_groups, json_numeric, scores
from hullwatch.engine.publish.figures import FLAG, FORECASTERS, VECTOR
from hullwatch.engine.publish.json_parts import (
    DISTANCE_UNIT,
    ID,
    KIND,
    KINDS,
    ORDERED,
    OUTCOMES,
    TAGS,
    TITLE,
    UNIT,
    Subject,
    item,
    put_alert_id,
    put_given,
    put_share,
    put_shares,
    put_word,
    put_words,
    rounded,
)
from hullwatch.engine.state.layout import ALERT, CLOSE_REASONS, DAY_END, NONE, STILL_OPEN, reason
from hullwatch.engine.state.stored_layout import ANNULLED, MOVE, OPEN, RESOLVED
from hullwatch.records import THRESHOLD_SIDES, Aggregate, Hull, Status
from hullwatch.scoring import ACCURACY, BRIER, RPS, SCORES
from hullwatch.times import NEVER, NO_TIME

STATUSES: dict[int, Status] = {OPEN: "open", RESOLVED: "resolved", ANNULLED: "annulled"}
_STATUSES = packed([STATUSES.get(status) for status in range(max(STATUSES) + 1)])
_REASONS, _POOLS, _SIDES = packed(CLOSE_REASONS), packed(scores.POOL_NAMES), packed(THRESHOLD_SIDES)
_ERASED, _RESOLVED = reason("erased"), reason("resolved")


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


@inner
def aggregate(out: Bytes, at: int, subject: Subject, settings: Bytes, names: Bytes) -> int:
    snapshot, measured, shown, text = subject
    at = _heading(out, put(out, at, b"{"), subject)
    at = put_word(out, put(out, at, b',"status":'), _STATUSES, snapshot.status)
    at = _question(out, at, subject, item(text, TITLE))
    at = put_count(out, put(out, at, b',"forecasters":'), whole(measured[FORECASTERS]))
    at = _figures(out, at, subject) if shown and not snapshot.numeric else put(out, at, _HIDDEN)
    at = _alert_id(out, put(out, at, b',"alert_id":'), subject)
    at = put(out, put(out, at, b',"settings":'), settings)
    at = _tags(out, _optional_fields(out, at, subject), text)
    if snapshot.numeric:
        at = json_numeric.numeric(out, at, subject)
    at = json_groups.pools_and_groups(out, at, subject, names)
    if snapshot.record == DAY_END:
        at = put(out, put_date(out, put(out, at, b',"day":"'), snapshot.day), b'"')
    return put(out, at, b"}")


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
            at = put_decimal(out, at, rounded(subject.measured[which], unit))
    return put(out, at, _BETWEEN[written:])


@inner
def _optional_fields(out: Bytes, at: int, subject: Subject) -> int:
    snapshot, measured, shown, text = subject
    ordered_at, kind_at = item(text, ORDERED), item(text, KIND)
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
    if snapshot.outcome != NONE and not snapshot.numeric:
        at = _outcome(out, at, subject, snapshot.outcome)
        scored = measured[figures.figures_size(snapshot.width) :]
        if shown and scored[scores.DAYS_SCORED]:
            at = _scores(out, at, scored, ordered)
    if snapshot.embargoed or (measured[FORECASTERS] and not shown):
        at = put(out, at, b',"withheld":true')
    return at


@inner
def alert(out: Bytes, at: int, subject: Subject, track_record: Bytes) -> int:
    snapshot, measured, shown, text = subject
    opened, erased = snapshot.reason == STILL_OPEN, snapshot.reason == _ERASED
    lead = _of_alert(subject, figures.VOTE) - _of_alert(subject, figures.HIGH)
    at = _alert_id(out, put(out, at, b'{"alert_id":'), subject)
    at = put_word(out, put(out, at, b',"kind":'), KINDS, snapshot.alert_kind)
    at = put(out, at, b',"state":"opened",' if opened else b',"state":"closed",')
    title = NONE if erased else item(text, TITLE)
    at = _question(out, _heading(out, at, subject), subject, title)
    at = _outcome(out, at, subject, snapshot.alert_outcome)
    at = put_count(out, put(out, at, b',"forecasters":'), whole(measured[FORECASTERS]))
    at = put(out, at, b',"distance":')
    at = put_share(out, at, shown, measured[figures.DISTANCE], DISTANCE_UNIT)
    at = put_share(out, put(out, at, b',"lead":'), shown, lead, UNIT)
    at = _vector(out, put(out, at, b',"average":'), subject, figures.AVERAGE, UNIT)
    at = _vector(out, put(out, at, b',"vote":'), subject, figures.VOTE, UNIT)
    at = put(out, at, b',"probability":')
    at = put_share(out, at, shown, _of_alert(subject, figures.CONSENSUS), UNIT)
    at = put(out, at, b',"level":"routine"' if snapshot.alert_routine else b',"level":"warning"')
    at = put(out, put(out, at, b',"track_record":'), track_record)
    if snapshot.alert_kind == MOVE and shown:
        at = put_decimal(out, put(out, at, b',"from":'), snapshot.move_from)
        at = put_time(out, put(out, at, b',"since":'), snapshot.move_since)
    if not opened:
        at = put_word(out, put(out, at, b',"reason":'), _REASONS, snapshot.reason)
    if snapshot.reason == _RESOLVED:
        at = put_flag(out, put(out, at, b',"right":'), snapshot.alert_outcome == snapshot.outcome)
    at = _tags(out, at, text)  # even once erased, so that whoever heard it open hears it close
    if snapshot.numeric:
        at = put_given(out, put(out, at, b',"threshold":'), snapshot.threshold)
        at = json_numeric.unit_if_any(out, at, text)
    return put(out, at, b"}")


@hot
def _of_alert(subject: Subject, which: int) -> float:
    """A vector's number for the alert's outcome, as it is published."""
    numbers = figures.vector(subject.measured, subject.snapshot.width, which)
    return rounded(numbers[subject.snapshot.alert_outcome], UNIT)


@inner
def _heading(out: Bytes, at: int, subject: Subject) -> int:
    at = put_word(out, put(out, at, b'"question_id":'), subject.text, ID)
    at = put_count(out, put(out, at, b',"version":'), subject.snapshot.version)
    return put_time(out, put(out, at, b',"ts":'), subject.snapshot.ts)


@inner
def _question(out: Bytes, at: int, subject: Subject, title: int) -> int:
    at = put(out, put_text(out, put(out, at, b',"title":'), subject.text, title), b',"outcomes":')
    return put_words(out, at, _outcomes(subject))


@view
def _outcomes(subject: Subject) -> Bytes:
    if subject.snapshot.numeric and subject.snapshot.record == ALERT:
        return _SIDES
    return subject.text[item(subject.text, OUTCOMES) :]


@inner
def _outcome(out: Bytes, at: int, subject: Subject, outcome: int) -> int:
    return put_word(out, put(out, at, b',"outcome":'), _outcomes(subject), outcome)


@hot
def _alert_id(out: Bytes, at: int, subject: Subject) -> int:
    own = subject.snapshot
    return put_alert_id(out, at, subject, own.alert_kind, own.alert_version, own.threshold)


@inner
def _tags(out: Bytes, at: int, text: Bytes) -> int:
    tags = item(text, TAGS)
    if tags == NONE or not open_container(text, tags)[0]:
        return at
    return put_words(out, put(out, at, b',"tags":'), text[tags:])


@inner
def _scores(out: Bytes, at: int, scored: Floats, ordered: bool) -> int:
    at = put_count(out, put(out, at, b',"scores":{"days":'), whole(scored[scores.DAYS_SCORED]))
    for pool in range(len(scores.POOL_NAMES)):
        own = scored[pool * SCORES :]
        at = put(out, put_word(out, put(out, at, b","), _POOLS, pool), b':{"final":')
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
    numbers = figures.vector(subject.measured, subject.snapshot.width, which)
    return put_shares(out, at, subject.shown, numbers, unit)
