"""The table that `hullwatch evaluate` prints."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

from hullwatch.engine import Engine
from hullwatch.evaluation import Evaluation, evaluate, whole_log
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.records import Aggregate, Level
from hullwatch.replays import replay_chunks
from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.terminal import safe, say
from hullwatch_worker.common.wording import percent

Row = dict[str, str]
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "Mean": statistics.fmean,
    "Median": statistics.median,
    "Worst": min,
}


def table(crowds: Sequence[Logs], rules: Rules) -> str:
    scored = [found for logs in crowds if (found := _score(logs, rules))]
    if not scored:
        raise HullwatchError("there is nothing to score")
    rows = [row for row, _ in scored]
    pools = scored[0][1].gains
    for name, summarise in SUMMARIES.items() if len(scored) > 1 else ():
        gains = {pool: summarise([found.gains[pool] for _, found in scored]) for pool in pools}
        rows.append({"Log": name} | {pool: _gain(gain) for pool, gain in gains.items()})
    return _markdown(rows)


def _score(logs: Logs, rules: Rules) -> tuple[Row, Evaluation] | None:
    path, engine = logs.paths[0], Engine(whole_log(rules))
    finals: list[Aggregate] = []
    levels = Counter[Level]()
    with contextlib.closing(logs.chunks("Replaying")) as chunks:
        for part in replay_chunks(engine, chunks):
            logs.refuse(part.dead_letters)
            finals += part.aggregates
            levels.update(alert.level for alert in part.alerts if alert.state == "opened")
    logs.report()
    if not (found := evaluate(engine, finals)):
        needs = "a resolved question with three forecasters, on which the average is not perfect"
        say(f"leaving out {path}: scoring needs {needs}")
        return None
    name = path.name.removesuffix(".gz").removesuffix(".jsonl")
    gains = {pool: _gain(gain) for pool, gain in found.gains.items()}
    if found.questions >= FEWEST_FOR_VERDICT:  # on fewer, the error is itself mostly luck
        gains["Consensus"] += f" ± {100 * found.error:.1f}"
    alerts = levels.total()
    return {
        "Log": safe(name).replace("|", "\\|"),
        "Questions": f"{found.questions:,}",
        "Brier": f"{found.brier:.3f}",
        **gains,
        "Warnings": f"{percent(levels['warning'] / alerts)} of {alerts:,}" if alerts else "",
        "Regime": engine.regime().verdict,
    }, found


def _gain(gain: float) -> str:
    return f"{gain:+z.1%}"


def _markdown(rows: list[Row]) -> str:
    cells = [list(rows[0]), *([row.get(column, "") for column in rows[0]] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
