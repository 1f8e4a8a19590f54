from pathlib import Path
from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints


@takes_tables
def report(
    logs: options.Logs,
    hints: Hints,
    output: Annotated[
        Path, Option(metavar="FILE", readable=False, help="The page; - is standard output.")
    ] = Path("report.html"),
    json: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Also write its numbers as JSON.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Of the generated twin.")] = 0,
    min_crowd: Annotated[
        int | None, Option(help="Fewest forecasters for a day to count. Default: 5.")
    ] = None,
    margin: options.Margin = None,
    config: options.Config = None,
) -> None:
    """Analyse logs as one web page: escapes, scores and figures, beside a generated twin."""
    from hullwatch_worker.commands.logfiles import Logs
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.errors import UsageError
    from hullwatch_worker.common.outputs import STANDARD, check_distinct
    from hullwatch_worker.report.document import write_report

    rules = settings.load(config, min_crowd=min_crowd, margin=margin)
    source = Logs(logs, hints)
    paths = {"--output": output} | ({"--json": json} if json else {})
    check_distinct([*logs, *filter(None, [config])], paths)
    if output == json == STANDARD:
        raise UsageError("--output and --json cannot both be standard output")
    write_report(source, rules, seed, output, json)
