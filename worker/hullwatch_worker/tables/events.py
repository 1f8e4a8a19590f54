"""Put forecasts, questions and resolutions in time order, as the lines of an event log."""

import heapq
import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from hullwatch import times
from hullwatch.events import quoted
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import Account, RowError
from hullwatch_worker.tables.layouts import Entry
from hullwatch_worker.tables.questions import YES_NO, Question

_encode = msgspec.json.Encoder().encode
_time = operator.attrgetter("time")


class Line(NamedTuple):
    time: int  # for ordering only
    text: bytes
    table: str
    row: int


class EventLog:
    """Once this is made, the account is complete and nothing more can fail."""

    def __init__(
        self,
        entries: list[Entry],
        questions: Iterable[Question],
        account: Account,
        *,
        only_asked: bool,
    ) -> None:
        self._account = account
        self._timed = not entries or entries[0].time is not None
        self._entries = [entry for entry in entries if self._has_two_outcomes(entry)]
        if self._timed:
            self._entries.sort(key=_time)  # stable: at equal times the later row stands
        asked = dict.fromkeys(entry.question for entry in self._entries)
        described = [q for q in questions if q not in asked and (q.facts or q.listed)]
        # Beside forecasts, a question with neither forecasts nor outcomes has nothing to resolve.
        unasked = [q for q in described if (q.listed and not only_asked) or not entries]
        self._declared = [question for question in unasked if question.listed]
        resolved = {q: line for q in [*asked, *unasked] if (line := self._resolution(q))}
        self._resolutions = sorted(resolved.values(), key=_time)
        ends = {q: end for q in asked if (end := _end(q, q in resolved)) != times.NEVER}
        if self._timed:
            self._entries += _lapses(self._entries, ends)
            self._entries.sort(key=_time)
        self._questions = len(asked) + len(self._declared)
        self.remarks = [*self._remarks(asked, {*described} - {*unasked}, ends)]

    def __len__(self) -> int:
        return len(self._entries) + self._questions + len(self._resolutions)

    def __iter__(self) -> Iterator[Line]:
        firsts = [_time(lines[0]) for lines in (self._entries, self._resolutions) if lines]
        start = min(firsts) if self._timed and self._entries else None
        for question in self._declared:
            fact = next(iter(question.facts.values()), None)
            where = (fact.table, fact.row) if fact else (question.id, 0)
            yield _line(self._declaration(question), start, *where)
        yield from heapq.merge(self._forecasts(), self._resolutions, key=_time)

    @property
    def has_forecasts(self) -> bool:
        return bool(self._entries)

    def summary(self) -> str:
        forecasts = sum(bool(entry.outcomes) for entry in self._entries)
        withdrawals = len(self._entries) - forecasts
        return (
            f"read {counted(forecasts, 'forecast')} "
            f"by {counted(len({entry.forecaster for entry in self._entries}), 'forecaster')} "
            f"on {counted(self._questions, 'question')}, "
            + (f"{counted(withdrawals, 'withdrawal')} " if withdrawals else "")
            + f"and {counted(len(self._resolutions), 'resolution')}"
        )

    def _has_two_outcomes(self, entry: Entry) -> bool:
        question = entry.question
        if len(question.outcomes) == 1 and next(iter(question.outcomes)) in YES_NO:
            question.outcomes = dict(zip(YES_NO, YES_NO, strict=True))
        if len(question.outcomes) < 2:
            cause = f"{quoted(question.id)} has fewer than two; list them in a table of questions"
            self._account.refuse(entry.table, entry.row, RowError("too few outcomes", cause))
        return len(question.outcomes) >= 2

    def _forecasts(self) -> Iterator[Line]:
        declared = set()
        for entry in self._entries:
            question, where = entry.question, (entry.time, entry.table, entry.row)
            if question not in declared:
                declared.add(question)
                yield _line(self._declaration(question), *where)
            event: dict[str, Any] = {
                "type": "forecast" if entry.outcomes else "withdraw",
                "question_id": question.id,
                "forecaster_id": entry.forecaster,
            }
            if entry.outcomes:
                # By name, so that a later sheet in another order cannot change their meaning.
                by_name = dict(zip(entry.outcomes, entry.probabilities, strict=True))
                event["probabilities"] = (
                    [by_name.get(name, 0.0) for name in question.outcomes.values()]
                    if entry.listed
                    else by_name
                )
                if entry.weight:
                    event["weight"] = entry.weight
                if entry.group:
                    event["group"] = entry.group
            yield _line(event, *where)

    def _declaration(self, question: Question) -> dict[str, Any]:
        outcomes = list(question.outcomes.values())
        if set(outcomes) == set(YES_NO) and not question.listed:
            outcomes = list(YES_NO)
        event: dict[str, Any] = {
            "type": "question",
            "question_id": question.id,
            "outcomes": outcomes,
        }
        if title := question.fact("title"):
            event["title"] = title
        if (ordered := question.fact("ordered")) is not None:
            event["ordered"] = ordered
        if self._timed and (closes_at := question.fact("closes_at")) is not None:
            event["closes_at"] = times.as_datetime(closes_at)
        return event

    def _resolution(self, question: Question) -> Line | None:
        if (fact := question.facts.get("resolution")) is None:
            return None
        try:
            resolved, outcome = question.resolution()
            time = self._resolved_at(question) if resolved else None
        except RowError as error:
            kind = f"{error.kind} (the question stays open)"
            self._account.refuse(fact.table, fact.row, RowError(kind, error.cause))
            return None
        if not resolved:
            return None
        event = {"type": "resolve", "question_id": question.id, "outcome": outcome}
        line = _line(event, time, fact.table, fact.row)
        return line._replace(time=times.NEVER) if time is None else line

    def _resolved_at(self, question: Question) -> int | None:
        time: int | None = question.fact("resolved_at") if self._timed else None
        now = times.now()
        if time is not None and time > now + times.DAY + times.CLOCK_SLACK:
            raise RowError("a future resolution", f"it is dated {times.as_text(time)}")
        return time if time is None else min(time, now)  # the end of today is still to come

    def _remarks(
        self, asked: Iterable[Question], left_out: set[Question], ends: dict[Question, int]
    ) -> Iterator[str]:
        if left_out:
            example = quoted(min(question.id for question in left_out))
            count = counted(len(left_out), "question")
            yield f"left out {count} with no forecast, such as {example}"
        if ends and not self._timed:
            yield "the forecasts have no times, so those of closes and resolutions are left out"
        elif late := [
            e for e in self._entries if (e.time or 0) > ends.get(e.question, times.NEVER)
        ]:
            yield (
                f"{counted(len(late), 'forecast')} came after the question closed or resolved "
                f"and will be refused as too late, first {late[0].table} row {late[0].row}"
            )
        if rare := _rare_outcomes(self._entries):
            question, outcome = rare[0]
            yield (
                f"only one forecast on {quoted(question.id)} names {quoted(outcome)}"
                f"{f' (and {len(rare) - 1:,} more like it)' if rare[1:] else ''}; "
                "list the outcomes in a table of questions to have misspelt ones refused"
            )
        forecasters = {entry.forecaster for entry in self._entries}
        for noun, ids in ("forecasters", forecasters), ("questions", [q.id for q in asked]):
            spellings: dict[str, str] = {}
            for name in sorted(ids):
                if (other := spellings.setdefault(roles.plain(name), name)) != name:
                    yield f"ids stay as typed: {quoted(other)} and {quoted(name)} are two {noun}"
                    break


def _line(event: dict[str, Any], time: int | None, table: str, row: int) -> Line:
    if time is not None:
        event["ts"] = times.as_datetime(time)
    return Line(time or 0, _encode(event), table, row)


def _end(question: Question, resolved: bool) -> int:
    """Beside a result such as "pending", a date of resolution is only the one expected."""
    known = question.fact("closes_at"), question.fact("resolved_at") if resolved else None
    return min(filter(None, known), default=times.NEVER)


def _rare_outcomes(entries: list[Entry]) -> list[tuple[Question, str]]:
    named, forecasts = Counter[tuple[Question, str]](), Counter[Question]()
    for (question, outcomes), count in Counter((e.question, e.outcomes) for e in entries).items():
        if len(question.outcomes) > 2 and not question.listed:
            forecasts[question] += count
            named.update({(question, outcome): count for outcome in outcomes})
    return [pair for pair, count in named.items() if count == 1 and forecasts[pair[0]] > 1]


def _lapses(entries: list[Entry], ends: dict[Question, int]) -> list[Entry]:
    """A withdrawal for each forecast that ended unreplaced while its question was open."""
    if not any(entry.until for entry in entries):
        return []
    lapses, now = [], times.now()
    following: dict[tuple[Question, str], int] = {}
    for entry in reversed(entries):
        seat, time = (entry.question, entry.forecaster), entry.time or 0
        limit = min(following.get(seat, now), ends.get(entry.question, times.NEVER))
        if entry.until and time <= entry.until < limit:
            ended = msgspec.structs.replace(entry, time=entry.until, outcomes=(), probabilities=())
            lapses.append(ended)
        following[seat] = time
    return lapses
