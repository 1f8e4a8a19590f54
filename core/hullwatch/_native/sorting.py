"""Sorts for compiled code, which cannot call NumPy's. None takes over n log n steps.

*Pairs* are a flat array of floats, each finite value followed by a number that goes along with it.
"""

import math

import numpy as np

from hullwatch._native.arrays import Floats, Rows, copy_many
from hullwatch._native.compiled import hot, inner, whole, wide

_FEW = 24  # up to here, insertion is quickest
_CACHED = 16384  # more pairs than this are first split into parts that fit the processor's cache
_PARTS = 1024
_SAMPLE = 15


@hot
def spare_size(count: int) -> int:
    """The floats that `sort_pairs` needs beside that many pairs."""
    return 3 * count + min(count, _CACHED) + _PARTS


@inner
def sort_pairs(pairs: Floats, spare: Floats) -> None:
    """A stable bucket sort, which takes about n steps however the values are spread."""
    count = len(pairs) // 2
    other, rest = spare[: 2 * count], spare[2 * count : spare_size(count)].view(np.int32)
    if count <= _CACHED:
        _sort_part(pairs, other, rest)
        copy_many(other, pairs)
        return
    ends, rest = rest[:_PARTS], rest[_PARTS:]
    _distribute(pairs, other, rest[:count], ends)
    start = 0
    for part in range(_PARTS):
        stop = 2 * whole(ends[part])
        _sort_part(other[start:stop], pairs[start:stop], rest)
        start = stop


@inner
def _sort_part(source: Floats, target: Floats, rest: Rows) -> None:
    """Sort into the target, and spoil the source."""
    count = len(source) // 2
    if count <= _FEW:
        copy_many(source, target)
    else:
        ends = rest[count : count + 2 * min(count, _CACHED)]
        if _distribute(source, target, rest[:count], ends) > _FEW:
            start = 0
            for bucket in range(len(ends)):
                stop = 2 * whole(ends[bucket])
                if stop - start > 2 * _FEW:
                    _merge_sort(target[start:stop], source[start:stop])
                start = stop
    _insertion_sort(target)


@inner
def _distribute(source: Floats, target: Floats, buckets: Rows, ends: Rows) -> int:
    """Group the pairs in rising buckets. Note where each ends, and give the largest's size."""
    count = len(buckets)
    for j in range(_SAMPLE):
        target[2 * j] = source[2 * ((2 * j + 1) * count // (2 * _SAMPLE + 1))]
    centre, scale = _centre_and_scale(target[: 2 * _SAMPLE])
    _choose_buckets(source, centre, scale, buckets, ends)
    for i in range(count):
        ends[np.uint32(buckets[i])] += 1
    start, largest = 0, 0
    for bucket in range(len(ends)):
        size = whole(ends[bucket])
        ends[bucket] = start
        start, largest = start + size, max(largest, size)
    for i in range(count):
        chosen = np.uint32(buckets[i])
        place = whole(np.uint32(ends[chosen]))  # type: ignore[arg-type]
        ends[chosen] = place + 1
        target[2 * place], target[2 * place + 1] = source[2 * i], source[2 * i + 1]
    return largest


@inner
def _centre_and_scale(sample: Floats) -> tuple[float, float]:
    """The median, and the shortest range that holds about half and is not just one value."""
    _insertion_sort(sample)
    centre, scale = sample[_SAMPLE - 1], math.inf
    for i in range(0, _SAMPLE, 2):
        if sample[i + _SAMPLE - 1] > sample[i]:
            scale = min(scale, sample[i + _SAMPLE - 1] - sample[i])
    return centre, scale if scale < math.inf else max(abs(centre), 1.0)


@wide
def _choose_buckets(pairs: Floats, centre: float, scale: float, buckets: Rows, ends: Rows) -> None:
    # x / (1 + |x|), so that a wild value cannot crowd the others into one bucket. Written so,
    # rounding cannot put a greater value in an earlier bucket.
    half = (len(ends) - 1) / 2
    for i in range(len(buckets)):
        gap = pairs[2 * i] - centre
        buckets[i] = int(half + half * math.copysign(1 - scale / (scale + abs(gap)), gap))
    for bucket in range(len(ends)):
        ends[bucket] = 0


@inner
def _insertion_sort(pairs: Floats) -> None:
    for i in range(len(pairs) // 2 - 1):
        if pairs[2 * i + 2] < pairs[2 * i]:
            value, along, j = pairs[2 * i + 2], pairs[2 * i + 3], 2 * i + 2
            while j > 0 and value < pairs[j - 2]:
                pairs[j], pairs[j + 1] = pairs[j - 2], pairs[j - 1]
                j -= 2
            pairs[j], pairs[j + 1] = value, along


@inner
def _merge_sort(pairs: Floats, other: Floats) -> None:
    run = 16
    for start in range(0, len(pairs), run):
        _insertion_sort(pairs[start : start + run])
    while run < len(pairs):
        for middle in range(run, len(pairs), 2 * run):
            if pairs[middle] < pairs[middle - 2]:
                copy_many(pairs[middle - run : middle], other)
                merge_pairs(other[:run], pairs[middle : middle + run], pairs[middle - run :])
        run *= 2


@inner
def merge_pairs(first: Floats, second: Floats, target: Floats) -> None:
    """Merge two sorted arrays of pairs. Among equal values, the first's come first."""
    i = j = 0
    while i < len(first) or j < len(second):
        if j == len(second) or (i < len(first) and first[i] <= second[j]):
            target[i + j], target[i + j + 1] = first[i], first[i + 1]
            i += 2
        else:
            target[i + j], target[i + j + 1] = second[j], second[j + 1]
            j += 2


@inner
def median_of_pairs(pairs: Floats, spare: Floats) -> float:
    """It leaves them sorted."""
    sort_pairs(pairs, spare)
    count = len(pairs) // 2
    return float(pairs[(count - 1) // 2 * 2] + pairs[count // 2 * 2]) / 2


@inner
def heapsort(array: Floats, step: int) -> None:
    """Sort every `step`th number, where there is no room to spare."""
    size = (len(array) + step - 1) // step
    rising = True
    for i in range(1, size):
        rising &= array[(i - 1) * step] <= array[i * step]
    if rising:
        return
    unheaped = size // 2
    while size > 1:
        if unheaped > 0:
            unheaped -= 1
        else:
            size -= 1
            array[0], array[size * step] = array[size * step], array[0]
        parent, child, value = unheaped, 2 * unheaped + 1, array[unheaped * step]
        while child < size:
            if child + 1 < size:
                child += whole(array[child * step] < array[(child + 1) * step])
            if value >= array[child * step]:
                break
            array[parent * step] = array[child * step]
            parent, child = child, 2 * child + 1
        array[parent * step] = value
