"""Settle what a table's names leave open, by looking at its cells."""

import re

from hullwatch.events import quoted
from hullwatch_worker.tables import numbers, roles
from hullwatch_worker.tables.dates import CLOCK
from hullwatch_worker.tables.questions import as_yes_or_no, is_yes_or_no
from hullwatch_worker.tables.table import Column, Table, flag, listing, most

_NOT_OUTCOMES = {"id", "row", "index", "total", "sum", "check", "forecastid", "unnamed0"}
_EITHER = ("outcome", "answer")  # what is forecast, or what happened
_TRUTHS = ("label", "target", "y", "observed", "occurred")  # what happened, if they hold yes and no
_ANSWERS = ("response", "answer", "prediction", "forecast", "pred", "ypred", "guess", "side")
_CONFIDENCE = re.compile(r"confiden|certain|\bsure\b", re.IGNORECASE)
_WRAPPED = re.compile(
    r"(?:p|pr|prob|probability|chance|pct)(?:\s*[(\[](.+)[)\]]|(?: of)?[\s_.:]+(.+))", re.IGNORECASE
)


def settle_time(table: Table) -> None:
    """A column called "time" may be the whole time, or only go with a column of dates."""
    clock, day = table.columns.pop("clock", None), table.columns.get("time")
    if clock is None:
        return
    if day is None:
        table.columns["time"] = clock
    elif any(":" in cell for cell in day.cells):
        table.others.append(Column(clock.name))
    elif _mostly_clocks(clock):
        joined = [f"{d} {c}".strip() for d, c in zip(day.cells, clock.cells, strict=True)]
        table.columns["time"] = Column(f"{day.name} + {clock.name}", joined)
    else:
        whole = not table.told("time") and any(":" in cell for cell in clock.cells)
        table.columns["time"] = clock if whole else day
        table.others.append(Column(day.name if whole else clock.name))


def _mostly_clocks(column: Column) -> bool:
    return most([bool(CLOCK.fullmatch(cell)) for cell in column.sample()])


def settle_option(table: Table, by_outcome: dict[str, Column]) -> None:
    """A column called "outcome" or "answer" may be what is forecast, or what happened."""
    column = table.columns.get("option")
    if column is None:
        return
    complete = by_outcome or "probabilities" in table.columns  # they need no option
    if column.key not in _EITHER or "resolution" in table.columns or table.told("option"):
        if complete:
            table.others.append(table.columns.pop("option"))
        return
    estimate = table.columns.get("probability")
    if estimate and table.varies(column, "question", "forecaster", "time"):
        return
    if table.varies(column, "question"):
        if not complete and (not estimate or is_confidence(estimate)):
            return
    elif table.stacked or (
        column.key == "outcome"
        and not (estimate and all(cell.casefold() == "yes" for cell in column.cells))
    ):
        table.give("resolution", column)
        return
    raise table.error(
        f"{quoted(column.name)} may be what each row forecasts or what happened; say "
        f"{flag('option', column)} or {flag('resolution', column)}"
    )


def is_confidence(column: Column) -> bool:
    return bool(_CONFIDENCE.search(column.name))


def settle_answer(table: Table) -> None:
    """Beside an answer, a number may be the chance of that answer and not the chance of yes."""
    estimate = table.columns.get("probability")
    if estimate is None or "probabilities" in table.columns:
        return
    unread = estimate.key in _ANSWERS and not table.told("probability")
    if unread and (is_yes_or_no(estimate) or not numbers.values(estimate.sample())):
        if beside := [c for c in table.unknown if _is_chance(c)]:
            table.give("probability", estimate := beside[0])
        elif "option" not in table.columns and not numbers.values(estimate.sample()):
            table.give("option", estimate)
            return
    option = table.columns.get("option")
    answer = option or next(filter(_is_answer, table.unknown), None)
    if answer is None or (option and not is_confidence(estimate)):
        return
    doubted, _ = _sides(answer, estimate)
    repeated = table.varies(answer, "question", "forecaster", "time")
    if repeated and (doubted or not is_yes_or_no(answer)):
        return  # each has a row, so they are options
    if is_yes_or_no(answer):
        if follows_from(answer, estimate):
            return
        answer.cells = [as_yes_or_no(cell) or "" for cell in answer.cells]
        if doubted and not table.told("option"):
            raise table.error(
                f"{quoted(estimate.name)} has numbers under 50%, so it may not be the chance that "
                f"{quoted(answer.name)} is right; if it is, say {flag('option', answer)}, or if "
                f"it is the chance of yes, {flag('ignore', answer)}"
            )
    table.give("answer", answer)


def follows_from(answer: Column, estimate: Column) -> bool:
    """Whether the number is the chance of yes, and the answer only says which side it is on."""
    if "yes" in estimate.key:
        return True
    if is_confidence(estimate) or not is_yes_or_no(answer):
        return False
    doubted, backed = ({*map(as_yes_or_no, side)} for side in _sides(answer, estimate))
    return "yes" not in doubted and "no" not in backed


def _sides(answer: Column, estimate: Column) -> tuple[set[str], set[str]]:
    """The answers that some row gives less than an even chance, and those that it gives more."""
    pairs = {*zip(answer.cells, estimate.cells, strict=True)}
    rows = [(text, *found) for text, cell in pairs if text and (found := numbers.number(cell))]
    even = 50 if any(signed or value > 1 for _, value, signed in rows) else 0.5
    return {a for a, value, _ in rows if value < even}, {a for a, value, _ in rows if value > even}


def _is_chance(column: Column) -> bool:
    named = is_confidence(column) or column.key in roles.USUAL["probability"].split()
    return named and numbers.could_be_probabilities(column)


def _is_answer(column: Column) -> bool:
    cells = column.sample()
    brief = not numbers.values(cells) and most([len(cell.split()) <= 4 for cell in cells])
    return column.key in _ANSWERS and (brief or is_yes_or_no(column))


def find_resolution(table: Table) -> None:
    """Some names mean what happened only if the column is the same throughout each question."""
    for column in table.unknown:
        named = column.key in _EITHER or (column.key in _TRUTHS and is_yes_or_no(column))
        if named and "resolution" not in table.columns:
            within = ("question", "option") if is_yes_or_no(column) else ("question",)
            if not table.varies(column, *within):
                table.give("resolution", column)


def settle_resolution(table: Table) -> None:
    """Beside options, the resolution may say of each whether it is the one that happened."""
    column = table.columns.get("resolution")
    if not column or "option" not in table.columns or not table.varies(column, "question"):
        return
    marks = {*table.keys("question", "option", "resolution")}
    yes, no = ({(q, o) for q, o, m in marks if o and as_yes_or_no(m) == a} for a in ("yes", "no"))
    marked = {question for question, _ in yes} & {question for question, _ in no - yes}
    rows = [*table.keys("question", "option")]
    column.cells = [
        o if q in marked else mark for (q, o), mark in zip(rows, column.cells, strict=True)
    ]
    lost = [q in marked and (q, o) not in yes for q, o in rows]
    for role in {"resolution", "resolved_at"} & table.columns.keys():  # a loser may be out earlier
        cells = zip(lost, table.cells(role), strict=True)
        table.columns[role].cells = ["" if gone else cell for gone, cell in cells]


def outcome_columns(table: Table) -> dict[str, Column]:
    """Take the columns that each hold one outcome's probability, if the table has such."""
    chosen = [] if table.stacked else table.told("outcome")
    if len(chosen) == 1:
        raise table.error(
            "--column outcome=NAME is for one column an outcome, and needs two or more; "
            "for a column of outcomes' names, use --column option=NAME"
        )
    for role in "probability", "option":
        if len(told := table.told(role)) > 1 and not table.stacked:
            raise table.error(f"only one of {listing(told)} can be the {role}")
    if not chosen and not {"probability", "probabilities"} & table.columns.keys():
        chosen = _summing(table)
    table.remove(chosen)
    if len(chosen) == 1:
        table.give("probability", chosen.pop())
    named = {_outcome(column): column for column in chosen}
    if len(named) < len(chosen):
        raise table.error(f"two of {listing(chosen)} name the same outcome")
    return named


def numeric_columns(table: Table) -> list[Column]:
    """The columns with no role that could hold probabilities."""
    named = [column for column in table.unknown if not roles.is_aside(column.name)]
    return [*filter(numbers.could_be_probabilities, named)]


def _summing(table: Table) -> list[Column]:
    """The numeric columns that sum to a whole in most rows, or else a lone one for yes."""
    numeric = numeric_columns(table)
    # "Average" may be an outcome, between "Below average" and "Above average".
    every = [c for c in table.unknown if c.key not in _NOT_OUTCOMES]
    every = [*filter(numbers.could_be_probabilities, every)]
    for columns in [c for c in every if _WRAPPED.fullmatch(c.name)], every, numeric:
        if len(columns) > 1 and numbers.share_of_rows(columns, numbers.whole_test(table)) >= 0.5:
            return columns
    by_outcome = {_outcome(column).casefold(): column for column in numeric}
    if "yes" in by_outcome:
        return [by_outcome[name] for name in ("yes", "no") if name in by_outcome]
    if confidences := [*filter(is_confidence, numeric)]:
        return confidences[:1]
    if len(numeric) > 1 and "option" not in table.columns:
        odds = numbers.share_of_rows(numeric, numbers.are_odds) >= 0.5
        raise table.error(
            f"the columns {listing(numeric)} do not sum to 1 or 100 in most rows; "
            + f"{numbers.ODDS_HINT}, or else " * odds
            + "name each outcome's with --column outcome=NAME, or the one probability of yes "
            "with --column probability=NAME"
        )
    return []


def _outcome(column: Column) -> str:
    """The outcome in a name such as "p_yes", "P(draw)" or "Labour (%)"."""
    name = re.sub(r"(?<=\D)\s*[(\[]%[)\]]$|(?<=[^\W\d])\s*%$", "", column.name)
    wrapped = _WRAPPED.fullmatch(name)
    return (wrapped[1] or wrapped[2]).strip() if wrapped else name
