from typing import Annotated

from typer import Argument, Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import UsageError


def ban(
    forecaster: Annotated[str, Argument(metavar="FORECASTER")],
    factor: Annotated[
        float | None, Option(min=0, max=1, help="Weigh them by this instead. Default: 0.")
    ] = None,
    lift: Annotated[bool, Option("--lift", help="Take back a ban or a factor.")] = False,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Leave a forecaster out of every question, or weigh them less.

    Their forecasts are kept, so this can be undone. It waits until a worker has taken it.
    """
    from hullwatch_worker.commands.administering import carry_out
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import safe

    if lift and factor is not None:
        raise UsageError("--lift takes the factor back: give it without --factor")
    given = None if lift else factor or 0.0
    event: dict[str, object] = {"type": "forecaster", "forecaster_id": forecaster, "factor": given}
    carry_out(settings.load(config, kafka=kafka, namespace=namespace), event, "set that factor")
    if lift:
        print(safe(f"Forecaster {forecaster!r} is weighed by the settings again"))
    elif factor:
        print(safe(f"Forecaster {forecaster!r} now has the factor {factor:g}"))
    else:
        print(safe(f"Forecaster {forecaster!r} is banned; --lift takes that back"))
