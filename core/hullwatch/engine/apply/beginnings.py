"""Begin questions by their first events: a declaration, or a valid forecast, which describes it."""

import functools

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from hullwatch._native import packing
from hullwatch._native.arrays import Flags, Floats, Integers, copy
from hullwatch._native.compiled import kernel
from hullwatch.checks import normalise
from hullwatch.engine.apply import declarations, outcomes, past, quantities
from hullwatch.engine.apply.context import Context
from hullwatch.engine.apply.operations import Operations
from hullwatch.engine.state.catalog import Axis, Description, index
from hullwatch.events import MAX_OUTCOMES, Forecast, Question, RefusalError
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.parsing import check_name
from hullwatch.numeric import levels

_LISTED, _AFFIRMED, _NAMED = map(int, [columns.LISTED, columns.AFFIRMED, columns.NAMED])
_NOWHERE = np.empty(0, np.int64)
# These and the next two functions' descriptions have no id yet.
_YES_OR_NO = Description("", index(("yes", "no")).outcomes, naming="named")
_NUMERIC = Description("", (), numeric=Axis())


@functools.lru_cache(maxsize=MAX_OUTCOMES)
def _numbered(count: int) -> Description:
    return Description("", index(tuple(map(str, range(count)))).outcomes, naming="numbered")


def _named(names: list[str]) -> Description:
    checked = tuple([check_name(name, "probabilities' outcome") for name in names])
    return Description("", index(checked).outcomes, naming="named")


class Beginnings:
    """The plainest first events of unknown questions, which are taken together. Most are such.

    Their questions still get their numbers in the order of arrival, among any others.
    """

    def __init__(
        self,
        context: Context,
        batch: Batch,
        operations: Operations,
        firsts: dict[str, int],
        start: int,
    ) -> None:
        """`firsts` has each unknown id's first position, counted from `start`."""
        self._put, self.positions = context.questions.put, _NOWHERE
        self._due: list[tuple[int, Description]] = []  # last first
        if not firsts:
            return
        ids = {start + place: name for name, place in firsts.items()}
        for i in operations.refusals.keys() & ids.keys() | _overtaken(context, batch, ids):
            del ids[i]
        texts = _declared(batch, ids)
        operations.set_declarations(list(texts), [len(text.outcomes) for text in texts.values()])
        if len(texts) < len(ids) and not context.rules.strict:
            texts |= _described(batch, ids)
        self.positions = np.fromiter(texts, np.int64, len(texts))
        operations.settled[self.positions] = True
        self._due = sorted(texts.items(), reverse=True)

    def add_before(self, position: int) -> None:
        due = self._due
        while due and due[-1][0] < position:
            self._put(due.pop()[1])


def _overtaken(context: Context, batch: Batch, ids: dict[int, str]) -> set[int]:
    found = set()
    for i, name in ids.items() if context.erasures.blocks or context.retirements.blocks else ():
        try:
            if past.covers(context, batch, i, name):
                found.add(i)
        except RefusalError:
            found.add(i)
    return found


def _declared(batch: Batch, ids: dict[int, str]) -> dict[int, Description]:
    """Those that are declarations with outcomes and no deadline, which cannot be refused."""
    return {
        i: declarations.describe(name, event, None)[0]
        for i, name in ids.items()
        if type(event := batch.others.get(i)) is Question
        and event.outcomes
        and not event.thresholds
        and event.closes_at is UNSET is event.reveal_at
    }


def describe(question_id: str, first: Forecast) -> Description:
    """An undeclared question, by a forecast that is read by itself. RefusalError if it cannot."""
    if numeric := quantities.estimate(first):
        form, numbers = numeric[0], np.array(numeric[1], np.float64)
        if fault := quantities.fault_in(form, numbers, np.empty(levels.COUNT)):
            raise quantities.invalid(form, fault)
        return replace(_NUMERIC, question_id=question_id)
    given = first.probabilities or ()
    if len(given) > MAX_OUTCOMES:
        detail = f"`probabilities` has {len(given):,} outcomes, over {MAX_OUTCOMES}"
        raise RefusalError("too_large", detail)
    if first.probability is not None:
        text = _YES_OR_NO
    else:
        text = _named(list(given)) if isinstance(given, dict) else _numbered(len(given))
    if len(text.outcomes) < 2:
        raise outcomes.unknown_question(question_id)
    if not normalise(np.array(outcomes.estimate(first, text))):
        raise outcomes.invalid(first)
    return replace(text, question_id=question_id)


def _described(batch: Batch, ids: dict[int, str]) -> dict[int, Description]:
    """Those that the columns show to be valid forecasts, in the order of the outcomes they give."""
    (table, _, numbers), chosen = batch.columns, np.fromiter(ids, np.int64, len(ids))
    valid = np.empty(len(chosen), np.bool_)
    _check(table, chosen, numbers, np.empty(MAX_OUTCOMES), valid)
    chosen, found, names = chosen[valid], {}, batch.names
    given = chosen.tolist(), batch.forms[chosen].tolist(), table[columns.LENGTH, chosen].tolist()
    for i, form, count in zip(*given, strict=True):
        text: Description | None = _YES_OR_NO if form == _AFFIRMED else _NUMERIC
        if form in (_LISTED, _NAMED):
            text = _numbered(count) if form == _LISTED else _packed_names(names[i], count)
        if text:
            found[i] = replace(text, question_id=ids[i])
    return found


@functools.lru_cache(maxsize=256)
def _packed_names(names: bytes, count: int) -> Description | None:
    try:
        return _named(packing.unpack_array(names, count))
    except RefusalError:
        return None


@kernel
def _check(table: Integers, chosen: Integers, numbers: Floats, spare: Floats, valid: Flags) -> None:
    for at in range(len(chosen)):
        event = table[:, chosen[at]]
        form, start = event[columns.FORM], event[columns.ESTIMATE]
        given = numbers[start : start + event[columns.LENGTH]]
        if form in (columns.LISTED, columns.AFFIRMED, columns.NAMED):
            valid[at] = 2 <= len(given) <= MAX_OUTCOMES
            if valid[at]:
                copy(given, spare)
                valid[at] = normalise(spare[: len(given)])
        else:
            valid[at] = form < columns.AFFIRMED and not quantities.fault_in(form, given, spare)
