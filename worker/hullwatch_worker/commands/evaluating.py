"""The tables that `hullwatch evaluate` prints."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hullwatch.engine import Engine
from hullwatch.evaluation import (
    AlertEvaluation,
    Evaluation,
    NumericEvaluation,
    Renamings,
    evaluate,
    evaluate_alerts,
    evaluate_numeric,
    has_thresholds,
    to_judge,
    whole_log,
)
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.records import Aggregate, Alert
from hullwatch.replays import replay_chunks
from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.terminal import safe, say
from hullwatch_worker.common.wording import fine_percent, percent

Row = dict[str, str]
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "Mean": statistics.fmean,
    "Median": statistics.median,
    "Worst": min,
}


class PoolRow(NamedTuple):
    cells: Row
    gains: dict[str, float | None]


class Scored(NamedTuple):
    categorical: PoolRow | None
    numeric: PoolRow | None
    alerts: list[Row]


def tables(crowds: Sequence[Logs], rules: Rules) -> str:
    """Of the pools on each kind of question, and of the alerts: each only if it has a row."""
    scored = [found for logs in crowds if (found := _score(logs, rules))]
    if not scored:
        raise HullwatchError("there is nothing to score")
    categorical = _summarised([one.categorical for one in scored if one.categorical])
    numeric = _summarised([one.numeric for one in scored if one.numeric])
    alerts = [row for one in scored for row in one.alerts]
    return "\n\n".join(map(_markdown, filter(None, [categorical, numeric, alerts])))


def _summarised(logs: list[PoolRow]) -> list[Row]:
    rows = [one.cells for one in logs]
    for name, summarise in SUMMARIES.items() if len(logs) > 1 else ():
        rows.append({"Log": name})
        for column in logs[0].gains:
            if gains := [gain for one in logs if (gain := one.gains[column]) is not None]:
                rows[-1][column] = _gain(summarise(gains))
    return rows


def _score(logs: Logs, rules: Rules) -> Scored | None:
    path, engine, renamings = logs.paths[0], Engine(whole_log(rules)), Renamings()
    reader = engine.column_reader()
    finals: dict[str, Aggregate] = {}
    opened: list[Alert] = []
    with contextlib.closing(logs.chunks("Replaying")) as chunks:
        for part in replay_chunks(engine, chunks):
            logs.refuse(part.dead_letters)
            renamings.add(part.renamings)
            finals.update({f.question_id: f for f in part.aggregates if not f.embargoed})
            opened += [alert for alert in part.alerts if alert.state == "opened"]
    logs.report()
    name = safe(path.name.removesuffix(".gz").removesuffix(".jsonl")).replace("|", "\\|")
    categorical = numeric = None
    if found := evaluate(engine, finals.values()):
        regime: Row = {"Regime": engine.regime().verdict}
        categorical = _pool_row(name, found, {"Brier": f"{found.brier:.3f}"}, regime)
    if numbers := evaluate_numeric(finals.values()):
        covered = {
            f"{pool} covers": f"{percent(half)}, {percent(most)}"
            for pool, (half, most) in numbers.covered.items()
        }
        numeric = _pool_row(name, numbers, {"Scaled WIS": f"{numbers.scaled_wis:.3f}"}, covered)
    if not (categorical or numeric):
        needs = "a resolved question with three forecasters, on which the average is not perfect"
        say(f"leaving out {path}: scoring needs {needs}, under no embargo")
        return None

    opened = to_judge(opened, finals, renamings, reader)
    levels = Counter((a.threshold is not None, a.kind, a.level) for a in opened)
    alerts = []
    for at_threshold, suffix in (False, ""), (True, " at a threshold"):
        alike = [f for f in finals.values() if has_thresholds(f) == bool(f.numeric) == at_threshold]
        for kind, one in evaluate_alerts(engine, alike, opened, rules).items():
            counts = levels[at_threshold, kind, "warning"], levels[at_threshold, kind, "routine"]
            alerts.append({"Log": name, "Alert": kind + suffix} | _alert_row(one, *counts))
    return Scored(categorical, numeric, alerts)


def _pool_row(name: str, found: Evaluation | NumericEvaluation, first: Row, last: Row) -> PoolRow:
    gains = {"Consensus": found.gains["Consensus"], "Whole life": found.whole_life, **found.gains}
    shown = {column: "" if gain is None else _gain(gain) for column, gain in gains.items()}
    shown["Consensus"] += _error(found.error, found.questions)
    return PoolRow({"Log": name, "Questions": f"{found.questions:,}"} | first | shown | last, gains)


def _alert_row(found: AlertEvaluation, warnings: int, routine: int) -> Row:
    return {
        "Questions": f"{found.questions:,}",
        "Share": fine_percent(found.share),
        "Right": percent(found.right),
        "Lift": f"{100 * found.lift:+z.1f}{_error(found.error, found.questions)}",
        "Days ahead": f"{found.lead_days:,.1f}",
        "Warnings": f"{percent(warnings / (warnings + routine))} of {warnings + routine:,}",
    }


def _error(error: float, questions: int) -> str:
    """On few questions, the error is itself mostly luck."""
    return f" ± {100 * error:.1f}" if questions >= FEWEST_FOR_VERDICT else ""


def _gain(gain: float) -> str:
    return f"{gain:+z.1%}"


def _markdown(rows: list[Row]) -> str:
    cells = [list(rows[0]), *([row.get(column, "") for column in rows[0]] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
