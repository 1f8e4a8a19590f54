"""Draw what has been seen, to fit a terminal."""

import os

from rich.console import Group
from rich.table import Table
from rich.text import Text

from hullwatch.records import Aggregate, Alert
from hullwatch_worker.commands.views import alert_news, ninety, resolution
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import safe
from hullwatch_worker.common.wording import headline, percent
from hullwatch_worker.demo.subscriber import Subscriber

RANGE, AVERAGE, VOTE = "━", "●", "◆"
FIXED_ROWS = 10  # all but the questions and the alerts
SHORT_ID = 10
LEGEND = Text.assemble(
    "An escape opens when the vote ",
    (VOTE, "bold yellow"),
    " leaves the hull ",
    (RANGE * 3, "cyan"),
    " of all forecasts. ",
    (AVERAGE, "bold cyan"),
    " average",
)


def directions(settings: Settings) -> list[str]:
    """How to reach the demo from a browser or another terminal."""
    command = "uv run hullwatch" if "UV_RUN_RECURSION_DEPTH" in os.environ else "hullwatch"
    return [
        f"Watch it in a browser: http://{settings.serve_listen}/",
        f"Kafka {settings.kafka}  Redis {settings.redis_address}  http://{settings.http}/metrics",
        f"In another terminal: {command} tail alerts --kafka {settings.kafka}",
    ]


def draw(
    seen: Subscriber, settings: Settings, source: str, status: str, size: tuple[int, int]
) -> Group:
    width, height = size
    alert_rows = max((height - FIXED_ROWS) // 3, 1)
    question_rows = max(height - FIXED_ROWS - alert_rows, 1)
    with seen.lock:
        aggregates = seen.liveliest(question_rows)
        alerts, tally = list(seen.alerts)[-alert_rows:], str(seen.tally)
    top = Table.grid(expand=True, padding=(0, 1))
    top.add_column(ratio=1, no_wrap=True)
    top.add_column(no_wrap=True)
    top.add_row(Text.assemble(("hullwatch demo", "bold"), f" · {safe(source)}"), Text(status))
    return Group(
        top,
        _line(LEGEND),
        "",
        _questions(aggregates, width),
        *[""] * (question_rows - len(aggregates) + 1),
        _line(Text.assemble(("Alerts", "bold"), f"  {tally}")),
        *([_alerts(alerts, width)] if alerts else []),
        *[""] * (alert_rows - len(alerts) + 1),
        *(_line(Text(line, "dim")) for line in directions(settings)),
    )


def _line(text: Text) -> Text:
    text.no_wrap, text.overflow = True, "ellipsis"
    return text


def _name(record: Aggregate | Alert) -> Text:
    """The title, after the id if that is short enough to leave it room."""
    if record.title and len(record.question_id) <= SHORT_ID:
        return Text.assemble((safe(record.question_id), "dim"), " ", safe(record.title))
    return Text(safe(record.title or record.question_id))


def _questions(aggregates: list[Aggregate], width: int) -> Table:
    cells = min(max(width // 5, 12), 41)
    table = Table(box=None, pad_edge=False, expand=True, padding=(0, 1), collapse_padding=True)
    table.add_column("question", ratio=1, no_wrap=True)
    table.add_column("crowd", justify="right", no_wrap=True, width=5)
    table.add_column("outcome", no_wrap=True, width=min(max(width // 9, 7), 16))
    table.add_column("0%".ljust(cells - 4) + "100%", no_wrap=True, width=cells)
    table.add_column("avg", justify="right", width=4)
    table.add_column("vote", justify="right", width=4)
    table.add_column("", no_wrap=True, width=max(width // 10, 8))
    for aggregate in aggregates:
        name = _name(aggregate)
        row = name, f"{aggregate.forecasters:,}", *_numbers(aggregate, cells), _state(aggregate)
        table.add_row(*row, style=None if aggregate.status == "open" else "dim")
    return table


def _numbers(aggregate: Aggregate, cells: int) -> tuple[str, Text, str, str]:
    if aggregate.numeric and aggregate.numeric.consensus:
        middle, interval = ninety(aggregate.numeric.consensus, aggregate.numeric.unit)
        return middle, Text.assemble((interval, "cyan"), (" (90%)", "dim")), "", ""
    average, vote, hull = aggregate.average, aggregate.vote, aggregate.hull
    if not (average and vote and hull):
        return "", Text("withheld" if aggregate.withheld else "", "dim"), "", ""
    shown = headline(aggregate.outcomes, average)
    low, high, at_average, at_vote = (
        round(numbers[shown] * (cells - 1)) for numbers in (hull.low, hull.high, average, vote)
    )
    marks = [(RANGE, "cyan") if low <= cell <= high else ("·", "dim") for cell in range(cells)]
    marks[at_average] = AVERAGE, "bold cyan"
    marks[at_vote] = VOTE, "bold yellow" if aggregate.alert_id else ""
    outcome = safe(aggregate.outcomes[shown])
    return outcome, Text.assemble(*marks), percent(average[shown]), percent(vote[shown])


def _state(aggregate: Aggregate) -> Text:
    if aggregate.alert_id:
        return Text("ALERT", "bold yellow")
    if resolved := resolution(aggregate):
        return Text(f"was {resolved}")
    return Text("closed" if aggregate.closed else aggregate.status)


def _alerts(alerts: list[Alert], width: int) -> Table:
    table = Table.grid(expand=True, padding=(0, 1))
    table.add_column(ratio=1, no_wrap=True)
    table.add_column(no_wrap=True, width=min(width * 2 // 3, 64))
    for alert in reversed(alerts):
        table.add_row(_name(alert), alert_news(alert))
    return table
