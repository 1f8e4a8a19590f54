from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hullwatch_worker.common.errors import HullwatchError, UsageError


def schema(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="event, aggregate, alert, receipt, score or asyncapi."),
    ] = None,
    into: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="Write NAME.json there; with no NAME, all of them."),
    ] = None,
) -> None:
    """Print a JSON Schema, or the AsyncAPI document."""
    from hullwatch_worker.schemas import NAMES, render

    singular = (name or "").removesuffix("s")  # `tail` spells them in the plural
    chosen = NAMES if into and name is None else [singular]
    if chosen[0] not in NAMES:
        raise UsageError(f"name one of {', '.join(NAMES)}")
    if into is None:
        print(render(chosen[0]), end="")
        return
    try:
        into.mkdir(parents=True, exist_ok=True)
        for one in chosen:
            (into / f"{one}.json").write_bytes(render(one).encode())
    except OSError as error:
        raise HullwatchError(f"cannot write to {into}: {error.strerror}") from None
