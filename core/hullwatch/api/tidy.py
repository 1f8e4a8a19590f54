"""Records as tidy DataFrames: a column for each field, and a row for each outcome or level.

The columns follow from the records' types, so a new field needs nothing here.
"""

import importlib
import types
import typing
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec
import narwhals.stable.v2 as nw
import numpy as np

from hullwatch.numeric.levels import LEVELS
from hullwatch.records import Aggregate, Alert, Day, StandingForecast

_MERGED = "hull", "numeric"  # their fields join those of the record that holds them
_DTYPES: dict[object, Any] = {
    bool: nw.Boolean,
    int: nw.Int64,
    float: nw.Float64,
    str: nw.String,
    datetime: nw.Datetime("us", "UTC"),
}
_VECTOR = list[float]


class _Column(NamedTuple):
    kind: Any
    values: list[Any]


def frame(records: Sequence[Any], kind: type, question: Aggregate | None, library: Any) -> Any:
    columns: dict[str, _Column] = {}
    if question:
        columns["question_id"] = _Column(str, [question.question_id] * len(records))
    for name, column in _fields(records, kind, ""):
        if name in columns:  # a question has either a categorical value or a numeric one
            pairs = zip(columns[name].values, column.values, strict=True)
            column = _Column(column.kind, [a if b is None else b for a, b in pairs])
        columns[name] = column
    rows = None
    if kind is Alert:
        _keep_own_outcome(columns, records)
    elif kind in (Aggregate, Day, StandingForecast):
        rows, columns = _lengthened(columns, records, question)
    series = {}
    for name, column in columns.items():
        one = _series(name, column, library)
        if rows is not None and len(one) < len(rows):
            one = nw.maybe_reset_index(one[rows])
        series[name] = one.to_native()
    # Not narwhals's `from_dict`, which drops the time zone of pandas's columns.
    return importlib.import_module(library).DataFrame(series)


def _fields(records: Sequence[Any], kind: type, prefix: str) -> Iterator[tuple[str, _Column]]:
    names = getattr(kind, "__struct_encode_fields__", None)  # as in the JSON
    hints = typing.get_type_hints(kind)
    fields = getattr(kind, "__struct_fields__", hints)
    for field, name in zip(fields, names or fields, strict=True):
        values = [None if record is None else getattr(record, field) for record in records]
        yield from _flattened(prefix + name, hints[field], values)


def _flattened(name: str, hint: Any, values: list[Any]) -> Iterator[tuple[str, _Column]]:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        hint = typing.get_args(hint)[0]
    origin = typing.get_origin(hint)
    if origin is Literal:
        yield name, _Column(str, values)
    elif isinstance(hint, type) and issubclass(hint, msgspec.Struct):
        if name == "hull" or values.count(None) < len(values) or not values:
            yield from _fields(values, hint, "" if name in _MERGED else f"{name}.")
    elif name == "probabilities":
        yield "probability", _Column(_VECTOR, [list(given.values()) for given in values])
    elif origin is dict:
        for key in dict.fromkeys(chain.from_iterable(filter(None, values))):
            inner = [given.get(key) if given else None for given in values]
            yield from _flattened(f"{name}.{key}", typing.get_args(hint)[1], inner)
    elif origin is not list or hint == _VECTOR:  # a list of records is a table of its own
        yield name, _Column(hint, values)


def _keep_own_outcome(columns: dict[str, _Column], alerts: Sequence[Alert]) -> None:
    del columns["outcomes"]
    places = [a.outcomes.index(a.outcome) if a.outcome in a.outcomes else None for a in alerts]
    for name, (kind, values) in columns.items():
        if kind == _VECTOR:
            pairs = zip(values, places, strict=True)
            columns[name] = _Column(
                float, [v[j] if v and j is not None else None for v, j in pairs]
            )


def _lengthened(
    columns: dict[str, _Column], records: Sequence[Any], question: Aggregate | None
) -> tuple[Any, dict[str, _Column]]:
    """Which record each row is of, and the columns, of which the vectors now have a row each."""
    outcomes = [(question or record).outcomes for record in records]
    levels = LEVELS.tolist()
    widths = [len(names) or len(levels) for names in outcomes]
    renamed = {"outcome": "resolution", "quantiles": "quantile"}
    keys = {
        "outcome": _Column(str, _end_to_end(outcomes, widths)),
        "level": _Column(float, _end_to_end([not names and levels for names in outcomes], widths)),
    }
    long: dict[str, _Column] = {}
    for name, (kind, values) in columns.items():
        if kind == _VECTOR and name != "levels":
            long |= keys  # before the first of them
            long[renamed.get(name, name)] = _Column(float, _end_to_end(values, widths))
        elif name not in ("outcomes", "levels"):
            long[renamed.get(name, name)] = _Column(kind, values)
    return np.arange(len(records)).repeat(widths), long


def _end_to_end(vectors: Sequence[Any], widths: list[int]) -> list[Any]:
    padded = (vector or [None] * width for vector, width in zip(vectors, widths, strict=True))
    return list(chain.from_iterable(padded))


def _series(name: str, column: _Column, library: Any) -> nw.Series[Any]:
    kind, values = column
    dtype = _DTYPES.get(kind)
    if kind is date:
        return nw.new_series(name, np.array(values, "M8[D]"), backend=library)
    if kind is bytes:
        values, dtype = [value.decode(errors="backslashreplace") for value in values], nw.String
    elif typing.get_origin(kind) is tuple:
        values = [list(value or ()) for value in values]
        dtype = nw.List(nw.String) if library == "polars" else None  # pandas's needs pyarrow
    elif library == "pandas" and kind in (int, bool) and None in values:
        dtype = nw.Float64 if kind is int else None  # as pandas itself would hold them
    return nw.new_series(name, values, dtype, backend=library)
