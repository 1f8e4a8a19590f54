"""A table's forecasts, whole: each estimate with its question, forecaster, times and weight."""

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

import msgspec

from hullwatch import times
from hullwatch.events import quoted
from hullwatch.times import CLOCK_SLACK
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import Amounts
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.grouping import Grouping
from hullwatch_worker.tables.layouts import Estimate, Layout
from hullwatch_worker.tables.presets import Preset
from hullwatch_worker.tables.questions import Questions, TableQuestion
from hullwatch_worker.tables.table import BLANKS, Table, check_name


class TableForecast(msgspec.Struct, gc=False):
    """A forecast, or with neither outcomes nor a numeric estimate, a withdrawal."""

    time: int | None
    question: TableQuestion
    forecaster: str
    estimate: Estimate
    table: str
    row: int
    listed: bool = False  # the source fixes the outcomes' order, so a plain list is safe
    weight: float | None = None
    group: str | None = None
    until: int | None = None
    numeric: NumericEstimate | None = None


def read_entries(
    table: Table, layout: Layout, preset: Preset, questions: Questions, dates: Dates
) -> Iterator[TableForecast]:
    grouping = layout.grouping
    stamps = _stamps(table, grouping, preset, dates)
    asked = [*map(questions.__getitem__, grouping.cells("question"))]
    weights = _weights(table, grouping, layout)
    groups: Iterable[str | None] = repeat(None)
    if "group" in table.columns:
        groups = grouping.each(grouping.cells("group"), _group, None)
    ends = _ends(table, grouping, dates, stamps)
    estimates, numeric = layout.estimates(asked)  # last: a refused row must add no outcome
    grouping.refuse_faults()
    made = map(
        TableForecast, stamps, asked, grouping.cells("forecaster"), estimates, repeat(table.name),
        grouping.rows, repeat(preset.lettered), weights, groups, ends, numeric,
    )  # fmt: skip
    faults = grouping.faults
    return (entry for k, entry in enumerate(made) if k not in faults) if faults else made


def _stamps(table: Table, grouping: Grouping, preset: Preset, dates: Dates) -> list[int | None]:
    if "time" not in table.columns:
        return [None] * len(grouping.rows)
    cells, now = grouping.cells("time"), times.now()
    stamps, read = dates.read_plain(cells), functools.lru_cache(maxsize=1 << 12)(dates.read)
    for k in [k for k, stamp in enumerate(stamps) if stamp is None or stamp > now]:
        try:
            stamps[k] = _checked(table, preset, read(cells[k]), cells[k], now)
        except RowError as error:
            grouping.fail(k, error)
    return stamps


def _checked(table: Table, preset: Preset, stamp: int | None, cell: str, now: int) -> int:
    if stamp is None:
        raise RowError("no time", "the time is empty")
    if stamp > now and preset.dated_ahead:
        table.note("a round whose date is still to come is stamped now")
        return now
    if stamp > now + CLOCK_SLACK:
        cause = f"{quoted(cell)} is in the future; check the date, and --timezone"
        raise RowError("a future time", cause)
    return stamp


def _weights(table: Table, grouping: Grouping, layout: Layout) -> Iterable[float | None]:
    if "weight" not in table.columns:
        return repeat(None)
    stakes, cells = (
        Amounts(table, [table.columns["weight"], *layout.numeric]),
        grouping.cells("weight"),
    )
    first_rows = dict(zip(reversed(cells), reversed(grouping.rows), strict=True))
    return grouping.each(cells, lambda cell: stakes.weight(cell, first_rows[cell]), None)


def _group(cell: str) -> str | None:
    return None if cell in BLANKS else check_name(cell, "group")


def _ends(
    table: Table, grouping: Grouping, dates: Dates, stamps: list[int | None]
) -> Iterable[int | None]:
    if "until" not in table.columns:
        return repeat(None)
    cells, read = grouping.cells("until"), functools.lru_cache(maxsize=1 << 12)(dates.read)
    if "time" not in table.columns and any(cells):
        table.note("the forecasts have no times, so their end times are left out")
    ends: list[int | None] = [None] * len(cells)
    for k, (cell, stamp) in enumerate(zip(cells, stamps, strict=True)):
        try:
            ends[k] = _end(read, cell, stamp) if cell and stamp is not None else None
        except RowError as error:
            grouping.fail(k, error)
    return ends


def _end(read: Callable[..., int | None], cell: str, made: int) -> int | None:
    """When a forecast expires. If that is on its own day, with no time, it lasts the day."""
    if (end := read(cell)) is None or end >= made:
        return end
    if (end := read(cell, end_of_day=True)) is None or end >= made:
        return end
    raise RowError("an end before its start", f"{quoted(cell)} is before the forecast was made")
