"""The tables that `hullwatch evaluate` prints."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hullwatch.engine import Engine
from hullwatch.evaluation import AlertEvaluation, evaluate, evaluate_alerts, whole_log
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


class Scored(NamedTuple):
    pools: Row
    gains: dict[str, float | None]
    alerts: list[Row]


def tables(crowds: Sequence[Logs], rules: Rules) -> str:
    """One of pools and, if a resolved question had an alert, one of alerts."""
    scored = [found for logs in crowds if (found := _score(logs, rules))]
    if not scored:
        raise HullwatchError("there is nothing to score")
    rows = [one.pools for one in scored]
    for name, summarise in SUMMARIES.items() if len(scored) > 1 else ():
        rows.append({"Log": name})
        for column in scored[0].gains:
            if gains := [gain for one in scored if (gain := one.gains[column]) is not None]:
                rows[-1][column] = _gain(summarise(gains))
    alerts = [row for one in scored for row in one.alerts]
    return "\n\n".join(map(_markdown, filter(None, [rows, alerts])))


def _score(logs: Logs, rules: Rules) -> Scored | None:
    path, engine = logs.paths[0], Engine(whole_log(rules))
    finals: list[Aggregate] = []
    opened: list[Alert] = []
    with contextlib.closing(logs.chunks("Replaying")) as chunks:
        for part in replay_chunks(engine, chunks):
            logs.refuse(part.dead_letters)
            finals += part.aggregates
            opened += [alert for alert in part.alerts if alert.state == "opened"]
    logs.report()
    if not (found := evaluate(engine, finals)):
        needs = "a resolved question with three forecasters, on which the average is not perfect"
        say(f"leaving out {path}: scoring needs {needs}, under no embargo")
        return None
    name = safe(path.name.removesuffix(".gz").removesuffix(".jsonl")).replace("|", "\\|")
    gains = {"Consensus": found.gains["Consensus"], "Whole life": found.whole_life, **found.gains}
    pools = {
        "Log": name,
        "Questions": f"{found.questions:,}",
        "Brier": f"{found.brier:.3f}",
        **{column: "" if gain is None else _gain(gain) for column, gain in gains.items()},
        "Regime": engine.regime().verdict,
    }
    pools["Consensus"] += _error(found.error, found.questions)
    hidden = {final.question_id for final in finals if final.embargoed}
    levels = Counter((a.kind, a.level) for a in opened if a.question_id not in hidden)
    alerts = [
        {"Log": name, "Alert": kind}
        | _alert_row(one, levels[kind, "warning"], levels[kind, "routine"])
        for kind, one in evaluate_alerts(engine, finals, opened, rules).items()
    ]
    return Scored(pools, gains, alerts)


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
