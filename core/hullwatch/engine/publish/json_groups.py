"""Write an aggregate's `pools` and `by_group`."""

import math

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import inner, whole
from hullwatch._native.packing import open_container
from hullwatch._native.printing import put, put_count
from hullwatch._native.spans import Bytes
from hullwatch.engine.publish import groups
from hullwatch.engine.publish.groups import NAMED, SHOWN, SIZE
from hullwatch.engine.publish.json_parts import (
    UNIT,
    Subject,
    item,
    put_shares,
    put_values,
    put_word,
)
from hullwatch.engine.state.layout import Snapshot


@inner
def pools_and_groups(out: Bytes, at: int, subject: Subject, names: Bytes) -> int:
    """`names` is a packed pair: those of the pools, and those of the groups."""
    snapshot, sections = subject.snapshot, subject.measured[subject.snapshot.groups_at :]
    pool_names, group_names = names[item(names, whole(0)) :], names[item(names, whole(1)) :]
    named, count = open_container(pool_names, whole(0))[0], open_container(group_names, whole(0))[0]
    size = groups.section_size(groups.length_of(snapshot.width, snapshot.numeric != 0), named)
    at = _named(out, at, snapshot, sections, pool_names)
    if not count:
        return at
    at = put(out, at, b',"by_group":{')
    for group in range(count):
        section = sections[size * (1 + group) :]
        at = put(out, put_word(out, at, group_names, group), b':{"forecasters":')
        at = _usual(out, put_count(out, at, whole(section[SIZE])), snapshot, section)
        at = _named(out, at, snapshot, section, pool_names)
        if snapshot.embargoed or (section[SIZE] and not section[SHOWN]):
            at = put(out, at, b',"withheld":true')
        at = put(out, at, b"},")
    return put(out, at - 1, b"}")


@inner
def _usual(out: Bytes, at: int, snapshot: Snapshot, section: Floats) -> int:
    at = _pool(out, put(out, at, b',"average":'), snapshot, section, groups.AVERAGE)
    at = _pool(out, put(out, at, b',"consensus":'), snapshot, section, groups.CONSENSUS)
    if not section[SHOWN]:
        return at
    if snapshot.numeric:
        return _pool(out, put(out, at, b',"median":'), snapshot, section, groups.MEDIAN)
    at = _pool(out, put(out, at, b',"vote":'), snapshot, section, groups.VOTE)
    return _pool(out, put(out, at, b',"borda":'), snapshot, section, groups.BORDA)


@inner
def _named(out: Bytes, at: int, snapshot: Snapshot, section: Floats, names: Bytes) -> int:
    count = open_container(names, whole(0))[0]
    if not count:
        return at
    at = put(out, at, b',"pools":{')
    for i in range(count):
        at = put(out, put_word(out, at, names, i), b":")
        at = put(out, _pool(out, at, snapshot, section, NAMED + i), b",")
    return put(out, at - 1, b"}")


@inner
def _pool(out: Bytes, at: int, snapshot: Snapshot, section: Floats, which: int) -> int:
    pooled = groups.vector(section, groups.length_of(snapshot.width, snapshot.numeric != 0), which)
    shown = section[SHOWN] != 0 and not math.isnan(pooled[0])
    if snapshot.numeric:
        return put_values(out, at, shown, pooled)
    return put_shares(out, at, shown, pooled, UNIT)
