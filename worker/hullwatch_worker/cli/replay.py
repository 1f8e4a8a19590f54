from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints

Destination = Annotated[
    Path | None,
    Option(metavar="FILE", readable=False, help="Write them as JSON Lines; - is standard output."),
]


@takes_tables
def replay(
    logs: options.Logs,
    hints: Hints,
    aggregates: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write them as JSON Lines, or CSV to a .csv."),
    ] = None,
    alerts: Destination = None,
    dead_letters: Destination = None,
    scores: Annotated[
        Path | None,
        Option(
            metavar="FILE", readable=False, help="Each forecaster's, by question, as JSON Lines."
        ),
    ] = None,
    every: Annotated[
        Literal["end", "event", "1d"], Option(help="When a question's aggregate is written.")
    ] = "end",
    until: Annotated[
        str | None,
        Option(
            metavar="TIME", help="Pass deadlines up to this time, or `now`, and not only the log's."
        ),
    ] = None,
    min_crowd: options.MinCrowd = None,
    margin: options.Margin = None,
    strict: options.Strict = None,
    config: options.Config = None,
) -> None:
    """Run logs through the engine, with no servers.

    Prints a summary, to standard error when records go to standard output.
    """
    from hullwatch_worker.commands.logfiles import Logs
    from hullwatch_worker.commands.replaying import read_time, replay_into
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.errors import UsageError
    from hullwatch_worker.common.outputs import check_distinct
    from hullwatch_worker.kafka.bulk import prepare_for_bulk
    from hullwatch_worker.tables.files import is_csv, is_table

    rules = settings.load_for_engine(
        config, min_crowd=min_crowd, margin=margin, strict=strict, publish_scores=bool(scores)
    )
    if every != "end" and not aggregates:
        raise UsageError(f"--every {every} needs --aggregates FILE")
    wanted = {
        "--aggregates": aggregates,
        "--alerts": alerts,
        "--dead-letters": dead_letters,
        "--scores": scores,
    }
    paths = {flag: path for flag, path in wanted.items() if path}
    check_distinct([*logs, *filter(None, [config])], paths)
    for flag, path in paths.items():
        if is_table(path) and not (flag == "--aggregates" and is_csv(path)):
            raise UsageError(f"{flag} {path}: the only table written is --aggregates FILE.csv")
    source = Logs(logs, hints)
    prepare_for_bulk()
    replay_into(source, paths, rules, every, read_time(until))
