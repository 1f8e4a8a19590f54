"""Tell whether a lone column of numbers holds amounts or probabilities, or stop and ask.

70 under "Forecast" is a percentage unless something shows otherwise, and each question is judged
by itself: by its numbers, its resolution and its wording.
"""

import enum
import functools
import re
from collections import Counter, defaultdict

import numpy as np

from hullwatch.events import quoted
from hullwatch_worker.tables import numbers, roles
from hullwatch_worker.tables.amounts import Amount, Amounts, amount, has_amounts, is_no_chance
from hullwatch_worker.tables.dates import looks_like_a_time
from hullwatch_worker.tables.numeric import columns
from hullwatch_worker.tables.questions import Questions, as_yes_or_no
from hullwatch_worker.tables.table import STACKED, Column, Table, flag


class _Cell(enum.IntEnum):
    FRACTION = enum.auto()
    UP_TO_100 = enum.auto()
    NO_CHANCE = enum.auto()
    DOUBTFUL = enum.auto()  # such as 1,200
    OTHER = enum.auto()


class _Kind(enum.Enum):
    CHANCE = enum.auto()
    AMOUNT = enum.auto()
    LIKELY_AMOUNT = enum.auto()
    UNKNOWN = enum.auto()


def settle(table: Table, questions: Questions) -> None:
    """Afterwards each column of amounts has a numeric role."""
    if "guess" in table.columns and table.columns.keys() & {"probability", "probabilities"}:
        table.give("value", table.columns["guess"])
    elif "guess" in table.columns:
        _settle(table, questions, table.columns["guess"], guessed=True)
    elif column := _unsettled(table):
        _settle(table, questions, column, guessed=False)
    elif column := _answers(table):
        if table.hints.quantity:
            table.give("value", column)
        elif not any(questions[name].listed for name in {*table.cells("question")}):
            raise _doubt(table, column, "option", "outcomes that were picked")


def _unsettled(table: Table) -> Column | None:
    column, option = table.columns.get("probability"), table.columns.get("option")
    if not column or table.told("probability") or columns.estimates(table):
        return None
    if option and (option.key not in ("outcome", "answer") or table.varies(option, "question")):
        return None
    neutral = columns.is_neutral(column) or column.name == STACKED
    return column if neutral and has_amounts(column) else None


def _answers(table: Table) -> Column | None:
    """Years and scores may be picked, but then many pick the same."""
    column = table.columns.get("option")
    if table.columns.keys() & {"probability", "probabilities", "outcomes"} or table.told("option"):
        return None
    if not column or column.key != "answer" or not has_amounts(column) or columns.estimates(table):
        return None
    cells = column.sample()
    varied = columns.has_no_chances(column) and 2 * len({*cells}) > len(cells) > 2
    return column if varied or table.hints.quantity else None


def _settle(table: Table, questions: Questions, column: Column, *, guessed: bool) -> None:
    """A guess has no meaning to fall back on, and so less is needed to make it an amount."""
    if table.hints.scale:
        table.give("probability", column)
        return
    kinds = _kinds(table, questions, column, guessed=guessed)
    found = {*kinds.values()}
    if not found & {_Kind.AMOUNT, _Kind.LIKELY_AMOUNT}:
        if guessed and _Kind.UNKNOWN in found:
            raise _doubt(table, column, "probability", "probabilities")
        table.give("probability", column)
        return
    sure = guessed or _Kind.AMOUNT in found
    if not sure or (_Kind.UNKNOWN in found and (not guessed or _Kind.CHANCE in found)):
        doubtful = _Kind.UNKNOWN if sure else _Kind.LIKELY_AMOUNT
        example = next(name for name, kind in kinds.items() if kind is doubtful)
        raise _doubt(table, column, "probability", f"probabilities, as on {quoted(example)}")
    table.give("value", column)
    if _Kind.CHANCE in found:
        rows = [*zip(map(kinds.get, table.cells("question")), column.cells, strict=True)]
        column.cells = ["" if kind is _Kind.CHANCE else cell for kind, cell in rows]
        chances = [cell if kind is _Kind.CHANCE else "" for kind, cell in rows]
        table.give("probability", Column(column.name, chances))
        table.note("the numbers are probabilities on questions of yes or no, and else amounts")


def _doubt(table: Table, column: Column, role: str, meaning: str) -> Exception:
    flags = f"{flag(role, column)} or {flag('value', column)}"
    if column.name == STACKED:
        flags = "--scale percent, fraction or linear"
    return table.error(f"{quoted(column.name)} may hold amounts, or {meaning}; say {flags}")


def _kinds(
    table: Table, questions: Questions, column: Column, *, guessed: bool
) -> dict[str, _Kind]:
    counts = _counts(table, column, guessed=guessed)
    any_amount = any(cells[_Cell.NO_CHANCE] for cells in counts.values())
    beside = columns.describing(table)
    results = [beside.get("resolution"), *map(table.columns.get, ("resolution", "option"))]
    truths = _filled(table, next(filter(None, results), None))
    titles, outcomes = (_filled(table, table.columns.get(r)) for r in ("title", "outcomes"))
    unit = beside.get("unit")  # if it varies, it is where the forecaster works
    units = _filled(table, unit if unit and not table.varies(unit, "question") else None)
    in_units = bool(re.search(r"[^\W\d]|[$€£¥]", roles.unit(column.name).replace("percent", "")))
    forecasts = functools.cache(functools.partial(_by_question, table, column))
    kinds = {}
    for name, cells in counts.items():
        question = questions[name]
        title = titles.get(name) or question.fact("title") or name
        truth = truths.get(name) or question.fact("resolution") or ""
        chances = cells[_Cell.FRACTION] + cells[_Cell.UP_TO_100]
        told = table.hints.quantity or question.quantity
        hinted = in_units or name in units or question.fact("unit") or roles.asks_an_amount(title)
        # A resolution may be written as the right probability, and a tie as a half.
        value = found if (found := amount(truth)) and found.value not in (0, 0.5, 1, 100) else None
        if question.outcomes or name in outcomes or _is_yes_or_no(title, truth):
            kinds[name] = _Kind.CHANCE
        elif (
            told
            or cells[_Cell.NO_CHANCE] > chances
            or (value and _is_comparable(value, forecasts()[name]))
        ):
            kinds[name] = _Kind.AMOUNT
        elif _has_odd_chances(cells) or (cells[_Cell.UP_TO_100] and (hinted or value)):
            kinds[name] = _Kind.LIKELY_AMOUNT
        elif as_yes_or_no(truth) and not guessed and not any_amount:  # 0 and 1 are amounts too
            kinds[name] = _Kind.CHANCE
        else:
            kinds[name] = _Kind.UNKNOWN
    return kinds


def _counts(table: Table, column: Column, *, guessed: bool) -> dict[str, Counter[_Cell]]:
    """How many cells of each sort each question has."""
    amounts, asked = Amounts(table, [column]), table.cells("question")
    cells = column.cells
    if column.varied:  # to spare time, one fraction stands for all
        others = np.isnan(numbers.fractions(cells)).tolist()
        cells = [cell if other else "0.5" for cell, other in zip(cells, others, strict=True)]
    classes = {cell: _classify(cell, amounts) for cell in {*cells}}
    counts = defaultdict[str, Counter[_Cell]](Counter)
    pairs = Counter(zip(asked, map(classes.__getitem__, cells), strict=True))
    for (name, cell), count in pairs.items():
        counts[name][cell] = count
    slips = sum(own[_Cell.NO_CHANCE] for own in counts.values())
    if not guessed and slips <= max(1, len(asked) / 20) and 2 * slips < len(asked):
        for own in counts.values():  # a few slips of the hand among probabilities
            if own[_Cell.NO_CHANCE] == 1:
                own[_Cell.NO_CHANCE], own[_Cell.OTHER] = 0, own[_Cell.OTHER] + 1
    return counts


def _filled(table: Table, column: Column | None) -> dict[str, str]:
    if column is None:
        return {}
    return {q: cell for q, cell in zip(table.cells("question"), column.cells, strict=True) if cell}


def _by_question(table: Table, column: Column) -> dict[str, list[str]]:
    cells = defaultdict(list)
    for name, cell in zip(table.cells("question"), column.cells, strict=True):
        cells[name].append(cell)
    return cells


def _classify(cell: str, amounts: Amounts) -> _Cell:
    if (found := amount(cell)) is None:
        return _Cell.NO_CHANCE if looks_like_a_time(cell) else _Cell.OTHER
    if is_no_chance(found):
        return _Cell.NO_CHANCE
    if found.doubtful and found.mark != amounts.mark:
        return _Cell.NO_CHANCE if amounts.mark else _Cell.DOUBTFUL
    return _Cell.FRACTION if found.value <= 1 and not found.unit else _Cell.UP_TO_100


def _is_yes_or_no(title: str, truth: str) -> bool:
    return roles.asks_yes_or_no(title) or (truth.isalpha() and bool(as_yes_or_no(truth)))


def _is_comparable(truth: Amount, cells: list[str]) -> bool:
    """Beside 60% and 80%, a true value of 3 may be the goals that a yes or no turned on."""
    alike = [found for found in map(amount, cells) if found and found.unit == truth.unit]
    sizes = [abs(found.value) for found in alike]
    fractions = all(size <= 1 for size in sizes)
    size = abs(truth.value)
    return bool(sizes) and min(sizes) / 2 <= size <= (1 if fractions else 2 * max(sizes))


def _has_odd_chances(cells: Counter[_Cell]) -> bool:
    beyond, total = cells[_Cell.NO_CHANCE], cells.total()
    return 2 * (cells[_Cell.DOUBTFUL] + beyond) >= total or (beyond > 1 and 4 * beyond >= total)
