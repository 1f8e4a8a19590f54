"""Put forecasts, questions and resolutions in time order, as the lines of an event log."""

import bisect
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from hullwatch import times
from hullwatch.events import quoted
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import Account, RowError
from hullwatch_worker.tables.entries import TableForecast
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.layouts import NO_ESTIMATE
from hullwatch_worker.tables.lines import lines
from hullwatch_worker.tables.numeric.quantities import Describer
from hullwatch_worker.tables.questions import YES_NO, TableQuestion, annuls

_BATCH = 8192  # lines
_encode_lines = msgspec.json.Encoder().encode_lines
_time, _question, _forecaster, _until = map(
    operator.attrgetter, ["time", "question", "forecaster", "until"]
)


class QuestionEvent(NamedTuple):
    """A declaration, a resolution or a tick, and the row that it came from."""

    time: int  # for ordering only
    event: dict[str, Any]
    table: str
    row: int


class EventLog:
    """Once this is made, the account is complete and nothing more can fail."""

    def __init__(
        self,
        entries: list[TableForecast],
        questions: Iterable[TableQuestion],
        account: Account,
        hints: Hints,
        *,
        only_asked: bool,
    ) -> None:
        self._account = account
        self._timed = not entries or entries[0].time is not None
        self._describer = Describer(hints)
        self._entries = self._usable(entries)
        if self._timed:
            self._entries.sort(key=_time)  # stable: at equal times the later row stands
        asked = dict.fromkeys(map(_question, self._entries))
        described = [q for q in questions if q not in asked and (q.facts or q.listed or q.tags)]
        # Beside forecasts, a question with neither forecasts nor outcomes has nothing to resolve.
        unasked = [q for q in described if (q.listed and not only_asked) or not entries]
        self._declared = [q for q in unasked if q.listed or self._describe_unasked(q, hints)]
        for question in unasked:
            if not (question.listed or question.quantity) and (
                fact := question.facts.get("reveal_at")
            ):
                cause = f"list the outcomes of {quoted(question.id)}, or it will not be hidden"
                fact.table.refuse(fact.row, RowError("a reveal time but no outcomes", cause))
        resolved = {q: line for q in [*asked, *unasked] if (line := self._resolution(q))}
        self._resolutions = dict(sorted(resolved.items(), key=lambda pair: pair[1].time))
        ends = {q: end for q in asked if (end := _end(q, q in resolved)) != times.NEVER}
        last = (
            max(map(_time, [*self._entries[-1:], *resolved.values()]), default=0)
            if self._timed
            else times.NEVER
        )
        self._ticks = _ticks(self._entries, asked, last)
        self._forecasters: set[str] = {*map(_forecaster, self._entries)}
        self._questions = len(asked) + len(self._declared)
        self.remarks = [*self._remarks(asked, {*described} - {*unasked}, ends)]

    def __len__(self) -> int:
        return len(self._entries) + self._questions + len(self._resolutions) + len(self._ticks)

    def batches(self) -> Iterator[tuple[bytes, Sequence[TableForecast | QuestionEvent]]]:
        """Some lines of the log, and for each of them, what has its table and row."""
        placed, k = self._placed(), 0
        for start in range(0, len(self._entries) + 1, _BATCH):
            entries = self._entries[start : start + _BATCH]
            events: list[object] = [*lines(entries)]
            sources: list[TableForecast | QuestionEvent] = [*entries]
            first = k
            while k < len(placed) and placed[k][0] < start + _BATCH:
                i, line = placed[k]
                events.insert(i - start + k - first, line.event)
                sources.insert(i - start + k - first, line)
                k += 1
            if events:
                yield _encode_lines(events), sources

    def _placed(self) -> list[tuple[int, QuestionEvent]]:
        """The other events in order, each with the position of the entry that it goes before.

        A question is declared just before its first event, and resolved after any as late.
        """
        entries, start = self._entries, None
        if self._timed and entries:
            start = min(map(_time, [entries[0], *self._resolutions.values()]))
        placed = []
        for question in self._declared:
            fact = next(iter(question.facts.values()), None)
            where = (fact.table.name, fact.row) if fact else (question.id, 0)
            placed.append((0, _stamped(self._declaration(question), start, *where)))
        positions = reversed(range(len(entries)))
        undeclared = dict(zip(map(_question, reversed(entries)), positions, strict=True))

        def declare(question: TableQuestion, i: int, first: TableForecast | QuestionEvent) -> None:
            event = _stamped(self._declaration(question), first.time, first.table, first.row)
            placed.append((i, event))

        for question, line in self._resolutions.items():
            i = bisect.bisect(entries, line.time, key=_time) if self._timed else len(entries)
            if undeclared.get(question, -1) >= i:  # every forecast on it came too late
                del undeclared[question]
                declare(question, i, line)
            placed.append((i, line))
        for question, i in undeclared.items():
            declare(question, i, entries[i])
        placed += [(len(entries), tick) for tick in self._ticks]
        return sorted(placed, key=operator.itemgetter(0))

    @property
    def has_forecasts(self) -> bool:
        return bool(self._entries)

    @property
    def forecasts(self) -> Sequence[TableForecast]:
        return self._entries

    def summary(self) -> str:
        withdrawals = sum(e.estimate is NO_ESTIMATE and not e.numeric for e in self._entries)
        forecasts = len(self._entries) - withdrawals
        return (
            f"read {counted(forecasts, 'forecast')} "
            f"by {counted(len(self._forecasters), 'forecaster')} "
            f"on {counted(self._questions, 'question')}, "
            + (f"{counted(withdrawals, 'withdrawal')} " if withdrawals else "")
            + f"and {counted(len(self._resolutions), 'resolution')}"
        )

    def _usable(self, entries: list[TableForecast]) -> list[TableForecast]:
        """Refuse the forecasts that what is now known of their question rules out."""
        faults, logarithmic = dict[TableQuestion, RowError](), False
        for question in dict.fromkeys(map(_question, entries)):
            try:
                if quantity := question.quantity:
                    self._describer.describe(question)
                    logarithmic |= quantity.scale == "log"
                else:
                    _check_outcomes(question)
            except RowError as error:
                faults[question] = error
        if not faults and not logarithmic:
            return entries
        usable = []
        for entry in entries:
            if fault := faults.get(entry.question) or _fault_in_scale(entry):
                self._account.refuse(entry.table, entry.row, fault)
            else:
                usable.append(entry)
        return usable

    def _describe_unasked(self, question: TableQuestion, hints: Hints) -> bool:
        """Whether it is numeric. With no forecast to show that, a flag or a column must."""
        if question.quantity or hints.quantity or question.facts.keys() & {*roles.OF_QUANTITIES}:
            try:
                self._describer.describe(question)
            except RowError as error:
                fact = next(iter(question.facts.values()))
                fact.table.refuse(fact.row, error)
                question.quantity, question.facts = None, {}
        return bool(question.quantity)

    def _declaration(self, question: TableQuestion) -> dict[str, Any]:
        event: dict[str, Any] = {"type": "question", "question_id": question.id}
        if quantity := question.quantity:
            said = {"min": quantity.min, "max": quantity.max, "unit": quantity.unit or None}
            said["scale"] = quantity.scale if quantity.scale == "log" else None
            event["numeric"] = {name: value for name, value in said.items() if value is not None}
            if quantity.thresholds:
                event["thresholds"] = quantity.thresholds
        else:
            outcomes = list(question.outcomes.values())
            usual = set(outcomes) == set(YES_NO) and not question.listed
            event["outcomes"] = list(YES_NO) if usual else outcomes
        if question.tags:
            event["tags"] = question.tags
        if title := question.fact("title"):
            event["title"] = title
        if (ordered := question.fact("ordered")) is not None and not quantity:
            event["ordered"] = ordered
        if self._timed and (closes_at := question.fact("closes_at")) is not None:
            event["closes_at"] = times.as_datetime(closes_at)
        if (reveal_at := question.fact("reveal_at")) is not None:
            event["reveal_at"] = times.as_datetime(reveal_at)
        return event

    def _resolution(self, question: TableQuestion) -> QuestionEvent | None:
        if (fact := question.facts.get("resolution")) is None:
            return None
        answer: object
        try:
            if question.quantity:
                answer = self._describer.true_value(question, question.quantity)
                resolved = answer is not None or annuls(fact.value or "")
            else:
                resolved, answer = question.resolution()
            time = self._resolved_at(question) if resolved else None
        except RowError as error:
            kind = f"{error.kind} (the question stays open)"
            fact.table.refuse(fact.row, RowError(kind, error.cause))
            return None
        if not resolved:
            return None
        field = "value" if question.quantity else "outcome"
        event = {"type": "resolve", "question_id": question.id, field: answer}
        line = _stamped(event, time, fact.table.name, fact.row)
        return line._replace(time=times.NEVER) if time is None else line

    def _resolved_at(self, question: TableQuestion) -> int | None:
        time: int | None = question.fact("resolved_at") if self._timed else None
        now = times.now()
        if time is not None and time > now + times.DAY + times.CLOCK_SLACK:
            raise RowError("a future resolution", f"it is dated {times.as_text(time)}")
        return time if time is None else min(time, now)  # the end of today is still to come

    def _remarks(
        self,
        asked: Iterable[TableQuestion],
        left_out: set[TableQuestion],
        ends: dict[TableQuestion, int],
    ) -> Iterator[str]:
        if left_out:
            example = quoted(min(question.id for question in left_out))
            count = counted(len(left_out), "question")
            yield f"left out {count} with no forecast, such as {example}"
        for threshold, name in self._describer.misplaced.items():
            yield f"left out the threshold {threshold:g} where out of bounds, as on {quoted(name)}"
        if ends and not self._timed:
            yield "the forecasts have no times, so those of closes and resolutions are left out"
        elif ends and (
            late := [e for e in self._entries if (e.time or 0) > ends.get(e.question, times.NEVER)]
        ):
            yield (
                f"{counted(len(late), 'forecast')} came after the question closed or resolved "
                f"and will be refused as too late, first {late[0].table} row {late[0].row}"
            )
        if any(map(_is_open_ended, asked)) and (rare := _rare_outcomes(self._entries)):
            question, outcome = rare[0]
            yield (
                f"only one forecast on {quoted(question.id)} names {quoted(outcome)}"
                f"{f' (and {len(rare) - 1:,} more like it)' if rare[1:] else ''}; "
                "list the outcomes in a table of questions to have misspelt ones refused"
            )
        for noun, ids in ("forecasters", self._forecasters), ("questions", [q.id for q in asked]):
            spellings: dict[str, str] = {}
            for name in sorted(ids):
                if (other := spellings.setdefault(roles.plain(name), name)) != name:
                    yield f"ids stay as typed: {quoted(other)} and {quoted(name)} are two {noun}"
                    break


def _check_outcomes(question: TableQuestion) -> None:
    if len(question.outcomes) == 1 and next(iter(question.outcomes)) in YES_NO:
        question.outcomes = dict(zip(YES_NO, YES_NO, strict=True))
    if len(question.outcomes) < 2:
        cause = f"{quoted(question.id)} has fewer than two; list them in a table of questions"
        raise RowError("too few outcomes", cause)


def _fault_in_scale(entry: TableForecast) -> RowError | None:
    numeric, quantity = entry.numeric, entry.question.quantity
    if numeric and quantity and quantity.scale == "log" and numeric.least <= 0:
        return RowError("a bad number", f"{numeric.least:g} is not above 0, as a log scale needs")
    return None


def _stamped(event: dict[str, Any], time: int | None, table: str, row: int) -> QuestionEvent:
    if time is not None:
        event["ts"] = times.as_datetime(time)
    return QuestionEvent(time or 0, event, table, row)


def _end(question: TableQuestion, resolved: bool) -> int:
    """Beside a result such as "pending", a date of resolution is only the one expected."""
    known = question.fact("closes_at"), question.fact("resolved_at") if resolved else None
    return min(filter(None, known), default=times.NEVER)


def _is_open_ended(question: TableQuestion) -> bool:
    return len(question.outcomes) > 2 and not question.listed


def _rare_outcomes(entries: list[TableForecast]) -> list[tuple[TableQuestion, str]]:
    named, forecasts = Counter[tuple[TableQuestion, str]](), Counter[TableQuestion]()
    pairs = Counter((entry.question, entry.estimate[0]) for entry in entries)
    for (question, outcomes), count in pairs.items():
        if _is_open_ended(question):
            forecasts[question] += count
            named.update({(question, outcome): count for outcome in outcomes})
    return [pair for pair, count in named.items() if count == 1 and forecasts[pair[0]] > 1]


def _ticks(
    entries: list[TableForecast], asked: Iterable[TableQuestion], last: int
) -> list[QuestionEvent]:
    """A replay's time stops at the log's `last`. These carry it past what has happened since."""
    ends = [(e.until, e.question, e.table, e.row) for e in filter(_until, entries)]
    for question in asked:
        if fact := question.facts.get("reveal_at"):
            ends.append((fact.value, question, fact.table.name, fact.row))
    now = times.now()
    passed = sorted((e for e in ends if last < (e[0] or 0) <= now), key=operator.itemgetter(0))
    ticks = {
        question: _stamped({"type": "tick", "question_id": question.id}, time, table, row)
        for time, question, table, row in passed
    }
    return sorted(ticks.values(), key=_time)
