"""Write JSON values from compiled code. Each takes where to write, and returns where it ended."""

import math

import numpy as np

from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.packing import NIL, byte_at, open_text
from hullwatch._native.spans import Bytes
from hullwatch.times import DAY, SECOND

DECIMALS = 12  # well past what matters, and short of the last bits, which depend on arrival order
DIGITS = 12  # the same for a number of any size
GIVEN_DIGITS = 15  # for one that a user gave: as many as always survive being a float
NUMBER_BYTES = GIVEN_DIGITS + 9
ESCAPED_BYTES = 6  # the most that one byte of text becomes
_UNIT = 10**DECIMALS
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])
_TINY = 1e-290
_ZERO, _QUOTE, _BACKSLASH, _SPACE = b'0"\\ '


@hot
def put(out: Bytes, at: int, text: bytes | Bytes) -> int:
    for i in range(len(text)):
        out[np.uint64(at + i)] = text[i]
    return at + len(text)


@hot
def _put_digits(out: Bytes, at: int, value: int, digits: int) -> int:
    rest, ten = np.uint64(value), np.uint64(10)
    for place in range(digits):
        out[np.uint64(at + digits - 1 - place)] = rest % ten + np.uint64(_ZERO)
        rest //= ten
    return at + digits


@inner
def put_count(out: Bytes, at: int, value: int) -> int:
    """A whole number, as 64 unsigned bits."""
    digits, rest = 1, np.uint64(value)
    while rest >= np.uint64(10):
        digits, rest = digits + 1, rest // np.uint64(10)
    return _put_digits(out, at, value, digits)


@inner
def put_flag(out: Bytes, at: int, flag: bool) -> int:
    return put(out, at, b"true") if flag else put(out, at, b"false")


@inner
def put_decimal(out: Bytes, at: int, number: float) -> int:
    """A number under 1,000 in size, to DECIMALS places, less the zeros at its end."""
    units = round(number * _UNIT)
    integer, fraction = divmod(abs(units), _UNIT)
    at = put(out, put_count(out, put(out, at, b"-") if units < 0 else at, integer), b".")
    if not fraction:
        return put(out, at, b"0")
    at = _put_digits(out, at, fraction, whole(DECIMALS))
    while out[np.uint64(at - 1)] == _ZERO:
        at -= 1
    return at


@inner
def put_number(out: Bytes, at: int, number: float, digits: int) -> int:
    """A number of any size, to so many significant digits; null if it is not finite."""
    if not math.isfinite(number):
        return put(out, at, b"null")
    size = abs(number)
    if size < _TINY:
        return put(out, at, b"0.0")
    at = put(out, at, b"-") if number < 0 else at
    if size < _POWERS[digits] and size == int(size):
        return put(out, put_count(out, at, int(size)), b".0")
    exponent = math.floor((math.frexp(size)[1] - 1) * math.log10(2))  # right, or one too low
    mantissa = _scaled(size, digits - 1 - exponent)
    while mantissa >= _POWERS[digits]:
        exponent += 1
        mantissa = _scaled(size, digits - 1 - exponent)
    while mantissa % 10 == 0:
        mantissa, digits = mantissa // 10, digits - 1
    if -5 <= exponent < 16:
        return _put_with_point(out, at, mantissa, digits - 1 - exponent)
    at = _put_with_point(out, at, mantissa, digits - 1) - 2 * (digits == 1)
    return put_count(
        out, put(out, at, b"e-") if exponent < 0 else put(out, at, b"e"), abs(exponent)
    )


@hot
def _scaled(size: float, power: int) -> int:
    return whole(np.rint(size * _POWERS[power] if power >= 0 else size / _POWERS[-power]))


@inner
def _put_with_point(out: Bytes, at: int, mantissa: int, decimals: int) -> int:
    if decimals <= 0:
        at = _put_digits(out, put_count(out, at, mantissa), whole(0), -decimals)
        return put(out, at, b".0")
    integer, fraction = divmod(mantissa, whole(_POWERS[min(decimals, 18)]))
    return _put_digits(out, put(out, put_count(out, at, integer), b"."), fraction, decimals)


@inner
def put_date(out: Bytes, at: int, days: int) -> int:
    """Days since 1970, without quotes. After Hinnant's `civil_from_days`: years begin in March."""
    era, day = divmod(days + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    at = put(out, _put_digits(out, at, 400 * era + year + (month >= 10), whole(4)), b"-")
    at = put(out, _put_digits(out, at, (month + 2) % 12 + 1, whole(2)), b"-")
    return _put_digits(out, at, day - (153 * month + 2) // 5 + 1, whole(2))


@inner
def put_time(out: Bytes, at: int, microseconds: int) -> int:
    """RFC 3339, in UTC."""
    seconds, fraction = divmod(microseconds % DAY, SECOND)
    at = put(out, put_date(out, put(out, at, b'"'), microseconds // DAY), b"T")
    at = put(out, _put_digits(out, at, seconds // 3600, whole(2)), b":")
    at = put(out, _put_digits(out, at, seconds // 60 % 60, whole(2)), b":")
    at = _put_digits(out, at, seconds % 60, whole(2))
    if fraction:
        at = _put_digits(out, put(out, at, b"."), fraction, whole(6))
    return put(out, at, b'Z"')


@inner
def put_escaped(out: Bytes, at: int, data: Bytes, text: int) -> int:
    """The packed string at `text`, without quotes."""
    start, stop = open_text(data, text)
    for i in range(start, stop):
        byte = byte_at(data, i)
        if byte < _SPACE:
            at = _put_digits(out, put(out, at, b"\\u"), byte >> 4, whole(3))
            byte = b"0123456789abcdef"[byte & 15]
        elif byte in (_QUOTE, _BACKSLASH):
            at = put(out, at, b"\\")
        out[np.uint64(at)], at = byte, at + 1
    return at


@inner
def put_text(out: Bytes, at: int, data: Bytes, text: int) -> int:
    """The packed string at `text`; null where that is negative, or holds None."""
    if text < 0 or data[text] == NIL:
        return put(out, at, b"null")
    return put(out, put_escaped(out, put(out, at, b'"'), data, text), b'"')
