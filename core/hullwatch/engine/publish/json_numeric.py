"""Write an aggregate's `numeric`."""

import msgspec

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import inner, whole
from hullwatch._native.packing import NIL, packed
from hullwatch._native.printing import DIGITS, put, put_count, put_flag, put_number
from hullwatch._native.spans import Bytes
from hullwatch.engine.publish import figures, quantiles, scores
from hullwatch.engine.publish.json_parts import (
    AXIS,
    DISTANCE_UNIT,
    UNIT,
    Subject,
    item,
    put_alert_id,
    put_given,
    put_share,
    put_values,
    put_word,
)
from hullwatch.engine.state.catalog import Axis
from hullwatch.engine.state.stored_layout import ESCAPE, GREATEST, LEAST, RESOLVED, VALUE
from hullwatch.numeric.levels import COUNT, LEVELS
from hullwatch.records import Quantiles

_POOL_COUNT, _POOLS = len(Quantiles.__struct_fields__), packed(Quantiles.__struct_fields__)
_SCALE, _UNIT = (whole(Axis.__struct_fields__.index(field)) for field in ("scale", "unit"))
_LEVELS = b',"levels":' + msgspec.json.encode(LEVELS.tolist())
_SIDE_NAMES = "average", "vote", "consensus", "low", "high"
_SIDE_KEYS, _SIDES = packed(_SIDE_NAMES), tuple(map(figures.position, _SIDE_NAMES))
_SCORED_POOLS = len(scores.NUMERIC_POOL_NAMES)


@inner
def numeric(out: Bytes, at: int, subject: Subject) -> int:
    snapshot, measured, shown, text = subject
    axis, at = measured[quantiles.AXIS :], put(out, at, b',"numeric":{')
    for i in range(_POOL_COUNT):
        values = measured[quantiles.POOLS + i * COUNT :][:COUNT]
        at = put(
            out, put_values(out, put(out, put_word(out, at, _POOLS, i), b":"), shown, values), b","
        )
    at = put_given(out, put(out, at, b'"min":'), axis[LEAST])
    at = put_given(out, put(out, at, b',"max":'), axis[GREATEST])
    at = put_word(out, put(out, at, b',"scale":'), text[item(text, AXIS) :], _SCALE)
    at = put_word(out, put(out, at, b',"unit":'), text[item(text, AXIS) :], _UNIT)
    at = put(out, put(out, at, _LEVELS), b',"thresholds":[')
    for part in range(snapshot.width // 2):
        at = put(out, _threshold(out, at, subject, quantiles.threshold(measured, part)), b",")
    at = put(out, at - (snapshot.width > 0), b"]")
    if snapshot.status == RESOLVED:
        at = put_given(out, put(out, at, b',"value":'), axis[VALUE])
        scored = measured[quantiles.size(snapshot.width) :]
        if shown and scored[scores.DAYS_SCORED]:
            at = _scores(out, at, scored)
    return put(out, at, b"}")


@inner
def unit_if_any(out: Bytes, at: int, text: Bytes) -> int:
    axis = text[item(text, AXIS) :]
    if axis[item(axis, _UNIT)] == NIL:
        return at
    return put_word(out, put(out, at, b',"unit":'), axis, _UNIT)


@inner
def _threshold(out: Bytes, at: int, subject: Subject, own: Floats) -> int:
    sides, at = own[quantiles.SIDES :], put_given(out, put(out, at, b'{"at":'), own[quantiles.AT])
    for i in range(len(_SIDES)):
        at = put(out, put_word(out, put(out, at, b","), _SIDE_KEYS, i), b":")
        at = put_share(out, at, subject.shown, figures.vector(sides, whole(2), _SIDES[i])[0], UNIT)
    at = put(out, at, b',"distance":')
    at = put_share(out, at, subject.shown, sides[figures.DISTANCE], DISTANCE_UNIT)
    at, version = put(out, at, b',"alert_id":'), whole(own[quantiles.ESCAPE_VERSION])
    return put(out, put_alert_id(out, at, subject, ESCAPE, version, own[quantiles.AT]), b"}")


@inner
def _scores(out: Bytes, at: int, scored: Floats) -> int:
    at = put_count(out, put(out, at, b',"scores":{"days":'), whole(scored[scores.DAYS_SCORED]))
    digits = whole(DIGITS)
    for pool in range(_SCORED_POOLS):
        final = scored[scores.FINAL + pool * scores.NUMERIC_SCORES :]
        daily = scored[scores.DAILY + pool * scores.NUMERIC_SCORES :]
        at = put_word(out, put(out, at, b","), _POOLS, pool)
        at = put_number(out, put(out, at, b':{"wis":'), final[scores.WIS], digits)
        at = put_number(out, put(out, at, b',"scaled_wis":'), final[scores.SCALED_WIS], digits)
        at = put_number(out, put(out, at, b',"error":'), final[scores.ERROR], digits)
        at = put_flag(out, put(out, at, b',"covered":{"50":'), final[scores.COVERED_50] > 0)
        at = put_flag(out, put(out, at, b',"90":'), final[scores.COVERED_90] > 0)
        at = put_number(out, put(out, at, b'},"daily_wis":'), daily[scores.WIS], digits)
        at = put(out, at, b',"daily_scaled_wis":')
        at = put(out, put_number(out, at, daily[scores.SCALED_WIS], digits), b"}")
    return put(out, at, b"}")
