from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hullwatch_worker.cli import options
from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints


@takes_tables
def demo(
    hints: Hints,
    logs: Annotated[
        list[Path] | None,
        Argument(
            metavar="[LOG...]",
            readable=False,
            help="Event logs or tables. Default: a simulated crowd.",
        ),
    ] = None,
    stay: Annotated[
        bool, Option("--stay", help="Without a terminal too, keep running until stopped.")
    ] = False,
    min_crowd: options.MinCrowd = None,
    margin: options.Margin = None,
    config: options.Config = None,
) -> None:
    """Watch a crowd on a local Kafka, Redis and worker.

    On a terminal it shows questions and alerts live, until Ctrl-C. Anywhere else it feeds the
    worker, prints a summary and exits. It leaves no process or data behind.
    """
    from hullwatch_worker.common import settings
    from hullwatch_worker.demo.running import run_demo
    from hullwatch_worker.kafka.bulk import prepare_for_bulk

    rules = settings.load_for_engine(config, min_crowd=min_crowd, margin=margin)
    prepare_for_bulk()
    run_demo(logs or [], hints, rules, stay=stay)
