"""Metaculus's tables. A numeric question's forecast is a CDF on a grid that the question fixes."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np

from hullwatch import times
from hullwatch.events import quoted
from hullwatch_worker.tables import estimates
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.dates import Dates, looks_like_a_time
from hullwatch_worker.tables.numeric.quantities import DATE
from hullwatch_worker.tables.questions import Quantity, Questions, as_yes_or_no, items
from hullwatch_worker.tables.table import BLANKS, Table

_NUMERIC = ("numeric", "discrete", "date")
_TYPES = ("binary", "multiple_choice", "", *_NUMERIC)
_RANGE = ("type", "range_min", "range_max", "zero_point", "grid", "open_min", "open_max")
_BEYOND = ("below_lower_bound", "above_upper_bound")
_STEPS = 200  # of a CDF, but for a discrete question's, which has a step for each outcome
_NUMPY = re.compile(r"np\.float64\(([^()]*)\)")  # as NumPy prints an item of a list
_decode = msgspec.json.Decoder(list[float]).decode

Grid = list[float]


def prepare(tables: list[Table], questions: Questions) -> list[Table]:
    grids: dict[str, Grid | RowError] = {}
    for table in tables:
        if "crowd_size" in table.columns:
            rows = zip(table.cells("forecaster"), table.cells("crowd_size"), strict=True)
            methods = [method if size else "" for method, size in rows]
            table.skip(methods, bool, "of the site's own aggregates,")
        if due := table.columns.pop("due_at", None):  # an open question has no actual close yet
            table.columns["closes_at"].cells = [
                cell if actual in BLANKS else actual
                for actual, cell in zip(table.cells("closes_at"), due.cells, strict=True)
            ]
        table.skip(table.cells("type"), lambda kind: kind.lower() not in _TYPES, "whose type is")
        _describe(table, questions, grids)
    for table in tables:
        if "forecaster" in table.columns:
            _read_cdfs(table, grids)
    return tables


def _describe(table: Table, questions: Questions, grids: dict[str, Grid | RowError]) -> None:
    dates, results = Dates(table), table.cells("resolution")
    for i, (name, kind, *cells) in enumerate(table.keys("question", *_RANGE)):
        if results[i] in _BEYOND:
            results[i] = ""
            table.note("a question that resolved beyond its range has no value, and stays open")
        if kind.lower() in _NUMERIC and name not in grids:
            try:
                grid = grids[name] = _grid(dates, *cells[:4])
                questions[name].quantity = _quantity(kind.lower(), grid, *cells[4:])
            except RowError as error:
                grids[name] = error


def _grid(dates: Dates, low: str, high: str, zero_point: str, listed: str) -> Grid:
    def number(cell: str) -> float:
        dated = looks_like_a_time(cell) and not cell.replace(".", "").isdigit()
        return (dates.read(cell) or 0) / times.SECOND if dated else float(cell)

    try:
        if listed not in BLANKS:
            grid = _undo_rounding(np.array([*map(number, items(_NUMPY.sub(r"\1", listed)))]))
        elif zero_point in BLANKS:
            grid = np.linspace(number(low), number(high), _STEPS + 1)
        else:  # the distances from the zero point grow by a constant factor
            zero = number(zero_point)
            with np.errstate(invalid="ignore"):
                grid = zero + np.geomspace(number(low) - zero, number(high) - zero, _STEPS + 1)
            grid[[0, -1]] = number(low), number(high)
    except (ValueError, IndexError):
        grid = np.zeros(2)
    if not (np.isfinite(grid).all() and len(grid) > 1 and (np.diff(grid) > 0).all()):
        raise RowError("no range", "its question's range is missing, or does not rise")
    points: Grid = grid.tolist()
    return points


def _undo_rounding(grid: np.ndarray) -> np.ndarray:
    """The site cuts a date question's grid to whole days, so a short one repeats them."""
    values, firsts = np.unique(grid, return_index=True)
    if len(values) == len(grid) or len(values) < 2:
        return grid
    step = (values[-1] - values[0]) / firsts[-1]
    end = values[-1] + step * (len(grid) - firsts[-1])
    return np.asarray(np.interp(np.arange(len(grid)), [*firsts, len(grid)], [*values, end]))


def _quantity(kind: str, grid: Grid, open_min: str, open_max: str) -> Quantity:
    """Only a closed end is a bound. A date's is widened, as it may have been cut to its day."""
    slack = times.DAY / times.SECOND if kind == "date" else 0
    half = len(grid) // 2
    stretched = grid[-1] - grid[-1 - half] > 1.05 * (grid[half] - grid[0])
    return Quantity(
        min=grid[0] if as_yes_or_no(open_min) == "no" or open_min == "f" else None,
        max=grid[-1] + slack if as_yes_or_no(open_max) == "no" or open_max == "f" else None,
        scale="log" if stretched and grid[0] > 0 and kind != "date" else "linear",
        unit=DATE if kind == "date" else "",
    )


def _read_cdfs(table: Table, grids: dict[str, Grid | RowError]) -> None:
    usable = [True] * len(table.rows)
    for i, (name, kind, cell) in enumerate(table.keys("question", "type", "cdf")):
        if cell in BLANKS and name not in grids and kind.lower() not in _NUMERIC:
            continue
        try:
            cause = f"no table gives the range of {quoted(name)}; add question_data.csv"
            grid = grids.get(name) or RowError("no range", cause)
            if isinstance(grid, RowError):
                raise RowError(grid.kind, grid.cause)
            chances = _chances(cell)
            table.estimates[table.rows[i]] = estimates.cdf(_resampled(grid, len(chances)), chances)
        except RowError as error:
            table.refuse(table.rows[i], error)
            usable[i] = False
    table.keep(usable)
    if cdfs := table.columns.get("cdf"):
        cdfs.cells = [""] * len(table.rows)  # they are most of the table's memory


def _chances(cell: str) -> list[float]:
    try:
        return _decode(f"[{_NUMPY.sub(_inside, cell).strip('[]{}')}]")  # PostgreSQL has braces
    except msgspec.DecodeError:
        raise RowError("a bad CDF", f"{quoted(cell)} is not a list of numbers") from None


def _inside(found: re.Match[str]) -> str:
    return found[1]


def _resampled(grid: Grid, count: int) -> Sequence[float]:
    if count == len(grid):
        return grid
    places = np.linspace(0, len(grid) - 1, count)
    return [float(f"{x:.12g}") for x in np.interp(places, np.arange(len(grid)), grid)]
