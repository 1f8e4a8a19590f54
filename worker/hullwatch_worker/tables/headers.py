"""Find a sheet's header, and load the rows below it as a table."""

import dataclasses
import itertools

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import Account
from hullwatch_worker.tables.files import HEAD_ROWS, Row, Sheet
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.presets import PLAIN, PRESETS, Preset
from hullwatch_worker.tables.table import Column, Table, tidy

_KNOWN = {
    name
    for preset in (PLAIN, *PRESETS.values())
    for usual in (*preset.of_forecasts.values(), *preset.of_questions.values())
    for name in usual.split()
}


class NoHeaderError(HullwatchError):
    """A sheet is not one of forecasts or questions, as far as its columns' names tell."""


def fit(row: Row, hints: Hints) -> tuple[int, int]:
    """How much a row looks like a header: by the names we know, and then by its width."""
    filled = {cell for cell in row if cell.strip()}
    told = {roles.plain(name) for _, name in hints.columns}
    known = sum(roles.key(cell) in _KNOWN or roles.plain(cell) in told for cell in filled)
    return (known if len(filled) > 1 else 0), len(filled)


def read_table(sheet: Sheet, hints: Hints, account: Account) -> tuple[Table, Preset]:
    head = list(itertools.islice(sheet.rows, HEAD_ROWS))
    if not any("".join(row).strip() for row in head):
        raise NoHeaderError(f"{sheet.name}: it is empty")
    at = max(range(len(head)), key=lambda i: fit(head[i], hints))
    header = [tidy(cell) for cell in head[at]]
    fitting = (preset for preset in PRESETS.values() if preset.fits(header))
    preset = PRESETS[hints.preset] if hints.preset else next(fitting, PLAIN)
    places = _places(sheet, header, preset, hints)

    columns = [Column(name) for name in header]
    ignored = {
        j for r, name in hints.columns if r == "ignore" for j in roles.positions(header, name)
    }
    others = [j for j in range(len(header)) if j not in places.values()]
    table = Table(
        sheet.name,
        sheet.typed,
        dataclasses.replace(hints, date_order=hints.date_order or preset.date_order),
        account,
        {role: columns[j] for role, j in places.items()},
        [columns[j] for j in others],
    )
    may_be_outcomes = "probability" not in places or "outcome" in dict(hints.columns)
    unread = ignored if preset.needs_others or may_be_outcomes else set(others)
    table.load(
        itertools.chain(head[at + 1 :], sheet.rows),
        sheet.first_row + at + 1,
        [None if j in unread else column for j, column in enumerate(columns)],
    )
    table.header_row = sheet.first_row + at
    return table, preset


def _places(sheet: Sheet, header: list[str], preset: Preset, hints: Hints) -> dict[str, int]:
    places = roles.assign(header, preset.of_forecasts, hints.columns)
    estimated = bool({"probability", "probabilities", "observed"} & places.keys())
    named = {"question", "forecaster"} <= places.keys()
    needed = ["question", "forecaster"]
    if preset.needs_others:
        needed = ["type", "option", "observed" if "observed" in places else "probability"]
    elif not (named or estimated):
        about = roles.assign(header, preset.of_questions, hints.columns)
        if about.keys() & set(roles.FACTS):
            if about.keys() == {"question", "resolution"}:  # so its date is the resolution's
                when = places.get("time", places.get("clock"))
                about |= {} if when is None else {"resolved_at": when}
            places = {role: j for role, j in about.items() if role in preset.of_questions}
            needed = ["question"]
    if missing := [role for role in needed if role not in places]:
        names = ", ".join(quoted(name) for name in header[:30] if name)
        fix = " ".join(f"--column {role}=NAME" for role in missing)
        cause = f"no column for the {' or the '.join(missing)} among {names}; name it with {fix}"
        if preset.needs_others:
            cause = f"a hubverse table has output_type, output_type_id and value, not just {names}"
        raise (HullwatchError if estimated else NoHeaderError)(f"{sheet.name}: {cause}")
    for j in places.values():
        if len(roles.positions(header, header[j])) > 1:
            raise HullwatchError(f"{sheet.name}: two columns are called {quoted(header[j])}")
    return places
