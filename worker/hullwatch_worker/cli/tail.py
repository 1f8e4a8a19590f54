import contextlib
from typing import Annotated, Literal

from typer import Argument, Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import UsageError


def tail(
    topic: Annotated[
        Literal["aggregates", "alerts", "receipts", "scores", "dead-letters", "events"], Argument()
    ],
    whole: Annotated[bool, Option("--all", help="Print it from start to end, then stop.")] = False,
    from_start: Annotated[bool, Option("--from-start", help="Follow from its start.")] = False,
    as_json: options.Json = False,
    as_csv: Annotated[
        bool, Option("--csv", help="With aggregates --all: each question's latest, as CSV.")
    ] = False,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Follow a topic's committed records.

    Prints for people on a terminal, and JSON Lines in a pipe. `tail events --all` gives a log.
    """
    import asyncio

    from hullwatch_worker.commands import tailing
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.outputs import Output
    from hullwatch_worker.kafka.bulk import prepare_for_bulk

    if whole and from_start:
        raise UsageError("--all stops at the end and --from-start goes on: choose one")
    if as_csv and (topic != "aggregates" or not whole or as_json):
        raise UsageError("--csv goes with `tail aggregates --all`, and not with --json")
    chosen = settings.load(config, kafka=kafka, namespace=namespace)
    prepare_for_bulk()
    if as_csv:
        with Output() as output:
            asyncio.run(tailing.print_csv(chosen, output))
    elif whole:
        with Output() as output:
            asyncio.run(tailing.print_all(chosen, topic, output, as_json=as_json))
    else:
        with contextlib.suppress(KeyboardInterrupt, BrokenPipeError), Output() as output:
            asyncio.run(
                tailing.print_new(chosen, topic, output, as_json=as_json, from_start=from_start)
            )
