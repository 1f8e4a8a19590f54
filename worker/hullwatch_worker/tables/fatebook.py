"""Fatebook's export, in which each option of a question is forecast and resolved by itself."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator

from hullwatch import times
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.numbers import sums_to, values
from hullwatch_worker.tables.questions import Questions
from hullwatch_worker.tables.table import Column, Table, most

Snapshot = tuple[int, list[int]]  # the row of a change, and the rows that then stand


def prepare(tables: list[Table], _: Questions) -> list[Table]:
    for table in tables:
        _tell_namesakes_apart(table)
        if table.columns.keys() >= {"option", "probability", "time"}:
            _gather_options(table)
    return tables


def _tell_namesakes_apart(table: Table) -> None:
    """The export has no ids, and people ask the same thing again."""
    askings = defaultdict(set)
    for title, created in table.keys("question", "created_at"):
        askings[title].add(created)
    table.columns["question"].cells = [
        f"{title} ({created})" if len(askings[title]) > 1 else title
        for title, created in table.keys("question", "created_at")
    ]


def _gather_options(table: Table) -> None:
    """Make whole forecasts of options that exclude each other, and a question of each other one."""
    questions, options, stamps = map(table.cells, ("question", "option", "time"))
    resolved_at = table.cells("resolved_at")
    by_question = defaultdict[str, dict[str, list[int]]](lambda: defaultdict(list))
    for i, (question, forecaster) in enumerate(table.keys("question", "forecaster")):
        if options[i]:
            by_question[question][forecaster].append(i)
    kept = [(i, i) for i, option in enumerate(options) if not option]  # a row, and its time's row
    dates = Dates(table)
    for question, by_forecaster in by_question.items():
        rows = [*itertools.chain(*by_forecaster.values())]
        histories = [[*_snapshots(table, dates, own)] for own in by_forecaster.values()]
        if _exclusive(table, rows, histories):
            last = max(resolved_at[i] for i in rows)
            for i in rows:
                resolved_at[i] = last
            for history in histories:
                # The sum is off between the edits of two options. If it ends so, that is refused.
                whole = [s for s in history[:-1] if _is_whole(table, s)] + history[-1:]
                kept += [(i, change) for change, standing in whole for i in standing]
        else:
            table.note("options that do not exclude each other are questions of their own")
            for i in rows:
                questions[i], options[i] = f"{question}: {options[i]}", ""
                kept.append((i, i))
    table.take([i for i, _ in kept])
    table.columns["time"] = Column(table.columns["time"].name, [stamps[i] for _, i in kept])


def _snapshots(table: Table, dates: Dates, rows: list[int]) -> Iterator[Snapshot]:
    stamps, options = table.cells("time"), table.cells("option")

    def time(i: int) -> int:
        with contextlib.suppress(RowError):
            return dates.read(stamps[i]) or times.NEVER
        return times.NEVER  # last, where it will be refused

    standing: dict[str, int] = {}
    for _, together in itertools.groupby(sorted(rows, key=time), key=time):
        changed = [*together]
        standing |= {options[i]: i for i in changed}
        yield changed[0], [*standing.values()]


def _is_whole(table: Table, snapshot: Snapshot) -> bool:
    cells = table.cells("probability")
    return sums_to(1, values(cells[i] for i in snapshot[1]))


def _exclusive(table: Table, rows: list[int], histories: list[list[Snapshot]]) -> bool:
    """The export does not say, so the sums and the resolutions must."""
    options, results = table.cells("option"), table.cells("resolution")
    marks = [*{options[i]: results[i].upper() for i in rows}.values()]
    one_winner = marks.count("YES") == 1 or ("YES" not in marks and {*marks} != {"NO"})
    ends = [_is_whole(table, history[-1]) for history in histories]
    return len(marks) > 1 and one_winner and most(ends)
