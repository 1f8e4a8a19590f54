"""Read an object of numbers by number, such as `quantiles`, straight from valid JSON.

msgspec would make two Python objects for each entry, which costs more than all else that is done
with such a forecast. Whatever is in doubt here is left for it.
"""

import math

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.packing import FIXMAP, byte_at
from hullwatch._native.spans import Bytes

_OPEN, _CLOSE, _QUOTE, _ESCAPE, _SPACE = b'{}"\\ '
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"
_POWERS = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_MOST_DIGITS = 10**18


@inner
def read_pairs(data: Bytes, at: int, numbers: Floats) -> tuple[int, int]:
    """Write keys and values by turns. Return how many, or 0 if in doubt, and where it ends."""
    start, count = at, 0
    while byte_at(data, at) == _OPEN or count:
        at = _past_space(data, at + 1)
        if byte_at(data, at) != _QUOTE:
            break
        key, at = _read_number(data, at + 1)
        if byte_at(data, at) != _QUOTE:
            break
        value, at = _read_number(data, _past_space(data, _past_space(data, at + 1) + 1))
        if math.isnan(key + value):
            break
        numbers[count], numbers[count + 1] = key, value
        at, count = _past_space(data, at), count + 2
        if byte_at(data, at) == _CLOSE:
            return count, at + 1
    return 0, _end_of(data, start)


@inner
def _end_of(data: Bytes, at: int) -> int:
    """JSON is ASCII outside its strings, and the MessagePack key or container after it is not."""
    quoted = False
    while at < len(data) and (quoted or byte_at(data, at) < FIXMAP):
        quoted ^= byte_at(data, at) == _QUOTE
        at += 1 + (byte_at(data, at) == _ESCAPE)
    return at


@hot
def _past_space(data: Bytes, at: int) -> int:
    while byte_at(data, at) <= _SPACE:
        at += 1
    return at


@hot
def _read_digits(data: Bytes, at: int, digits: int) -> tuple[int, int]:
    """Append those that come next. Too many give _MOST_DIGITS."""
    digit = byte_at(data, at) - _ZERO
    while 0 <= digit <= 9:
        digits = digits * 10 + digit if digits < _MOST_DIGITS // 10 else _MOST_DIGITS
        at, digit = at + 1, byte_at(data, at + 1) - _ZERO
    return digits, at


@hot
def _read_number(data: Bytes, at: int) -> tuple[float, int]:
    """The nearest float, or NaN; and where it ends."""
    negative = byte_at(data, at) == _MINUS
    first, power = at + negative, 0
    digits, at = _read_digits(data, first, whole(0))
    if at == first:
        return math.nan, at
    if byte_at(data, at) == _POINT:
        first = at + 1
        digits, at = _read_digits(data, first, digits)
        power = first - at
    if byte_at(data, at) | 0x20 == _E:
        sign = byte_at(data, at + 1)
        first = at + 1 + (sign in (_MINUS, _PLUS))
        exponent, at = _read_digits(data, first, whole(0))
        if at == first:
            return math.nan, at
        power += -exponent if sign == _MINUS else exponent
    if digits > 2**53 or abs(power) >= len(_POWERS):
        value = _nearest(digits, power)
    else:  # both are exact, so one operation rounds correctly (Clinger 1990)
        value = digits * _POWERS[power] if power >= 0 else digits / _POWERS[-power]
    return -value if negative else value, at


@inner
def _nearest(digits: int, power: int) -> float:
    """To digits × 10^power, for more digits than a float holds: divide, then add what was lost."""
    if digits >= _MOST_DIGITS or not -len(_POWERS) < power <= 0:
        return math.nan
    rounded, divisor = float(digits), float(_POWERS[-power])
    quotient = rounded / divisor
    product = quotient * divisor
    (a, b), (c, d) = _halves(quotient), _halves(divisor)
    product_error = a * c - product + a * d + b * c + b * d  # exactly (Dekker 1971)
    lost = (rounded - product - product_error + float(digits - int(rounded))) / divisor
    value = quotient + lost * (1 + 1e-9)
    return value if value == quotient + lost * (1 - 1e-9) else math.nan  # too near a tie


@hot
def _halves(number: float) -> tuple[float, float]:
    """Two parts of 26 bits, whose products are exact."""
    scaled = number * (2**27 + 1)
    high = scaled - (scaled - number)
    return high, number - high
