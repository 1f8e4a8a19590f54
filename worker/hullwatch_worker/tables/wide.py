"""Stack a table with a column a question, or a column a forecaster, so that a cell is a row."""

import re
import statistics
from collections.abc import Sequence

from hullwatch.events import quoted
from hullwatch_worker.tables import files, ignored, numbers, roles, shapes
from hullwatch_worker.tables.amounts import amount, has_amounts, is_no_chance
from hullwatch_worker.tables.dates import looks_like_a_time
from hullwatch_worker.tables.numeric.columns import describing
from hullwatch_worker.tables.questions import as_yes_or_no, is_yes_or_no
from hullwatch_worker.tables.table import BLANKS, STACKED, Column, Table, flag, listing, most

# A form also asks for amounts, and about the person who fills it in.
_OPEN = re.compile(r"(?:q?\d+ )?(?:how|what|when|where|which|who|your|years)\b")
_PERSONAL = re.compile(r"(?:q?\d+ )?(?:are|do|have|did|may|can|would) (?:you|we|i)\b")
_CHANCE = re.compile(r"probab|chance|likel|odds|credence|confiden|certain|\bsure\b|\bthink\b")
_NAME = re.compile(r"\b(?:(?:user|nick|sur)?name|pseudonym|alias|handle|initials)\b")
_COUNTERS = {"week", "round", "year", "season", "month", "level", "difficulty", "volume"}
_OF_A_ROW = ("forecaster", "time", "clock", "weight", "group")
# One of several parts of a question: "Who wins? [Home]" in Google Forms, or "Who wins? - Home".
_GRID = re.compile(r"(.+?)\s*(?:\[(.+)\]|(?<=\?)\s*(?:\((.+)\)|[-:] (.+)))")


def name_corner(table: Table) -> None:
    """A matrix often leaves its corner empty. The side that reads as questions is the questions."""
    first = table.header[0]
    if first.name or {"question", "forecaster"} & table.columns.keys():
        return
    if most([*map(roles.asks, first.sample())]):
        table.give("question", first)
    elif any(roles.asks(column.name) for column in table.others) and first.sample():
        table.give("forecaster", first)


def answered(table: Table) -> list[Column]:
    """The columns that may be a form's questions."""
    in_grids = {column for grid in _grids(table.unknown) for column in grid}
    numeric = [
        column
        for column in shapes.numeric_columns(table)
        if column.key not in _COUNTERS and (column in in_grids or _asks_a_chance(column))
    ]
    worded = [
        column
        for column in table.unknown
        if roles.asks(column.name) and _asks_a_chance(column)
        if is_yes_or_no(column) or ("will" in column.key and _has_a_chance(column))
        if not numeric or "will" in column.key  # beside chances, "Student?" is no forecast
    ]
    chosen = {*numeric, *worded}
    return [column for column in table.unknown if column in chosen]


def asked_amounts(table: Table) -> list[Column]:
    """The columns that may be a form's numeric questions, and not about those who fill it in."""
    return [
        column
        for column in table.unknown
        if roles.asks_an_amount(column.name) and has_amounts(column)
        if not re.search(r"(?i)\b(?:are|do|have|did) you\b(?! think| expect| guess)", column.name)
    ]


def told_answers(table: Table) -> list[Column]:
    return table.told(_told_role(table))


def _told_role(table: Table) -> str:
    several = [role for role in ("option", "value") if len(table.told(role)) > 1]
    lone = [role for role in ("probability", "option", "value") if table.told(role)]
    return [*several, *lone, "probability"][0]


def forecasters_of_amounts(table: Table) -> list[Column]:
    """Columns that may each be a forecaster's, if every one has what no probability can be."""
    facts = describing(table).values()
    columns = [
        column
        for column in table.unknown
        if column not in facts and column.key not in _COUNTERS and not roles.is_aside(column.name)
        if has_amounts(column) and column.key not in ("outcome", "answer")
    ]
    sure = all(any(is_no_chance(amount(cell)) for cell in c.sample()) for c in columns)
    others = table.columns.keys() & {"probability", "probabilities", "guess", "outcomes"}
    return columns if len(columns) > 1 and (sure or table.hints.quantity) and not others else []


def _has_a_chance(column: Column) -> bool:
    return any(0 <= value <= 100 for value in numbers.values(column.sample()))


def forecasters(table: Table) -> list[Column]:
    """The columns that may each be a forecaster's: of numbers, or else of the words yes and no."""
    numeric = [column for column in shapes.numeric_columns(table) if column.key not in _COUNTERS]
    if {"min", "max"} <= {column.key for column in numeric}:  # alone, Max is a person
        numeric = [column for column in numeric if column.key not in ("min", "max")]
    words = [c for c in table.unknown if {*map(str.casefold, c.sample())} <= {"yes", "no"}]
    return numeric or [column for column in words if column.sample()]


def _asks_a_chance(column: Column) -> bool:
    name = roles.words(column.name)
    other = _OPEN.match(name) or (_PERSONAL.match(name) and "will" not in name)
    return not other or bool(_CHANCE.search(name))


def are_outcomes(table: Table, columns: Sequence[Column]) -> bool:
    """Nearly every row must sum to a whole, since separate forecasts often do by chance."""
    return len(columns) > 1 and numbers.share_of_rows(columns, numbers.whole_test(table)) >= 0.9


def stack_questions(table: Table) -> bool:
    """Return False if it does not look like a form after all."""
    role = "option" if table.told("option") else _told_role(table)
    results = _take_results(table)
    columns, amounts = table.told(role), asked_amounts(table)
    if amounts and not columns and not any(roles.asks(c.name) for c in answered(table)):
        role, columns = "value", amounts
    elif amounts and role != "value":
        table.note(f"{listing(amounts, 3)} can be read by themselves, with --column value=NAME")
    if not columns and not any(roles.asks(column.name) for column in answered(table)):
        columns = answered(table)
        if len(columns) < 2 or are_outcomes(table, columns) or role in table.columns:
            return False
    # A question's wording may be a role's name, as "Winner" is, but it cannot have the role here.
    for misread in [r for r in table.columns if r not in _OF_A_ROW]:
        table.others.append(table.columns.pop(misread))
    if role != "value" and not table.told(role):
        _check_questions(table, columns := answered(table))
    table.remove(columns)
    _name_rows(table, columns[0])
    parts = {column: (column.name, "") for column in columns}
    for grid in _grids(columns):
        if role != "value" and numbers.share_of_rows([*grid], numbers.whole_test(table)) > 0.5:
            parts |= grid
    labels = {"question": [question for question, _ in parts.values()]}
    if any(options := [option for _, option in parts.values()]):
        labels["option"] = options
    if results:
        labels["resolution"] = [results.get(column, "") for column in columns]
        if role != "value" and not table.hints.quantity:
            labels["resolution"] = [*map(_result, labels["resolution"])]
    _stack(table, columns, role, labels)
    return True


def stack_forecasters(table: Table, told: Sequence[Column] = (), role: str = "") -> None:
    role = role or (_told_role(table) if told else "probability")
    if truths := describing(table).get("resolution"):
        table.give("resolution", truths)
    skip_summaries(table, table.columns["question"])
    shapes.find_resolution(table)
    columns = told or forecasters(table)
    unlike = [column for column in columns if not numbers.has_fractions(column)]
    if len(unlike) == len(columns):
        unlike = [*filter(is_yes_or_no, columns)]
    if not told and (not columns or 0 < len(unlike) < len(columns)):
        raise _doubt(table, unlike or table.unknown, "forecasters")
    table.remove(columns)
    _stack(table, columns, role, {"forecaster": [column.name for column in columns]})


def _check_questions(table: Table, columns: list[Column]) -> None:
    for column in columns:
        if shapes.is_confidence(column) and not re.search(r"(?i)\b(?:will|that)\b", column.name):
            raise table.error(
                f"{quoted(column.name)} may be how sure people are of another column's answer, "
                "which needs a row for each answer; if it is the chance of yes, name the "
                f"questions with --column probability=NAME, or say {flag('ignore', column)}"
            )
    rest = [column for column in columns if not roles.asks(column.name)]
    if len(rest) < len(columns) and (unlike := [c for c in rest if not numbers.has_fractions(c)]):
        raise _doubt(table, unlike, "questions")


def _doubt(table: Table, columns: Sequence[Column], noun: str) -> Exception:
    return table.error(
        f"cannot tell whether {listing(columns)} are {noun} too; leave each out with --column "
        f"ignore=NAME, or name all the {noun} with --column probability=NAME, where * is any text"
    )


def _take_results(table: Table) -> dict[Column, str]:
    """Take out the rows that are nobody's: averages, and the one that says what happened."""
    labels = table.columns.get("forecaster", table.header[0])
    skip_summaries(table, labels)
    is_result = [roles.key(name) in roles.ANSWER_ROWS for name in labels.cells]
    if sum(is_result) != 1:
        return {}
    i = is_result.index(True)
    table.note(f"row {table.rows[i]} says what happened")
    results = {column: column.cells[i] for column in table.header if column.cells}
    table.keep([not found for found in is_result])
    return results


def skip_summaries(table: Table, labels: Column) -> None:
    table.skip(labels.cells, lambda name: bool(roles.SUMMARY_ROW.fullmatch(name)), "of summaries,")


def _result(cell: str) -> str:
    """It may be written as the right probability."""
    found = numbers.number(cell)
    return {100.0: "yes", 0.0: "no"}.get(found[0], cell) if found else cell


def _name_rows(table: Table, first_question: Column) -> None:
    """By a name, sooner than an address, since ids are published. Or else by the row's number."""
    known = table.columns.get("forecaster")
    if not table.told("forecaster") and (not known or most(["@" in c for c in known.sample()])):
        names = [c for c in table.unknown if _NAME.search(roles.words(c.name)) and _is_words(c)]
        if names:
            table.give("forecaster", known := names[0])
    if not known:
        before = table.header[: table.header.index(first_question)]
        for column in [column for column in table.unknown if column in before]:
            if _is_words(column) and len({*column.sample()}) > max(2, min(len(table.rows) / 2, 8)):
                raise table.error(
                    f"no column is known to name the forecaster; say {flag('forecaster', column)}"
                    f", or for each row to be a forecaster of its own, {flag('ignore', column)}"
                )
    source = table.sheet.title or files.stem(table.sheet.file)
    # Among names, a row with neither a name nor a time is no response: perhaps it has averages.
    cells = [
        name or (f"{source} row {row}" if time or not known else "")
        for row, (name, time) in zip(table.rows, table.keys("forecaster", "time"), strict=True)
    ]
    table.columns["forecaster"] = Column(known.name if known else "the row's number", cells)


def _is_words(column: Column) -> bool:
    cells = column.sample()
    brief = [len(c) < 40 and not (numbers.number(c) or looks_like_a_time(c)) for c in cells]
    return most(brief) and not (is_yes_or_no(column) or roles.is_aside(column.name))


def _grids(columns: Sequence[Column]) -> list[dict[Column, tuple[str, str]]]:
    """For each question that has several columns, the question and the part of each."""
    grids: dict[str, dict[Column, tuple[str, str]]] = {}
    for column in columns:
        if found := _GRID.fullmatch(column.name):
            grids.setdefault(found[1], {})[column] = found[1], found[2] or found[3] or found[4]
    return [grid for grid in grids.values() if len(grid) > 1]


def _stack(
    table: Table, columns: Sequence[Column], role: str, labels: dict[str, list[str]]
) -> None:
    """`labels` has, by role, what each of the columns stands for. The first is from the header."""
    names = [column.name for column in columns]
    if len({*names}) < len(names):
        raise table.error(f"two columns are called {quoted(max(names, key=names.count))}")
    if role == "probability":
        _check_scale(table, columns)
    shapes.settle_time(table)
    ignored.check(table)
    facts = describing(table).values()
    table.others = [c if c in facts else Column(c.name) for c in table.others]  # they are judged
    by_column = [_as_chances(c) if role == "probability" else c.cells for c in columns]
    cells = [cell for row in zip(*by_column, strict=True) for cell in row]
    filled = [k for k, cell in enumerate(cells) if cell not in BLANKS]
    table.take([k // len(columns) for k in filled])
    table.give(role, Column(STACKED, [cells[k] for k in filled]))
    for labelled, texts in labels.items():
        source = "that row" if labelled == "resolution" else "the header"
        table.give(labelled, Column(source, [texts[k % len(columns)] for k in filled]))
    table.stacked = next(iter(labels))
    table.note(f"the {table.stacked}s are {listing(columns)}")


def _as_chances(column: Column) -> list[str]:
    """A column of the words yes and no is one of certainties."""
    if numbers.values(column.sample()):
        return column.cells
    certain = {"yes": "100%", "no": "0%"}
    return [certain.get(as_yes_or_no(cell) or "", cell) for cell in column.cells]


def _check_scale(table: Table, columns: Sequence[Column]) -> None:
    """No name says that these are probabilities, and ratings or odds would pass for percentages."""
    if table.hints.scale or table.hints.quantity or any(map(numbers.has_fractions, columns)):
        return
    found = [value for column in columns for value in numbers.values(column.sample())]
    if found and max(found) > 1 and statistics.quantiles(found * 2)[-1] <= 10:
        raise table.error(
            f"the numbers under {listing(columns, 3)} are mostly up to 10, as ratings and odds "
            f"are; if they are percentages, say --scale percent, or {numbers.ODDS_HINT}, "
            "or if they are amounts, --scale linear"
        )
