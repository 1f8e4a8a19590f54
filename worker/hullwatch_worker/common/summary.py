"""The few lines that sum up a replay or a demo."""

from collections.abc import Iterable, Mapping
from typing import Any

from hullwatch.records import Alert
from hullwatch.rules import Rules
from hullwatch_worker.common.terminal import say


class AlertTally:
    def __init__(self) -> None:
        self.opened = self.closed = self.judged = self.right = 0

    def add(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            self.opened += alert.state == "opened"
            self.closed += alert.state == "closed"
            self.judged += alert.right is not None
            self.right += alert.right is True

    def __str__(self) -> str:
        text = f"{self.opened:,} opened, {self.opened - self.closed:,} still open"
        if self.judged:
            text += f"; of {self.judged:,} open at a resolution, {self.right:,} named the outcome"
        return text


def summary(
    events: Mapping[str, int], questions: Mapping[Any, int], standing: int, alerts: AlertTally
) -> str:
    return (
        f"Events     {_parts(events)}\n"
        f"Questions  {_parts(questions)}\n"
        f"Forecasts  {standing:,} standing\n"
        f"Alerts     {alerts}"
    )


def _parts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def small_crowd_warning(largest_crowd: int, rules: Rules) -> str | None:
    if largest_crowd >= rules.alert_crowd:
        return None
    setting = "min_crowd" if rules.alert_crowd == rules.min_crowd else "withhold_below"
    return (
        f"no alert could open: the largest crowd was {largest_crowd:,}, "
        f"and {setting} is {rules.alert_crowd:,}"
    )


def warn_of_small_crowds(largest_crowd: int, rules: Rules) -> None:
    if warning := small_crowd_warning(largest_crowd, rules):
        say(warning)
