from typing import Annotated

from typer import Argument

from hullwatch_worker.cli import options


def show(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question's id.")],
    as_json: options.Json = False,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Print a question's standing forecasts, read from Redis.

    Prints a table on a terminal, and JSON Lines in a pipe.
    """
    import asyncio

    from hullwatch_worker.commands.views import standing_table
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.outputs import Output
    from hullwatch_worker.common.terminal import console
    from hullwatch_worker.kafka.bulk import prepare_for_bulk
    from hullwatch_worker.service.redis_copy import engine_holding

    chosen = settings.load(config, redis=redis, namespace=namespace)
    prepare_for_bulk()
    engine = asyncio.run(engine_holding(chosen, question))
    forecasts = engine.standing(question)
    with Output() as output:
        if output.is_terminal and not as_json:
            numeric = engine.aggregate(question).numeric
            console().print(standing_table(question, forecasts, numeric.unit if numeric else None))
        else:
            output.write(forecasts)
