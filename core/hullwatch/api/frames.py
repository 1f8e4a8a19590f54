"""A DataFrame's rows as JSON events, made a column at a time."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hullwatch._native.allocator import collector_paused
from hullwatch._native.arrays import Integers
from hullwatch._native.spans import Spans
from hullwatch.api.values import ENCODER, ERRORS, FLAGS, NAMES, NULLS, encoded, tidied
from hullwatch.events import RECEIVED_FIELD, TYPES, quoted
from hullwatch.ingest.objects import members, objects, time_values

FIELDS = {"type", RECEIVED_FIELD}.union(*(struct.__struct_fields__ for struct in TYPES.values()))
Frame = nw.DataFrame[Any]


def as_frame(source: object, *, strict: bool) -> Frame | None:
    """With the columns that matter, or None for what is no DataFrame.

    Columns that are no event's field matter only to the rule `strict`, which refuses them.
    """
    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return None
    names = frame.collect_schema().names() if isinstance(frame, nw.LazyFrame) else frame.columns
    index = nw.maybe_get_index(frame)
    levels = [] if index is None else [n for n in index.names if n in FIELDS and n not in names]
    if levels:
        frame, names = nw.from_native(frame.to_native().reset_index(levels)), [*levels, *names]
    if names and not {"question_id", "type"} & set(names):
        raise ValueError(
            f"the DataFrame has no column `question_id`, only {quoted(names)}; "
            "name its columns as an event's fields"
        )
    frame = frame.select([n for n in names if n in FIELDS or (strict and isinstance(n, str))])
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def as_texts(frame: Frame) -> Spans:
    """One for each row. An empty cell is a field left out."""
    with collector_paused():
        columns = {name: _column(frame.get_column(name)) for name in frame.columns}
    nulls = []
    for kind, fields in NULLS.items() if "type" in columns else ():
        if fields[0] in columns:
            rows, given = columns["type"]
            wanted = b',"type":' + encoded(kind)
            alike = np.flatnonzero(given.lengths == len(wanted))
            rows = rows[alike[np.array([text == wanted for text in given.select(alike)], np.bool_)]]
            for field in columns.keys() & fields:
                rows = np.setdiff1d(rows, columns[field][0])
            nulls.append((rows, members(fields[0], b"null\n" * len(rows))))
    return objects(len(frame), [*columns.values(), *nulls])


def _column(series: nw.Series[Any]) -> tuple[Integers, Spans]:
    """The rows that have a value, and each one's JSON."""
    name, dtype = series.name, series.dtype
    present = ~series.is_null()
    rows = np.flatnonzero(present.to_numpy())
    if len(rows) < len(series):
        series = series.filter(present)
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return rows, members(name, time_values(series.to_numpy().astype("M8[us]").view(np.int64)))
    values = series.to_list()
    if not _is_tidy(series, values):
        values = [_filled(name, v) if type(v) is dict else tidied(name, v) for v in values]
        if any(value is None for value in values):  # such as NaN in polars, which is not null
            rows = rows[[value is not None for value in values]]
            values = [value for value in values if value is not None]
    try:
        return rows, members(name, ENCODER.encode_lines(values))
    except ERRORS:
        return rows, members(name, b"".join([encoded(value) + b"\n" for value in values]))


def _filled(name: str, struct: dict[str, Any]) -> dict[str, Any] | None:
    """A column of structs gives each row every row's keys. Only `numeric` says something empty."""
    filled = {key: value for key, value in struct.items() if value is not None}
    return filled if filled or name == "numeric" else None


def _is_tidy(series: nw.Series[Any], values: list[Any]) -> bool:
    if series.dtype.is_float():
        return series.name not in (*NAMES, *FLAGS) and bool(series.is_finite().all())
    return set(map(type, values)) <= {str, int, bool, list, np.ndarray}
