"""Hand Python objects to compiled code, as MessagePack.

Python takes 50 ns or more to look at one attribute of one object. msgspec packs a whole object in
that time, and these read back the forms that it writes. They trust their input.
"""

from typing import Any

import msgspec
import numpy as np

from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.spans import Bytes

FIXMAP, FIXARRAY, FIXSTR, NIL, TRUE = 0x80, 0x90, 0xA0, 0xC0, 0xC3
EXT8, FLOAT64, UINT8, INT8, FIXEXT4, FIXEXT8 = b"\xc7\xcb\xcc\xd0\xd6\xd7"
BIN8, FLOAT32, FIXEXT1 = b"\xc4\xca\xd4"
STR8, STR32, ARRAY16, ARRAY32, MAP16, NEGATIVE = b"\xd9\xdb\xdc\xdd\xde\xe0"

pack = msgspec.msgpack.Encoder().encode


def packed(value: Any) -> Bytes:
    return np.frombuffer(pack(value), np.uint8)


def unpack_array(items: bytes, count: int) -> Any:
    return msgspec.msgpack.decode(bytes([ARRAY32]) + count.to_bytes(4) + items)


@hot
def byte_at(data: Bytes, at: int) -> int:
    return whole(data[np.uint64(at)])  # unsigned, or Numba tests for a position from the end


@hot
def big_endian(data: Bytes, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value = value << 8 | byte_at(data, at + byte)
    return value


@hot
def is_array(form: int) -> bool:
    return FIXARRAY <= form < FIXSTR or ARRAY16 <= form <= ARRAY32


@hot
def is_text(form: int) -> bool:
    return FIXSTR <= form < NIL or STR8 <= form <= STR32


@hot
def open_container(data: Bytes, at: int) -> tuple[int, int]:
    """An array's or a map's length, and where its first item is."""
    form = byte_at(data, at)
    if form < ARRAY16:
        return form & 0x0F, at + 1
    size = 2 << (form & 1)
    return big_endian(data, at + 1, size), at + 1 + size


@hot
def open_text(data: Bytes, at: int) -> tuple[int, int]:
    """Where a string's UTF-8 starts and stops."""
    form = byte_at(data, at)
    if form < NIL:
        return at + 1, at + 1 + (form & 0x1F)
    size = 1 << (form - STR8)
    return at + 1 + size, at + 1 + size + big_endian(data, at + 1, size)


@inner
def read_integer(data: Bytes, at: int) -> tuple[int, bool, int]:
    """Its magnitude as 64 unsigned bits, whether it is negative, and where it ends."""
    form = byte_at(data, at)
    if form < FIXMAP or form >= NEGATIVE:
        return min(form, 256 - form), form >= NEGATIVE, at + 1
    size = 1 << (form & 3)
    bits, spare = big_endian(data, at + 1, size), 64 - 8 * size
    negative = form >= INT8 and bits << spare < 0
    return -(bits << spare >> spare) if negative else bits, negative, at + 1 + size


@inner
def skip(data: Bytes, at: int, values: int) -> int:
    """Where the next so many values end."""
    while values:
        form, values = byte_at(data, at), values - 1
        if is_text(form):
            at = open_text(data, at)[1]
        elif FIXMAP <= form < FIXSTR or ARRAY16 <= form < NEGATIVE:
            length, at = open_container(data, at)
            values += length if is_array(form) else 2 * length
        elif NIL <= form <= TRUE:
            at += 1
        elif form in (FLOAT32, FLOAT64):
            at += 5 if form == FLOAT32 else 9
        elif BIN8 <= form < FLOAT32:  # a length, then for an extension its type, then the bytes
            size = 1 << (form - BIN8) % 3
            at += 1 + size + (form >= EXT8) + big_endian(data, at + 1, size)
        elif FIXEXT1 <= form < STR8:
            at += 2 + (1 << form - FIXEXT1)
        else:
            at = read_integer(data, at)[2]
    return at
