"""Find a sheet's columns of quantiles, its low, best and high, or its guesses.

Their names may mean other things: "Low" and "High" may be outcomes, and "Q5" a question. So the
cells must agree, and a sheet that makes sense as probabilities stays one.
"""

import itertools
import re
from collections.abc import Sequence

from hullwatch.events import quoted
from hullwatch_worker.tables import numbers, roles, shapes
from hullwatch_worker.tables.amounts import amount, has_amounts, is_no_chance
from hullwatch_worker.tables.dates import looks_like_a_time
from hullwatch_worker.tables.questions import is_yes_or_no
from hullwatch_worker.tables.table import BLANKS, SAMPLE, Column, Table, flag, listing, most

_OF = r"(?:estimate|guess|forecast|value|bound|limit|end|case|ci|pi|plausible|realistic|\d+)*"
_ENDS = {
    "low": re.compile(rf"{_OF}(?:lo|low|lower|lowest|lwr|lb|min|minimum|pessimistic|worst){_OF}"),
    "high": re.compile(
        rf"{_OF}(?:hi|high|higher|highest|upper|upr|ub|max|maximum|optimistic){_OF}"
    ),
}
_BEST = re.compile(
    rf"(?:median|best|mostlikely|likely|central|mid|middle|medium|base|point|expected|mean){_OF}"
    r"|(?:my)?(?:guess|estimate|forecast|prediction|value|pred|ypred|yhat)"
)
_GUESS = re.compile(r"(?:my|best|point)?guess|(?:best|point)(?:estimate|forecast)|yhat")
_LEVEL_NAMES = ("quantile", "quantilelevel", "percentile", "level")
_COVERAGE_NAMES = ("confidence", "confidencelevel", "interval", "coverage", "certainty")
_TRUTHS = re.compile(
    r"(?:true|actual|observed|real|final|correct)(?:value|number|amount|answer)?"
    r"|observation|reali[sz](?:ation|ed)"
)
_QUANTITY = {
    "unit": "unit units",
    "min": "min minimum lowerbound",
    "max": "max maximum upperbound",
    "thresholds": "thresholds threshold",
    "scale": "scale",
}
NEUTRAL = {"forecast", "prediction", "estimate", "value", "pred", "ypred"}  # chances or amounts


def estimates(table: Table) -> dict[str, Column]:
    """The columns that hold numeric forecasts, by role."""
    return {role: column for role, column in table.columns.items() if roles.is_numeric(role)}


def claim(table: Table) -> None:
    """Give these columns their roles, unless flags have said what the forecasts are."""
    if any(map(table.told, ("probability", "probabilities", "outcome", "option"))):
        return
    usual = [c for role in ("probability", "option") if (c := table.columns.get(role))]
    free = [c for c in table.unknown if _is_numeric(c)]
    free += [c for c in usual if is_neutral(c) and _is_numeric(c)]
    if told := estimates(table):
        found = _range(table, free) if told.keys() <= {"low", "value", "high"} else {}
        if "value" in told:
            found |= _long(table)
    else:
        found = _quantiles(table, free) or _range(table, free) or _long(table) or _guess(table)
        if not found or _are_chances(table, found):
            return
    for role, column in found.items():
        table.give(role, column)


def is_neutral(column: Column) -> bool:
    return column.key in NEUTRAL and not re.search(r"(?i)prob|chance|likel", column.name)


def _is_numeric(column: Column) -> bool:
    return has_amounts(column) or most([*map(looks_like_a_time, column.sample())])


def _quantiles(table: Table, free: list[Column]) -> dict[str, Column]:
    named = [(level, column) for column in free if (level := roles.level(column.name))]
    if {column.key for _, column in named} == {"q1", "median", "q3"}:
        named = [({"q1": 0.25, "q3": 0.75}.get(c.key, level), c) for level, c in named]
    by_level = dict(sorted(named, key=lambda pair: pair[0]))
    levels = [*by_level]
    if len(levels) < 2 or not levels[0] <= 0.5 <= levels[-1] or levels[-1] - levels[0] < 0.2:
        return {}
    mirrored = {round(1 - level, 12) for level in levels} == {*levels}
    if not mirrored and all(re.fullmatch(r"(?i)q ?[1-9]\d?", c.name) for _, c in named):
        return {}  # a form's questions
    if 0.5 not in by_level and (best := _best(free)):
        by_level = dict(sorted((by_level | {0.5: best}).items(), key=lambda pair: pair[0]))
    if not _are_in_order([*by_level.values()], may_fall=True):
        return {}
    if len(levels) < len(named):
        raise table.error(f"two of {listing([column for _, column in named])} have the same level")
    return {roles.quantile(level): column for level, column in by_level.items()}


def _range(table: Table, free: list[Column]) -> dict[str, Column]:
    found = {role: c for role, c in estimates(table).items() if role in ("low", "value", "high")}
    for end, names in _ENDS.items():
        named = [c for c in free if names.fullmatch(c.key) and not _is_a_bound(table, c, free)]
        # "Min" and "Max" beside "Low" and "High" are the question's.
        named = [c for c in named if not c.key.startswith("m")] or named
        if len(named) == 1:
            found.setdefault(end, named[0])
    if not found.keys() >= _ENDS.keys():
        return {}
    if best := _best(free):
        found.setdefault("value", best)
    ordered = [found[role] for role in ("low", "value", "high") if role in found]
    worst = found["low"].key.startswith(("worst", "pessimistic"))  # of a cost, that is the high
    if not (_are_in_order(ordered, may_fall=worst) or estimates(table).keys() >= _ENDS.keys()):
        return {}
    beside = [*table.unknown, *filter(None, [table.columns.get("probability")])]
    for column in beside:
        if column.key in _COVERAGE_NAMES and numbers.could_be_probabilities(column):
            found.setdefault("interval", table.columns.get("interval", column))
    return found


def _best(free: list[Column]) -> Column | None:
    named = [column for column in free if _BEST.fullmatch(column.key)]
    return min(named, key=lambda column: column.key != "median", default=None)


def _is_a_bound(table: Table, column: Column, free: list[Column]) -> bool:
    """A "min" is the question's own if all who answer have the same, or if nobody answers."""
    if column.key not in f"{_QUANTITY['min']} {_QUANTITY['max']}".split():
        return False
    if "forecaster" not in table.columns:
        return _best(free) is None
    shared = len({*table.cells("question")}) < len(table.rows)
    ends = [c for c in free if any(names.fullmatch(c.key) for names in _ENDS.values())]
    alike = [c for c in ends if c.key.startswith("m") == column.key.startswith("m")]
    return shared and not any(table.varies(end, "question") for end in alike)


def _long(table: Table) -> dict[str, Column]:
    """One row a quantile."""
    values = table.columns.get("value") or table.columns.get("probability")
    named = (c for c in table.unknown if c.key in _LEVEL_NAMES)
    levels = table.columns.get("level") or next(named, None)
    if not levels or not values or not ("value" in table.columns or is_neutral(values)):
        return {}
    if not table.varies(levels, "question", "forecaster", "time"):
        return {}
    return {"level": levels, "value": values}


def _guess(table: Table) -> dict[str, Column]:
    """Whether these are amounts or probabilities is for `scales` to tell."""
    free = [c for c in table.unknown if _is_numeric(c) and not _TRUTHS.fullmatch(c.key)]
    named = [column for column in free if _GUESS.fullmatch(column.key)]
    if "forecaster" not in table.columns:
        return {"guess": named[0]} if named and not numbers.has_fractions(named[0]) else {}
    rest = [c for c in free if has_amounts(c) and not roles.is_aside(c.name) and not _role(c)]
    if not named and "probability" not in table.columns:
        if "question" in table.columns:
            named = [c for c in free if c.key in ("median", "mean") and not rest]
        elif any(roles.asks(column.name) for column in table.unknown):
            return {}  # a form
        named += [c for c in rest if len(rest) == 1 and has_no_chances(c)]
    return {"guess": named[0]} if named else {}


def has_no_chances(column: Column) -> bool:
    return most([is_no_chance(amount(cell)) for cell in column.sample()])


def _are_in_order(columns: Sequence[Column], *, may_fall: bool) -> bool:
    """Quantiles may fall: in some trades P90 is the value that is exceeded nine times in ten."""
    step = len(columns[0].cells) // SAMPLE + 1
    ordered = []
    for cells in zip(*(column.cells[::step] for column in columns), strict=True):
        found = [*filter(None, map(amount, cells))]
        small = [each.value for each in found]
        large = [each.value * (1000 if each.doubtful else 1) for each in found]
        if len(found) > 1:
            ordered.append(
                any(sorted(row) in (row, may_fall and row[::-1]) for row in (small, large))
            )
    return 4 * sum(ordered) >= 3 * len(ordered)


def _are_chances(table: Table, found: dict[str, Column]) -> bool:
    """Whether the sheet's forecasts are probabilities, whatever these columns are."""
    own = [column for role, column in found.items() if role != "interval"]
    no_chances = any(map(has_no_chances, own))
    for role in "probability", "probabilities", "option":
        column = table.columns.get(role)
        if not column or column in found.values() or column.key in ("outcome", "answer"):
            continue
        if not (shapes.is_confidence(column) and no_chances):
            # Unless these are for the questions that have none, in a sheet of both kinds.
            return not {*itertools.chain(*(answered(table, c) for c in own))} - answered(
                table, column
            )
    rest = [c for c in shapes.numeric_columns(table) if c not in found.values() and not _role(c)]
    rest = [column for column in rest if not _TRUTHS.fullmatch(column.key)]
    if _are_forecasts(table, rest, no_chances):
        return True
    if no_chances or table.hints.quantity:
        return False
    # One row may sum to 100 by chance, but hardly to 1, and hardly several.
    telling = len(table.rows) > 2 or any(map(numbers.has_fractions, own))
    if _has_true_values(table) and not (telling and _any_sum_to_a_whole(table, own, rest)):
        return False
    if table.hints.scale or _has_yes_or_no_results(table):
        return True
    return _could_be_chances(table, own, rest, by_level="level" in found)


def answered(table: Table, column: Column) -> set[str]:
    """The questions that have something in this column."""
    pairs = {*zip(table.cells("question"), map(BLANKS.__contains__, column.cells), strict=True)}
    return {question for question, blank in pairs if not blank}


def _are_forecasts(table: Table, rest: list[Column], no_chances: bool) -> bool:
    """Whether the other columns of numbers are forecasters', questions' or outcomes'."""
    if "forecaster" not in table.columns:
        return bool(rest)
    if "question" not in table.columns:
        return any(roles.asks(c.name) or numbers.has_fractions(c) or not no_chances for c in rest)
    return any(column.key in ("yes", "pyes") for column in rest) or _sum_to_a_whole(rest)


def _could_be_chances(
    table: Table, own: list[Column], rest: list[Column], *, by_level: bool
) -> bool:
    """Of columns of numbers from 0 to 100, where no resolution shows what they are."""
    fractions = all(0 <= value <= 1 for column in own for value in numbers.values(column.sample()))
    if _sum_to_a_whole(own) and any(c.key in ("median", "best", "bestguess", "p50") for c in own):
        raise table.error(
            f"{listing(own)} sum to a whole, as the probabilities of outcomes do; if they are, "
            "name each with --column outcome=NAME, or if they are amounts, say --scale linear"
        )
    if _any_sum_to_a_whole(table, own, rest):
        return True
    estimate = table.columns.get("probability")
    if estimate is None or estimate not in own or by_level:
        return fractions and any(map(numbers.has_fractions, rest))
    wordings = {title or name for title, name in table.keys("title", "question")}
    if fractions or most([*map(roles.asks_yes_or_no, wordings)]):
        return True
    raise table.error(
        f"{quoted(estimate.name)} may be a probability, or the best guess at an amount; "
        f"say {flag('probability', estimate)} or {flag('value', estimate)}"
    )


def _any_sum_to_a_whole(table: Table, own: list[Column], rest: list[Column]) -> bool:
    return any(map(_sum_to_a_whole, (own, [*own, *rest], shapes.numeric_columns(table))))


def _sum_to_a_whole(columns: Sequence[Column]) -> bool:
    return len(columns) > 1 and numbers.share_of_rows(columns, numbers.is_whole) >= 0.5


def _results(table: Table) -> list[Column]:
    named = [c for c in table.header if c.cells and c.key in ("outcome", "answer")]
    return [*filter(None, [table.columns.get("resolution"), true_values(table)]), *named]


def _has_true_values(table: Table) -> bool:
    return any(has_amounts(column) and not is_yes_or_no(column) for column in _results(table))


def _has_yes_or_no_results(table: Table) -> bool:
    return any(is_yes_or_no(column) and not has_amounts(column) for column in _results(table))


def true_values(table: Table) -> Column | None:
    """A column that is what happened only if that is a number."""
    named = [column for column in table.unknown if _TRUTHS.fullmatch(column.key)]
    return next((c for c in named if _is_numeric(c) and not is_yes_or_no(c)), None)


def _role(column: Column) -> str | None:
    return next((role for role, names in _QUANTITY.items() if column.key in names.split()), None)


def describing(table: Table) -> dict[str, Column]:
    """The columns with no role that would say something of a numeric question."""
    found = {role: column for column in table.unknown[::-1] if (role := _role(column))}
    if "scale" in found and not {*map(str.lower, found["scale"].sample())} & {"log", "linear"}:
        del found["scale"]
    if truth := true_values(table):
        found["resolution"] = truth
    return {role: column for role, column in found.items() if role not in table.columns}
