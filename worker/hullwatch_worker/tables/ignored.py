"""Stop at a column that has no role, if leaving it out would change what the forecasts mean."""

from collections import Counter

from hullwatch.events import quoted
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.dates import looks_like_a_time
from hullwatch_worker.tables.questions import is_yes_or_no
from hullwatch_worker.tables.shapes import follows_from, is_confidence
from hullwatch_worker.tables.table import Column, Table, flag, most

_QUESTION_PARTS = {"horizon", "target", "targetdate", "subquestion", "scenario", "condition"}
_OPTIONS = {"candidate", "selection", "direction", "position", "contract", "runner"}


def check(table: Table) -> None:
    columns = [column for column in table.unknown if not roles.is_aside(column.name)]
    clashes = _clashes(table) if columns else []
    for column in columns:
        if doubt := _doubt(table, column, clashes):
            raise table.error(
                f"{quoted(column.name)} {doubt}, or leave it out with {flag('ignore', column)}"
            )


def _doubt(table: Table, column: Column, clashes: list[list[int]]) -> str | None:
    """What the column may be, and the flags that say so."""
    if (
        "time" not in table.columns
        and most([*map(looks_like_a_time, column.sample())])
        and table.varies(column, "question")
    ):
        return f"may be when each forecast was made; say {flag('time', column)}"
    if column.key in roles.USUAL["forecaster"].split():
        if table.varies(column, "question", "forecaster"):
            return f"tells apart forecasters of one name; say {_also(table, 'forecaster', column)}"
    elif most([len({column.cells[i] for i in rows} - {""}) > 1 for rows in clashes]):
        return (
            "tells apart rows that would replace each other; if it is part of the question say "
            f"{_also(table, 'question', column)}, if it holds options --column option=NAME"
        )
    elif column.key in _QUESTION_PARTS and table.varies(column, "question"):
        return f"may be part of the question; say {_also(table, 'question', column)}"
    elif _may_be_the_answer(table, column):
        return f"may be the answer that each probability is for; say {flag('option', column)}"
    return None


def _may_be_the_answer(table: Table, column: Column) -> bool:
    estimate = table.columns.get("probability")
    if not estimate or {"option", "answer", "probabilities"} & table.columns.keys():
        return False
    if follows_from(column, estimate):
        return False
    if column.key in _OPTIONS or (is_confidence(estimate) and _is_a_choice(column)):
        return table.varies(column, "question")
    # Unless it is a fact about the question, or about the forecaster, such as "is a bot".
    return (
        (is_yes_or_no(column) or column.key in ("team", "party"))
        and column.key not in ("correct", "iscorrect", "updated", "latest", "final")
        and table.varies(column, "question")
        and table.varies(column, "forecaster")
    )


def _is_a_choice(column: Column) -> bool:
    return is_yes_or_no(column) or most([cell[0].isalpha() for cell in column.sample()])


def _clashes(table: Table) -> list[list[int]]:
    """The positions of rows that stand for the same forecast."""
    parts = "question", "forecaster", "time", "option", "level"
    counts = Counter(map(hash, table.keys(*parts)))  # hashes, to spare memory
    clashes: dict[tuple[str, ...], list[int]] = {}
    if len(counts) < len(table.rows):
        for i, key in enumerate(table.keys(*parts)):
            if counts[hash(key)] > 1:
                clashes.setdefault(key, []).append(i)
    return list(clashes.values())


def _also(table: Table, role: str, column: Column) -> str:
    """The flags that add this column to those that have the role."""
    name = table.columns[role].name if role in table.columns else None
    own = table.told(role) or [c for c in table.header if c.name and c.name == name]
    return " ".join(flag(role, part) for part in [*own, column])
