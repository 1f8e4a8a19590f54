"""Write requests and read replies by aiokafka's schemas, in a fraction of its calls.

aiokafka makes three calls for each number, and copies a batch of records at each of six levels.
Here neighbouring numbers are packed together, and a batch stays in pieces until the end.
"""

import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import groupby
from typing import Any

from aiokafka.protocol import types

Piece = bytes | memoryview
Write = Callable[[Any, list[Piece]], None]  # appends a value's bytes to the list
Read = Callable[[BytesIO], Any]

_CODES = {types.Int8: "b", types.Int16: "h", types.Int32: "i", types.Int64: "q", types.Boolean: "?"}
_LENGTH = struct.Struct(">i")


@functools.cache
def writer(field: Any) -> Write:
    """A field of bytes is given as a list of pieces."""
    if type(field) is types.Schema:
        runs = [(at, numbers, writer(first)) for at, numbers, first in _runs(field)]

        def write(value: Sequence[Any], out: list[Piece]) -> None:
            for at, numbers, write_one in runs:
                if numbers:
                    out.append(numbers.pack(*value[at]))
                else:
                    write_one(value[at.start], out)

    elif type(field) is types.Array:
        write_item = writer(field.array_of)

        def write(value: Sequence[Any], out: list[Piece]) -> None:
            out.append(_LENGTH.pack(-1 if value is None else len(value)))
            for item in value or ():
                write_item(item, out)

    elif field is types.Bytes:

        def write(value: Sequence[Any], out: list[Piece]) -> None:
            out += _LENGTH.pack(sum(map(len, value))), *value

    else:
        is_text = type(field) is types.String  # and so one of a few names
        encode = functools.lru_cache(field.encode) if is_text else field.encode

        def write(value: Sequence[Any], out: list[Piece]) -> None:
            out.append(encode(value))

    return write


@functools.cache
def reader(field: Any) -> Read:
    """Its function raises ValueError or struct.error at bytes that do not fit the schema."""
    if type(field) is types.Schema:
        runs = [(numbers, reader(first)) for _, numbers, first in _runs(field)]

        def read(data: BytesIO) -> Any:
            values: tuple[Any, ...] = ()
            for numbers, read_one in runs:
                values += numbers.unpack(data.read(numbers.size)) if numbers else (read_one(data),)
            return values

    elif type(field) is types.Array:
        read_item = reader(field.array_of)

        def read(data: BytesIO) -> Any:
            [count] = _LENGTH.unpack(data.read(_LENGTH.size))
            return None if count < 0 else [read_item(data) for _ in range(count)]

    else:
        read = field.decode
    return read


def _runs(schema: Any) -> Iterator[tuple[slice, struct.Struct | None, Any]]:
    """Each run of numbers with its packing, and each other field alone; and the first field."""
    at = 0
    for are_numbers, group in groupby(schema.fields, _CODES.__contains__):
        fields = list(group)
        for run in [fields] if are_numbers else [[field] for field in fields]:
            codes = "".join(_CODES.get(field, "") for field in run)
            numbers = struct.Struct(f">{codes}") if are_numbers else None
            yield slice(at, at := at + len(run)), numbers, run[0]
