"""A batch's events as operations: what its columns say, and what has to be filled in by name."""

from collections.abc import Sequence

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch.engine.apply import outcomes, quantities
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Description, Questions, group_hash
from hullwatch.events import Forecast, RefusalError
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.times import NO_TIME, microseconds

_ACTIONS = np.full(len(columns.FORMS), layout.FORECAST, np.int8)  # by form
_ACTIONS[columns.WITHDRAWN] = layout.WITHDRAW
_FIELDS = (
    "action",
    "outcome",
    "dated",
    "closes_at",
    "reveal_at",
    "form",
    "width",
    "estimate",
    "group",
)


class Operations:
    """Those that are set one by one gather in lists, and reach the table when it is completed."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.table = layout.Operation.zeros(len(batch))
        self.table["action"], self.table["ts"] = _ACTIONS.take(batch.forms), batch.times
        self.table["weight"] = batch.weights
        self._numbers, self.table["estimate"], self.table["width"] = batch.estimates
        self._spelled: list[float] = []  # more estimates, which follow those numbers
        self._particulars: list[int] = []  # positions, each followed by its _FIELDS
        self._expiries: dict[int, int] = {}
        self.refusals: dict[int, RefusalError] = {}

    def set(
        self,
        i: int,
        action: int,
        *,
        outcome: int = 0,
        dated: bool = False,
        closes_at: int = NO_TIME,
        reveal_at: int = NO_TIME,
        form: int = 0,
        width: int = 0,
        numbers: Sequence[float] = (),
        group: int = 0,
    ) -> None:
        width, start = width or len(numbers), len(self._numbers) + len(self._spelled)
        self._particulars += (
            i,
            action,
            outcome,
            dated,
            closes_at,
            reveal_at,
            form,
            width,
            start,
            group,
        )
        self._spelled += numbers

    def set_forecast(self, i: int, event: Forecast, text: Description) -> None:
        numeric = quantities.estimate(event)
        if bool(numeric) != bool(text.numeric):
            raise quantities.wrong_kind(event)
        form, numbers = numeric or (0, outcomes.estimate(event, text))
        group = 0 if event.group in (None, "") else int(group_hash(f"{event.group}"))
        self.set(i, layout.FORECAST, form=form, numbers=numbers, group=group)
        if event.expires_at is not None:
            self._expiries[i] = microseconds(event.expires_at, "expires_at")

    def skip(self, i: int, result: int) -> None:
        self.table["action"][i], self.table["result"][i] = layout.SKIP, result

    def refuse(self, i: int, error: RefusalError) -> None:
        self.refusals[i] = error.with_traceback(None)
        self.skip(i, layout.REFUSED)

    def complete(self, start: int, stop: int, questions: Questions) -> Floats:
        """For some whose questions are set. Return the numbers that their estimates point into."""
        table, forms = self.table, self._batch.forms[start:stop]
        given, self._particulars = np.fromiter(self._particulars, np.int64), []
        positions = given[:: 1 + len(_FIELDS)]
        if len(given):
            for name, values in zip(_FIELDS, given.reshape(len(positions), -1).T[1:], strict=True):
                table[name][positions] = values
        if self._expiries:
            table["expires"][list(self._expiries)] = True
            table["expires_at"][list(self._expiries)] = list(self._expiries.values())
            self._expiries = {}
        parts, self._spelled = [self._numbers, np.array(self._spelled, np.float64)], []
        self._check_lists(start, stop, questions)
        due = ((forms == columns.AFFIRMED) | (forms == columns.NAMED)).nonzero()[0] + start
        if len(due):
            due = due[~np.isin(due, positions) & (table["action"][due] != layout.SKIP)]
            affirmed = self._batch.forms[due] == columns.AFFIRMED
            self._affirm(due[affirmed], questions)
            if not affirmed.all():
                parts.append(self._arrange(due[~affirmed], questions, sum(map(len, parts))))
        return np.concatenate(parts) if len(parts) > 2 or len(parts[1]) else self._numbers

    def _refuse_form(self, i: int, text: Description, error: RefusalError) -> None:
        event = self._batch[i]
        assert isinstance(event, Forecast)
        self.refuse(i, quantities.wrong_kind(event) if text.numeric else error)

    def _check_lists(self, start: int, stop: int, questions: Questions) -> None:
        table = self.table[start:stop]
        listed = (self._batch.forms[start:stop] == columns.LISTED) & (
            table["action"] != layout.SKIP
        )
        numbers = table["question"][listed]
        if not (fit := np.frombuffer(questions.take_lists, np.bool_).take(numbers)).all():
            for i, number in zip(listed.nonzero()[0][~fit].tolist(), numbers[~fit], strict=True):
                self._refuse_form(
                    start + i, text := questions.descriptions[number], outcomes.no_order(text)
                )

    def _affirm(self, chosen: Integers, questions: Questions) -> None:
        """Give each `probability` to its question's affirmative outcome."""
        numbers = self.table["question"][chosen]
        affirmatives = np.frombuffer(questions.affirmatives, np.int8)[numbers]
        self.table["estimate"][chosen] += affirmatives
        for i in chosen[affirmatives < 0].tolist():
            text = questions.descriptions[self.table["question"][i]]
            self._refuse_form(i, text, outcomes.no_affirmative(text))

    def _arrange(self, chosen: Integers, questions: Questions, first: int) -> Floats:
        """Put each object's numbers in its outcomes' order, for a place from `first` on."""
        table, orders = self.table, []
        given = self._batch.names.select(chosen), table["width"][chosen].tolist()
        numbers = table["question"][chosen].tolist()
        for i, names, count, number in zip(chosen.tolist(), *given, numbers, strict=True):
            text = questions.descriptions[number]
            try:
                orders.append(outcomes.sources(names, count, text.outcomes, text.naming))
            except RefusalError as error:
                orders.append(b"")
                self._refuse_form(i, text, error)
        sources = np.frombuffer(b"".join(orders), np.uint16)
        lengths = np.fromiter(map(len, orders), np.int64, len(orders)) // 2
        places = table["estimate"][chosen].repeat(lengths) + sources - 1
        table["estimate"][chosen] = first + lengths.cumsum() - lengths
        table["width"][chosen] = lengths
        arranged = np.zeros(len(sources))
        arranged[sources > 0] = self._numbers[places[sources > 0]]
        return arranged
