"""Pool a hub's models into the model output of one round, having learned from the earlier ones."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import msgspec

from hullwatch.engine import Engine
from hullwatch.events import quoted
from hullwatch.replays import replay_chunks
from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.outputs import Output, check_distinct
from hullwatch_worker.common.terminal import counted, say
from hullwatch_worker.tables.files import is_table
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.hubs import config, folders
from hullwatch_worker.tables.hubs.output import ModelOutput, Pool


def write_ensemble(
    hub: Path,
    day: date | None,
    model: str,
    excluded: Sequence[str],
    pool: Pool,
    rules: Rules,
    path: Path | None,
) -> None:
    """With no `day`, of the latest round. With no `path`, to where the hub keeps its models'."""
    members = _members(hub, model, excluded)
    day = day or members[-1].round
    if not (latest := {str(member.path) for member in members if member.round == day}):
        raise UsageError(f"no model has a file for {day}; the last round is {members[-1].round}")
    inputs = [member.path for member in members if member.round <= day]
    if is_table(truth := hub / folders.TARGET_DATA):
        inputs.append(truth)
    else:
        say(f"there is no table in {truth}, so nothing is learned")
    if path:
        check_distinct(inputs, {"--output": path})

    logs = Logs(inputs, Hints(preset="hubverse", round=day))
    forecasts = [forecast for forecast in logs.table_forecasts if forecast.table in latest]
    output = ModelOutput(forecasts, config.read(hub), pool)
    rules = msgspec.structs.replace(rules, alert_kinds=(), pools=("median",) * (pool == "median"))
    with contextlib.closing(logs.chunks("Pooling")) as chunks:
        for part in replay_chunks(Engine(rules), chunks):
            logs.refuse(part.dead_letters)
            for aggregate in part.aggregates:
                output.add(aggregate)
    logs.report()
    _tell(output)

    path = path or _place(hub / folders.MODEL_OUTPUT / model) / f"{day}-{model}.csv"
    with Output(path) as file:
        file.write_lines(output.text())
    models = counted(len({forecast.forecaster for forecast in forecasts}), "model")
    say(f"wrote the {pool} of {models} on {counted(len(output), 'task')} to {file.name}")


def _members(hub: Path, own: str, excluded: Sequence[str]) -> list[folders.Submission]:
    submissions = [each for each in folders.submissions(hub) if each.model != own]
    by_reason = defaultdict[str | None, list[str]](list)
    for model in sorted({each.model for each in submissions}):
        by_reason[folders.left_out(hub, model, excluded)].append(model)
    pooled = {*by_reason.pop(None, ())}
    for reason, models in by_reason.items():
        say(f"left out {counted(len(models), 'model')} {reason}: {', '.join(models)}")
    if not pooled:
        raise HullwatchError(f"{hub} has no model to pool")
    return [each for each in submissions if each.model in pooled]


def _tell(output: ModelOutput) -> None:
    for reason, questions in output.left_out.items():
        say(f"left out {counted(len(questions), 'task')} {reason}, such as {quoted(questions[0])}")
    if not len(output):
        raise HullwatchError("no task of the round could be pooled")
    if output.lacks_samples:
        say("the hub requires samples, which are not written: tasks are pooled one by one")


def _place(folder: Path) -> Path:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write in {folder}: {error.strerror}") from None
    return folder
