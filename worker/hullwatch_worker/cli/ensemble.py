from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hullwatch_worker.cli import options


def ensemble(
    hub: Annotated[
        Path, Argument(metavar="HUB", help="The folder that has model-output.", readable=False)
    ],
    round_id: Annotated[
        str | None, Option("--round", metavar="DATE", help="Default: the latest.")
    ] = None,
    model_id: Annotated[
        str, Option(metavar="TEAM-MODEL", help="The ensemble's name. Its files are never pooled.")
    ] = "hullwatch-ensemble",
    exclude: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Leave a model out; * is any text.")
    ] = None,
    pool: Annotated[
        Literal["consensus", "average", "median"], Option(help="What is written.")
    ] = "consensus",
    output: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            readable=False,
            help="A CSV file; - is standard output. Default: the model's own, in model-output.",
        ),
    ] = None,
    config: options.Config = None,
) -> None:
    """Write a forecast hub's ensemble for one round.

    Learns from the earlier rounds, and from the target data that was known before this one.
    """
    import re
    from datetime import date

    from hullwatch_worker.commands.ensembling import write_ensemble
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.errors import UsageError
    from hullwatch_worker.kafka.bulk import prepare_for_bulk
    from hullwatch_worker.tables.files import is_csv, is_table
    from hullwatch_worker.tables.hubs.folders import is_day

    if round_id and not is_day(round_id):
        raise UsageError("--round must be a date, such as 2026-01-31")
    if not re.fullmatch(r"[\w+]+-[\w+]+", model_id):
        raise UsageError("--model-id must be a team, a hyphen and a model, such as hub-ensemble")
    if output and is_table(output) and not is_csv(output):
        raise UsageError(f"--output {output}: the only table written is a .csv")
    rules = settings.load(config, publish_scores=False)
    prepare_for_bulk()
    day = date.fromisoformat(round_id) if round_id else None
    write_ensemble(hub, day, model_id, exclude or (), pool, rules, output)
