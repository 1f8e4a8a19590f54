from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import UsageError


def redrive(
    reason: Annotated[
        list[str] | None,
        Option(metavar="REASON", help="Only dead letters with this reason; may be repeated."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count them, and send nothing.")] = False,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Send dead letters to the events topic again.

    Each is resent once, however often this runs, and keeps its time.
    """
    import asyncio

    from hullwatch.events import REASONS
    from hullwatch_worker.commands import redriving
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import counted, safe, say
    from hullwatch_worker.kafka.bulk import prepare_for_bulk

    for name in reason or ():
        if name not in (*REASONS, *redriving.NO_EVENT):
            raise UsageError(f"--reason must be one of {', '.join(REASONS)}, not {name!r}")
    chosen = settings.load(config, kafka=kafka, namespace=namespace)
    prepare_for_bulk()
    outcome = asyncio.run(redriving.redrive(chosen, reason or (), dry_run=dry_run))

    verb = "Would resend" if dry_run else "Resent"
    done = f"{verb} {counted(outcome.resent.total(), 'dead letter')}"
    if outcome.resent:
        done += ": " + ", ".join(f"{n:,} {safe(why)}" for why, n in outcome.resent.most_common())
    print(done + (f"; earlier runs resent {outcome.before:,}" if outcome.before else ""))
    for obstacle, count in outcome.impossible.items():
        say(f"{counted(count, 'dead letter')} cannot be resent: {obstacle}")
