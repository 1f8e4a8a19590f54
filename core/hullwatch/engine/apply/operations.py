"""A batch's events as operations: what its columns say, and what has to be filled in by name."""

from collections.abc import Sequence

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import kernel
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import names, outcomes, quantities
from hullwatch.engine.apply.superseded import Superseded
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Description, Questions, group_hash
from hullwatch.engine.state.id_cache import distinct
from hullwatch.engine.state.layout import Operation
from hullwatch.events import Forecast, RefusalError
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.times import NO_TIME

_FIELDS = (
    "action",
    "outcome",
    "dated",
    "rewrites",
    "closes_at",
    "reveal_at",
    "form",
    "width",
    "estimate",
)
_FORECAST = int(layout.FORECAST)  # quicker to store


class Operations:
    """Those that are set one by one gather in lists, and reach the table when it is completed."""

    def __init__(self, batch: Batch) -> None:
        self._batch, (table, _, self._numbers) = batch, batch.columns
        self.table = Operation.zeros(len(batch))
        if _fill(table, table[columns.WEIGHT].view(np.float64), self.table):
            groups, which = distinct(batch.groups)
            self.table["group"] = np.take(
                [(name and group_hash(name)) or 0.0 for name in groups], which
            )
        self.settled = batch.forms == columns.OTHER  # so the columns have no more to say
        self._spelled: list[float] = []  # more numbers, which follow those
        self._particulars: list[int] = []  # positions, each followed by its _FIELDS
        self.refusals: dict[int, RefusalError] = {}
        self.superseded = Superseded()

    def set(
        self,
        i: int,
        action: int,
        *,
        outcome: int = 0,
        dated: bool = False,
        rewrites: bool = False,
        closes_at: int = NO_TIME,
        reveal_at: int = NO_TIME,
        form: int = 0,
        width: int = 0,
        numbers: Sequence[float] = (),
    ) -> None:
        width, start = width or len(numbers), len(self._numbers) + len(self._spelled)
        self._particulars += (
            i,
            action,
            outcome,
            dated,
            rewrites,
            closes_at,
            reveal_at,
            form,
            width,
            start,
        )
        self._spelled += numbers
        self.settled[i] = True

    def set_declarations(self, positions: list[int], widths: list[int]) -> None:
        """Many at once, with so many outcomes and no deadlines."""
        if positions:
            table, places = self.table, np.array(positions)
            table["action"][places], table["width"][places] = layout.DECLARE, widths
            table["closes_at"][places] = table["reveal_at"][places] = NO_TIME

    def set_forecast(self, i: int, event: Forecast, text: Description) -> None:
        numeric = quantities.estimate(event)
        if bool(numeric) != bool(text.numeric):
            raise quantities.wrong_kind(event)
        form, numbers = numeric or (0, outcomes.estimate(event, text))
        self.set(i, _FORECAST, form=form, numbers=numbers)

    def skip(self, i: int, result: int) -> None:
        self.table["action"][i], self.table["result"][i] = layout.SKIP, result
        self.settled[i] = True

    def refuse(self, i: int, error: RefusalError, *, unread: bool = False) -> None:
        """One that goes `unread` does not even show its question that time has passed."""
        self.refusals[i] = error.with_traceback(None)
        self.skip(i, layout.INVALID if unread else layout.REFUSED)

    def complete(self, start: int, stop: int, questions: Questions) -> Floats:
        """For some whose questions are set. Return the numbers that their estimates point into."""
        due = (~self.settled[start:stop]).nonzero()[0] + start
        forms, parts = self._batch.forms[due], [self._numbers]
        given = np.bincount(forms, minlength=columns.OTHER).tolist()
        if given[columns.LISTED]:
            self._check_lists(due[forms == columns.LISTED], questions)
        if given[columns.AFFIRMED]:
            self._affirm(due[forms == columns.AFFIRMED], questions)
        if given[columns.NAMED] or given[columns.RANKED]:
            named = due[(forms == columns.NAMED) | (forms == columns.RANKED)]
            parts.append(self._arrange(named, questions))
        if self._particulars:
            positions, *fields = (
                np.array(self._particulars, np.int64).reshape(-1, 1 + len(_FIELDS)).T
            )
            for name, values in zip(_FIELDS, fields, strict=True):
                self.table[name][positions] = values
        if self._spelled:
            parts.insert(1, np.array(self._spelled, np.float64))
        self._particulars, self._spelled = [], []
        return np.concatenate(parts) if len(parts) > 1 else self._numbers

    def _explain_misfits(self, chosen: Integers, questions: Questions) -> None:
        """Read by itself each of these, whose estimates do not fit their questions."""
        if len(chosen):
            numbers = self.table["question"][chosen]
            earlier = self.superseded.for_operations(numbers, chosen)
            for at, (i, number) in enumerate(zip(chosen.tolist(), numbers.tolist(), strict=True)):
                text = earlier.get(at) or questions.descriptions[number]
                try:
                    self.set_forecast(i, self._batch.forecast(i), text)
                except RefusalError as error:
                    self.refuse(i, error)

    def _check_lists(self, chosen: Integers, questions: Questions) -> None:
        numbers = self.table["question"][chosen]
        fit = np.frombuffer(questions.take_lists, np.bool_).take(numbers)
        for at, text in self.superseded.for_operations(numbers, chosen).items():
            fit[at] = text.forms.takes_lists
        self._explain_misfits(chosen[~fit], questions)

    def _affirm(self, chosen: Integers, questions: Questions) -> None:
        """Give each `probability` to its question's affirmative outcome."""
        numbers = self.table["question"][chosen]
        affirmatives = np.frombuffer(questions.affirmatives, np.int8).take(numbers)
        for at, text in self.superseded.for_operations(numbers, chosen).items():
            affirmatives[at] = text.forms.affirmative
        self.table["estimate"][chosen] += affirmatives
        self._explain_misfits(chosen[affirmatives < 0], questions)

    def _arrange(self, chosen: Integers, questions: Questions) -> Floats:
        """Return their numbers in their outcomes' order, which are to follow all others."""
        batch, table, numbers = self._batch, self.table, self.table["question"][chosen]
        asked, which = np.unique(numbers, return_inverse=True)
        choices = [questions.descriptions[number].outcomes for number in asked.tolist()]
        for at, text in self.superseded.for_operations(numbers, chosen).items():
            which[at] = len(choices)
            choices.append(text.outcomes)
        starts, ranked = table["estimate"][chosen], batch.forms[chosen] == columns.RANKED
        arranged, widths, fit = names.arrange(
            batch.names.select(chosen), self._numbers, starts, ranked, choices, which
        )
        self._explain_misfits(chosen[~fit], questions)
        first = len(self._numbers) + len(self._spelled)
        table["estimate"][chosen], table["width"][chosen] = first + widths.cumsum() - widths, widths
        return arranged


@kernel
def _fill(table: Integers, weights: Floats, operations: Structs[Operation]) -> bool:
    """Copy what the columns say. Return whether any has a group."""
    grouped = False
    for i in range(len(operations)):
        operation, form = operations[i], table[columns.FORM, i]
        operation.action = layout.FORECAST
        if form in (columns.WITHDRAWN, columns.TICKED):
            operation.action = layout.WITHDRAW if form == columns.WITHDRAWN else layout.TICK
        operation.form = form if form < columns.AFFIRMED else 0
        operation.ts, operation.weight = table[columns.TIME, i], weights[i]
        operation.estimate, operation.width = table[columns.ESTIMATE, i], table[columns.LENGTH, i]
        operation.expires = table[columns.EXPIRY_CLOCK, i] != columns.UNDATED
        operation.expires_at = table[columns.EXPIRY, i]
        grouped |= table[columns.GROUP + 1, i] > 0
    return grouped
