"""The flags that settle how a table is read, for every command that takes tables."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import Option

from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.tables.hints import DateOrder, DecimalMark, Hints, PresetName, QuantityHints


def _hints(
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="What a table's column is, as in forecaster=Tipster."),
    ] = None,
    preset: Annotated[
        PresetName | None, Option(help="Tables in a published layout. Default: by their columns.")
    ] = None,
    sheet: Annotated[
        list[str] | None, Option(metavar="NAME", help="Read only these sheets of a workbook.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of CSV files, such as cp1252. Default: UTF-8.")
    ] = None,
    date_order: Annotated[
        DateOrder | None, Option(help="Of a table's dates such as 01/02/2026.")
    ] = None,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Of a table's times, such as Europe/Paris. Default: UTC."),
    ] = None,
    scale: Annotated[
        Literal["fraction", "percent", "odds", "linear", "log"] | None,
        Option(help="Of a table's numbers: probabilities, decimal odds, or amounts (linear, log)."),
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(help="The decimal mark, for a table's numbers such as 1,234.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="PERCENT", help="The chance from a table's low to its high. Default: 90."),
    ] = None,
    threshold: Annotated[
        list[float] | None,
        Option(metavar="NUMBER", help="Also ask whether a table's amounts will be above this."),
    ] = None,
    least: Annotated[
        float | None, Option("--min", metavar="NUMBER", help="The least that an amount can be.")
    ] = None,
    most: Annotated[
        float | None, Option("--max", metavar="NUMBER", help="The most that an amount can be.")
    ] = None,
    unit: Annotated[
        str | None, Option(metavar="NAME", help="Of a table's amounts, such as kg.")
    ] = None,
) -> Hints:
    import zoneinfo

    from hullwatch_worker.tables.roles import parse_column

    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {encoding} is not a text encoding, such as cp1252") from None
    try:
        zone = zoneinfo.ZoneInfo(timezone) if timezone else None
    except (KeyError, ValueError, OSError):
        raise UsageError(f"--timezone {timezone} is not a zone, such as Europe/Paris") from None
    columns = tuple(map(parse_column, column or ()))
    if interval is not None and not 1 <= interval < 100:
        raise UsageError(f"--interval {interval:g} must be a percentage below 100, such as 80")
    of_amounts = scale if scale == "linear" or scale == "log" else None
    of_chances = None if scale == "linear" or scale == "log" else scale
    quantity = _checked(QuantityHints(least, most, of_amounts, unit, tuple(threshold or ())))
    return Hints(
        columns,
        preset,
        sheet or (),
        encoding,
        date_order,
        zone,
        of_chances,
        decimal,
        quantity,
        interval,
    )


def _checked(quantity: QuantityHints) -> QuantityHints | None:
    from hullwatch.events import MAX_NAME, MAX_THRESHOLDS, MAX_VALUE

    low, high = quantity.min, quantity.max
    if not all(abs(number or 0) <= MAX_VALUE for number in (low, high, *quantity.thresholds)):
        raise UsageError(f"--min, --max and --threshold must be numbers up to {MAX_VALUE:g}")
    if low is not None and high is not None and low >= high:
        raise UsageError(f"--min {low:g} must be below --max {high:g}")
    if len(quantity.thresholds) > MAX_THRESHOLDS:
        raise UsageError(f"a question has at most {MAX_THRESHOLDS} thresholds")
    if len(quantity.unit or "") > MAX_NAME:
        raise UsageError(f"--unit has at most {MAX_NAME} characters")
    return None if quantity == QuantityHints() else quantity


def takes_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer these flags in place of the command's parameter `hints`, which gets them."""
    flags = inspect.signature(_hints).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        hints = _hints(**{name: arguments.pop(name) for name in flags})
        command(**arguments, hints=hints)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "hints"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
