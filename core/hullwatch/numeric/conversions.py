"""Turn each form of numeric forecast into its values at the 23 levels."""

import math

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import codes, hot, inner, whole
from hullwatch._native.sorting import heapsort
from hullwatch.events import TOLERANCE
from hullwatch.numeric.levels import COUNT, LARGEST, LEVELS, SCORES, inward, normal_score

FORMS = QUANTILES, CDF, BINS, SAMPLES, POINT = codes(1, 6)

_FAULTS = codes(0, 13)
_VALID, _TOO_FEW, _NOT_A_NUMBER, _TOO_LARGE, _NOT_POSITIVE, _OUT_OF_RANGE = _FAULTS[:6]
_PERCENTAGES, _REPEATED, _LONE, _GRID_FALLS, _CDF_FALLS, _NEGATIVE, _NO_MASS = _FAULTS[6:]

_SAME_LEVEL = 1e-12  # so that 0.15000000000000002 is 0.15
_LOG_LARGEST, _LOG_LEAST = math.log(LARGEST), -708.0  # whose exp is still a normal float


def explain(form: int, fault: int) -> str:
    """Put into words why `convert` turned a forecast down."""
    values, shares, enough = {
        QUANTILES: ("`quantiles`", "the levels of `quantiles`", "`quantiles` needs a level"),
        CDF: ("`cdf.x`", "`cdf.p`", "`cdf` needs two points or more"),
        BINS: ("`bins.edges`", "`bins.p`", "`bins` needs two edges or more that are not null"),
        SAMPLES: ("`samples`", "", "`samples` needs one number or more"),
        POINT: ("`value`", "", "`value` needs one number"),
    }[form]
    span = "above 0 and below 1" if form == QUANTILES else "from 0 to 1"
    outer = ", and only the first and the last may be null" if form == BINS else ""
    return {
        _TOO_FEW: enough,
        _NOT_A_NUMBER: f"{values} must not be NaN{outer}",
        _TOO_LARGE: f"{values} must be from -1e100 to 1e100",
        _NOT_POSITIVE: f"{values} must be above 0 on a log scale",
        _OUT_OF_RANGE: f"{shares} must each be {span}",
        _PERCENTAGES: f"{shares} must each be {span}; they look like percentages",
        _REPEATED: f"{shares} must all be different",
        _LONE: "`quantiles` needs two levels or more, or 0.5 alone",
        _GRID_FALLS: f"{values} must be in rising order",
        _CDF_FALLS: "`cdf.p` must never fall, since it is cumulative; a histogram goes in `bins`",
        _NEGATIVE: "`bins.p` must each be from 0 to 1e100",
        _NO_MASS: "`bins.p` must not all be 0",
    }[fault]


@inner
def convert(form: int, given: Floats, low: float, high: float, log: bool, out: Floats) -> int:
    """Write a forecast's inward values, kept within the outward bounds. Give 0, or a fault.

    `given` has levels and values by turns (QUANTILES), all x and then all p (CDF), or the edges,
    NaN for an open one, and then p (BINS). It may be sorted in place.
    """
    least = max(inward(low, log), _LOG_LEAST if log else -LARGEST)
    most = min(inward(high, log), _LOG_LARGEST if log else LARGEST)
    if form == QUANTILES and _is_standard(given, log):
        for k in range(COUNT):
            out[k] = given[2 * k + 1]
        if log:
            for k in range(COUNT):
                out[k] = math.log(out[k])
        fault = _VALID
    elif form == QUANTILES:
        fault = _from_quantiles(given, least, most, log, out)
    elif form == CDF:
        fault = _from_cdf(given, log, out)
    elif form == BINS:
        fault = _from_bins(given, log, out)
    else:
        fault = _from_samples(given, least, most, log, out)
    if fault == _VALID:
        for k in range(COUNT):  # rounding must not make them fall, and adding 0 turns −0 into 0
            least = max(out[k], least)
            out[k] = min(least, most) + 0.0
    return fault


@hot
def _is_standard(given: Floats, log: bool) -> bool:
    """Whether these are valid values at the stored levels, in order."""
    if len(given) != 2 * COUNT:
        return False
    standard, last = True, 5e-324 if log else -LARGEST
    for k in range(COUNT):
        standard &= (abs(given[2 * k] - LEVELS[k]) <= _SAME_LEVEL) & (given[2 * k + 1] >= last)
        last = given[2 * k + 1]
    return standard and last <= LARGEST


@inner
def check_value(value: float, log: bool) -> int:
    """The fault in one outward value, or 0."""
    if math.isnan(value):
        return _NOT_A_NUMBER
    if abs(value) > LARGEST:
        return _TOO_LARGE
    return _NOT_POSITIVE if log and value <= 0 else _VALID


@inner
def _check_values(values: Floats, step: int, log: bool) -> int:
    for i in range(0, len(values), step):
        fault = check_value(values[i], log)
        if fault != _VALID:
            return fault
    return _VALID


@inner
def _clipped(value: float, least: float, most: float, log: bool) -> float:
    return min(max(inward(value, log), least), most)


@inner
def _from_quantiles(given: Floats, least: float, most: float, log: bool, out: Floats) -> int:
    """Straight lines in the normal score of the level. The outer ones carry on into the tails."""
    count, two = len(given) // 2, whole(2)
    if count == 0:
        return _TOO_FEW
    fault = _VALID
    for i in range(count):
        if not 0 < given[2 * i] < 1:
            fault = max(fault, _PERCENTAGES if 1 < given[2 * i] <= 100 else _OUT_OF_RANGE)
    if fault == _VALID:
        fault = _check_values(given[1:], two, log)
    if fault != _VALID:
        return fault
    heapsort(given, two)
    heapsort(given[1:], two)  # apart from the levels, which repairs a crossing
    if count == 1:
        lone = abs(given[0] - 0.5) > _SAME_LEVEL
        return _LONE if lone else _from_samples(given[1:], least, most, log, out)
    for i in range(1, count):
        if given[2 * i] - given[2 * i - 2] <= _SAME_LEVEL:
            return _REPEATED

    k, z1, u1 = 0, normal_score(given[0]), _clipped(given[1], least, most, log)
    for i in range(1, count):
        z0, u0, level = z1, u1, given[2 * i]
        z1, u1 = normal_score(level), _clipped(given[2 * i + 1], least, most, log)
        while k < COUNT and (LEVELS[k] <= level + _SAME_LEVEL or i == count - 1):
            if abs(LEVELS[k] - level) <= _SAME_LEVEL:
                out[k] = u1
            elif abs(LEVELS[k] - given[2 * i - 2]) <= _SAME_LEVEL:
                out[k] = u0
            else:  # from the nearer end, since the other may dwarf it
                z, u = (z0, u0) if SCORES[k] - z0 < z1 - SCORES[k] else (z1, u1)
                out[k] = u + (SCORES[k] - z) * (u1 - u0) / (z1 - z0)
            k += 1
    return _VALID


@inner
def _from_samples(given: Floats, least: float, most: float, log: bool, out: Floats) -> int:
    """Linear sample quantiles, the default of R and NumPy."""
    last = len(given) - 1
    fault = _check_values(given, whole(1), log) if last >= 0 else _TOO_FEW
    if fault != _VALID:
        return fault
    heapsort(given, whole(1))
    for k in range(COUNT):
        position = LEVELS[k] * last
        i = int(position + TOLERANCE)
        out[k] = _clipped(given[i], least, most, log)
        if position - i > TOLERANCE:
            out[k] += (position - i) * (_clipped(given[i + 1], least, most, log) - out[k])
    return _VALID


@inner
def _from_cdf(given: Floats, log: bool, out: Floats) -> int:
    grid, cdf = given[: len(given) // 2], given[len(given) // 2 :]
    fault = _check_grid(grid, log)
    if fault != _VALID:
        return fault
    for i in range(len(cdf)):
        if not -TOLERANCE <= cdf[i] <= 1 + TOLERANCE:
            return _PERCENTAGES if 1 < cdf[i] <= cdf[-1] <= 100 + TOLERANCE else _OUT_OF_RANGE
        if i > 0 and cdf[i] < cdf[i - 1] - TOLERANCE:
            return _CDF_FALLS
    _from_grid(grid, cdf[1:], 0.0, cdf[0], cdf[-1], log, out)
    return _VALID


@inner
def _from_bins(given: Floats, log: bool, out: Floats) -> int:
    count = len(given) // 2
    if count == 0:
        return _TOO_FEW
    edges, masses = given[: count + 1], given[count + 1 :]
    start, stop = whole(math.isnan(edges[0])), count - whole(math.isnan(edges[count]))
    fault = _check_grid(edges[start : stop + 1], log)
    if fault != _VALID:
        return fault
    total = 0.0
    for i in range(count):
        if not -TOLERANCE <= masses[i] <= LARGEST:
            return _NEGATIVE
        total += max(masses[i], 0.0)
    if total == 0:
        return _NO_MASS
    first = start * max(masses[0], 0.0) / total
    last = 1 - (count - stop) * max(masses[-1], 0.0) / total
    _from_grid(edges[start : stop + 1], masses[start:stop], total, first, last, log, out)
    return _VALID


@inner
def _check_grid(grid: Floats, log: bool) -> int:
    fault = _check_values(grid, whole(1), log) if len(grid) >= 2 else _TOO_FEW
    for i in range(1, len(grid)):
        if fault == _VALID and grid[i] < grid[i - 1]:
            return _GRID_FALLS
    return fault


@inner
def _from_grid(
    grid: Floats, steps: Floats, total: float, first: float, last: float, log: bool, out: Floats
) -> None:
    """Invert a CDF that runs from `first` to `last`, and is linear between the grid's points.

    `steps` has each step's part of `total`, or where that is 0, the CDF at the end of each step.
    Past an end of the grid, a normal tail goes through that end and the middle of the grid's mass.
    """
    middle = (first + last) / 2
    centre = _invert(grid, steps, total, first, middle, log)
    for k in range(COUNT):
        if first - TOLERANCE <= LEVELS[k] <= last + TOLERANCE:
            out[k] = _invert(grid, steps, total, first, LEVELS[k], log)
            continue
        end, level = (grid[0], first) if LEVELS[k] < first else (grid[-1], last)
        out[k] = inward(end, log)
        if last - first >= 4 * TOLERANCE:
            z = normal_score(level)
            out[k] += (SCORES[k] - z) * (out[k] - centre) / (z - normal_score(middle))


@inner
def _invert(
    grid: Floats, steps: Floats, total: float, first: float, level: float, log: bool
) -> float:
    """The least inward x at which the CDF reaches a level."""
    i, before, after = 0, first, first
    while after < level - TOLERANCE and i < len(steps):
        before, after = after, after + max(steps[i], 0.0) / total if total > 0 else steps[i]
        i += 1
    end = inward(grid[i], log)
    if i == 0 or after <= level + TOLERANCE:
        return end
    start = inward(grid[i - 1], log)
    return start + (end - start) * (level - before) / (after - before)
