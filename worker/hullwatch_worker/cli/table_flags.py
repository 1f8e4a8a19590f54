"""The flags that settle how a table is read, for every command that takes tables."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.tables.hints import DateOrder, DecimalMark, Hints, PresetName, Scale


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
        Scale | None,
        Option(help="Of a table's probabilities that have no % sign; odds are decimal."),
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(help="The decimal mark, for a table's weights such as 1,234.")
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
    return Hints(columns, preset, sheet or (), encoding, date_order, zone, scale, decimal)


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
