"""Records as people read them on a terminal. All users' text passes through `safe` here."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from rich.table import Table
from rich.text import Text

from hullwatch.records import Aggregate, Alert, Group, Numeric, StandingForecast
from hullwatch_worker.commands.exporting import dead_record, text
from hullwatch_worker.common.terminal import counted, safe
from hullwatch_worker.common.wording import (
    DATE,
    alert_outcome,
    amounts,
    ending,
    exact,
    percent,
    side_of,
    with_unit,
)
from hullwatch_worker.kafka.records import Record

MOST_SHARES = 4  # of a forecast with more outcomes, only the likeliest are shown
MOST_EVENT_CHARACTERS = 300
SHOWN_LEVELS = {"5%": 2, "25%": 6, "median": 11, "75%": 16, "95%": 20}  # their places among the 23


def when(time: datetime) -> str:
    return f"{time.date()} {time:%H:%M:%S}Z"


def shares(outcomes: Sequence[str], numbers: Sequence[float]) -> str:
    pairs = list(zip(outcomes, numbers, strict=False))
    if len(pairs) > MOST_SHARES:
        pairs = sorted(pairs, key=lambda pair: -pair[1])[: MOST_SHARES - 1]
    shown = ", ".join(f"{safe(name)} {percent(number)}" for name, number in pairs)
    return shown + (", …" if len(pairs) < len(outcomes) else "")


def ninety(quantiles: Sequence[float], unit: str | None) -> tuple[str, str]:
    """The median with its unit, and the 90% interval."""
    values = [quantiles[SHOWN_LEVELS[name]] for name in ("5%", "median", "95%")]
    low, middle, high = amounts(values, unit)
    return safe(with_unit(middle, unit)), low if low == high else f"{low} to {high}"


def resolution(aggregate: Aggregate) -> str | None:
    """The outcome, or the value, that a question resolved to."""
    if (numeric := aggregate.numeric) and numeric.value is not None:
        return safe(exact(numeric.value, numeric.unit))
    return aggregate.outcome and safe(aggregate.outcome)


def _pooled(aggregate: Aggregate, numbers: Sequence[float]) -> str:
    if aggregate.numeric:
        return "{} (90%: {})".format(*ninety(numbers, aggregate.numeric.unit))
    return shares(aggregate.outcomes, numbers)


def _heading(time: datetime, question_id: str, title: str | None) -> Text:
    return Text.assemble(
        (when(time), "dim"), " ", (safe(question_id), "bold"), " ", safe(title or "")
    )


def aggregate_view(aggregate: Aggregate) -> Text:
    view = _heading(aggregate.ts, aggregate.question_id, aggregate.title)
    view.append("".join(f" #{safe(tag)}" for tag in aggregate.tags), "dim")
    view.append(f"\n  {counted(aggregate.forecasters, 'forecaster')}")
    if aggregate.numeric and aggregate.numeric.consensus:
        view.append(f" · consensus {_pooled(aggregate, aggregate.numeric.consensus)}")
    if aggregate.average and aggregate.vote:
        view.append(f" · average {shares(aggregate.outcomes, aggregate.average)}")
        view.append(f" · vote {shares(aggregate.outcomes, aggregate.vote)}")
    if aggregate.withheld:
        until = aggregate.embargoed and aggregate.reveal_at
        view.append(" · numbers withheld" + (f" until {when(until)}" if until else ""))
    if aggregate.closed:
        view.append(" · closed")
    if aggregate.status != "open":
        view.append(f" · {aggregate.status} {resolution(aggregate) or ''}".rstrip(), "green")
    elif aggregate.hull and aggregate.hull.outside:
        style = "bold yellow" if aggregate.alert_id else None
        view.append(f" · {aggregate.hull.distance:.2f} outside the hull", style)
    if aggregate.numeric:
        view.append(_thresholds(aggregate.numeric))
    for name, numbers in aggregate.pools.items():
        if numbers:
            view.append(f"\n  {safe(name)} pool: {_pooled(aggregate, numbers)}")
    for name, group in aggregate.by_group.items():
        view.append(f"\n  {safe(name)}: {_group(aggregate, group)}")
    return view


def _thresholds(numeric: Numeric) -> Text:
    lines = Text()
    for one in numeric.thresholds:
        if one.average is not None and one.vote is not None:
            lines.append(f"\n  {safe(side_of('above', one.at, numeric.unit))}:")
            lines.append(f" average {percent(one.average)} · vote {percent(one.vote)}")
        if one.distance:
            style = "bold yellow" if one.alert_id else None
            lines.append(f" · {one.distance:.2f} outside the hull", style)
    return lines


def _group(aggregate: Aggregate, group: Group) -> str:
    pool, numbers = (
        ("consensus", group.consensus) if aggregate.numeric else ("average", group.average)
    )
    if not numbers:
        return "withheld" if group.withheld else "no forecasts"
    return f"{counted(group.forecasters, 'forecaster')} · {pool} {_pooled(aggregate, numbers)}"


def alert_news(alert: Alert) -> Text:
    """What happened, without the question."""
    outcome = f'"{safe(alert_outcome(alert))}"'
    if alert.state == "opened":
        return Text.assemble(("opened:", "bold yellow"), f" {_opening(alert, outcome)}")
    why = ending(alert.reason, alert.kind)
    if alert.right is not None:
        what = "vote" if alert.kind == "escape" else alert.kind
        why = f"the {what} for {outcome} was {'right' if alert.right else 'wrong'}"
    return Text.assemble(("closed:", "cyan"), f" {why}")


def _opening(alert: Alert, outcome: str) -> str:
    if alert.kind == "shift":
        return f"the newest forecasts have shifted towards {outcome}"
    if alert.kind == "move" and alert.average and alert.start is not None:
        now = alert.average[alert.outcomes.index(alert.outcome)]
        return f"the average for {outcome} rose from {percent(alert.start)} to {percent(now)}"
    distance = "" if alert.distance is None else f"{alert.distance:.2f} "
    return f"the vote for {outcome} is {distance}outside the hull"


def alert_view(alert: Alert) -> Text:
    view = Text.assemble(_heading(alert.ts, alert.alert_id, alert.title), "\n  ", alert_news(alert))
    if alert.state == "opened" and alert.average and alert.vote:
        view.append(f"\n  {counted(alert.forecasters, 'forecaster')}")
        view.append(f" · average {shares(alert.outcomes, alert.average)}")
        view.append(f" · vote {shares(alert.outcomes, alert.vote)}")
    return view


def published_view(record: Record, kind: type[Aggregate] | type[Alert]) -> Text:
    if not record.value:
        return Text.assemble((safe(text(record.key) or ""), "bold"), (" erased", "red"))
    try:
        decoded = msgspec.json.decode(record.value, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return Text(safe(text(record.value) or ""))
    return aggregate_view(decoded) if isinstance(decoded, Aggregate) else alert_view(decoded)


def dead_letter_view(record: Record) -> Text:
    dead = dead_record(record)
    view = Text.assemble((safe(dead.reason or "?"), "bold red"), f" {safe(dead.detail or '')}")
    cut = ", truncated" if dead.truncated else ""
    view.append("\n  " + safe(f"from {dead.source}, at {dead.ts}{cut}"), "dim")
    if dead.event:
        more = "…" if len(dead.event) > MOST_EVENT_CHARACTERS else ""
        view.append(f"\n  {safe(dead.event[:MOST_EVENT_CHARACTERS])}{more}")
    return view


def standing_table(
    question_id: str, forecasts: list[StandingForecast], unit: str | None = None
) -> Table:
    """A column for each of a few levels; or for each outcome, while they fit."""
    outcomes = list(forecasts[0].probabilities) if forecasts else []
    columns = outcomes if len(outcomes) <= MOST_SHARES else []
    if forecasts and forecasts[0].quantiles:
        columns = list(SHOWN_LEVELS)
    title = f"{safe(question_id)}: {counted(len(forecasts), 'standing forecast')}"
    if unit and unit != DATE:
        title += f", in {safe(unit)}"
    table = Table(title=Text(title, "bold"), title_justify="left", box=None, pad_edge=False)
    table.add_column("forecaster", overflow="fold")
    for name in columns:
        table.add_column(Text(safe(name)), justify="right", overflow="fold")
    if outcomes and not columns:
        table.add_column("likeliest outcomes", overflow="fold")
    table.add_column("weight", justify="right")
    table.add_column("time", no_wrap=True)
    for forecast in forecasts:
        cells = _estimate(forecast, unit)
        row = safe(forecast.forecaster_id), *cells, f"{forecast.weight:g}", when(forecast.ts)
        table.add_row(*map(Text, row))
    return table


def _estimate(forecast: StandingForecast, unit: str | None) -> list[str]:
    if forecast.quantiles:
        return amounts([forecast.quantiles[place] for place in SHOWN_LEVELS.values()], unit)
    outcomes, numbers = list(forecast.probabilities), list(forecast.probabilities.values())
    if len(outcomes) > MOST_SHARES:
        return [shares(outcomes, numbers)]
    return [percent(number, 1) for number in numbers]
