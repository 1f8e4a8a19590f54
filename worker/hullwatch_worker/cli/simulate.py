import inspect
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import HullwatchError, UsageError

Model = Literal["interpreted", "generated", "mixed", "numeric"]


def simulate(
    model: Annotated[Model, Argument(metavar="MODEL", help="The kind of crowd.")],
    questions: Annotated[int | None, Option(help="Default: 100.")] = None,
    forecasters: Annotated[int | None, Option(help="Each answers once. Default: 25.")] = None,
    outcomes: Annotated[int | None, Option(help="Of each question: 2 or 3. Default: 2.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed, the same log.")] = 0,
    bits: Annotated[int | None, Option(help="Bits a question; odd. Default: 41.")] = None,
    visible: Annotated[int | None, Option(help="Bits that can be seen. Default: 35.")] = None,
    sees: Annotated[int | None, Option(help="Bits that one member sees. Default: 3.")] = None,
    concentration: Annotated[
        float | None, Option(help="α + β of a question's Beta distribution. Default: 12.")
    ] = None,
    noise: Annotated[
        float | None, Option(help="The largest error a generated member can have. Default: 0.5.")
    ] = None,
    interpreted: Annotated[
        float | None, Option(help="The share of a mixed crowd that sees bits. Default: 0.5.")
    ] = None,
    days: Annotated[int | None, Option(help="Days the log spans. Default: 90.")] = None,
    end: Annotated[
        datetime | None,
        Option(metavar="DATE", formats=["%Y-%m-%d"], help="When it ends. Default: 2025-01-01."),
    ] = None,
    like: Annotated[
        Path | None,
        Option(metavar="LOG", readable=False, help="Write the generated twin of this log."),
    ] = None,
    config: options.Config = None,
    output: Annotated[
        Path, Option(metavar="FILE", readable=False, help="Plain or .gz; - is standard output.")
    ] = Path("-"),
) -> None:
    """Write the event log of a model crowd.

    Interpreted members each see a few of the bits that decide a question. Generated members hold
    noisy copies of the true chance. A mixed crowd has both. A numeric crowd gives quantiles.
    """
    from hullwatch_worker.common.outputs import Output, check_distinct

    shape = _given(questions=questions, forecasters=forecasters, bits=bits, visible=visible)
    shape |= _given(sees=sees, concentration=concentration, noise=noise, interpreted=interpreted)
    shape |= _given(outcomes=outcomes)
    timing = _given(days=days, end=end)
    if like and model != "generated":
        raise UsageError("--like makes a generated crowd: use `simulate generated --like LOG`")
    if config and not like:
        raise UsageError("--config applies only with --like")
    check_distinct([*filter(None, [like, config])], {"--output": output})
    try:
        if like:
            lines = _twin_lines(like, config, seed, shape | timing)
        else:
            lines = _model_lines(model, seed, shape, timing)
    except ValueError as error:
        raise UsageError(str(error)) from None
    with Output(output) as file:
        while some := list(islice(lines, 4096)):
            file.write_lines(b"\n".join(some) + b"\n")


def _given(**flags: object) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _model_lines(
    model: Model, seed: int, shape: dict[str, Any], timing: dict[str, Any]
) -> Iterator[bytes]:
    from hullwatch import crowds

    draw = getattr(crowds, f"{model}_crowd")
    for name in sorted(shape.keys() - inspect.signature(draw).parameters.keys()):
        raise UsageError(f"--{name} does not apply to the {model} crowd")
    lines = crowds.numeric_lines if model == "numeric" else crowds.event_lines
    return lines(draw(seed=seed, **shape), seed=seed, **timing)


def _twin_lines(
    log: Path, config: Path | None, seed: int, flags: dict[str, Any]
) -> Iterator[bytes]:
    from hullwatch_worker.commands.logfiles import Logs
    from hullwatch_worker.common import settings
    from hullwatch_worker.report.replayed import read
    from hullwatch_worker.report.twin import twin_lines

    for name in sorted(flags.keys() - {"noise"}):
        raise UsageError(f"--{name} does not apply with --like: the log decides it")
    real = read(Logs([log]), settings.load(config))
    if not (real.runs.forecasters >= max(real.rules.withhold_below, 1)).any():
        raise HullwatchError(f"{log} has no forecasts of outcomes to make a twin of")
    return twin_lines(real, seed=seed, **flags)
