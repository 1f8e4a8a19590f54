from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints


@takes_tables
def import_(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="CSV, TSV, Excel or Parquet files, or folders or zip files of them.",
            readable=False,
        ),
    ],
    hints: Hints,
    output: Annotated[
        Path, Option(metavar="FILE", readable=False, help="The log; - is standard output.")
    ] = Path("-"),
    refused: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="List every unusable row, as CSV."),
    ] = None,
) -> None:
    """Turn spreadsheets into an event log in time order.

    Says on standard error what it understood, and which rows it could not use.
    """
    from hullwatch_worker.common.errors import UsageError
    from hullwatch_worker.common.outputs import STANDARD, Output, check_distinct
    from hullwatch_worker.tables.account import Account, RefusedRow
    from hullwatch_worker.tables.export import csv_rows
    from hullwatch_worker.tables.importing import import_tables

    check_distinct(files, {"--output": output} | ({"--refused": refused} if refused else {}))
    if output == refused == STANDARD:
        raise UsageError("--output and --refused cannot both be standard output")
    account = Account()
    try:
        imported = import_tables(files, hints, account)
    finally:  # the list matters most when no row was usable
        if refused:
            with Output(refused) as listing:
                listing.write_lines(csv_rows([RefusedRow._fields, *account.refusals()], first=True))
    with Output(output) as log:
        for lines, _ in imported.batches():
            log.write_lines(lines)
