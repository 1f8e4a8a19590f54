"""Read dates and times however they are spelt, and ask where a spelling has two meanings."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Container, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import get_args

import numpy as np

from hullwatch import times
from hullwatch.events import quoted
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.hints import DateOrder
from hullwatch_worker.tables.table import BLANKS, Column, Table

CLOCK = re.compile(
    r"(?<![\d:])(\d{1,2})(?::(\d\d|\d(?=:))(?::(\d\d?)(?:[.,](\d+))?)?|(?=\s?[ap]\.?m\b))"
    r"\s?(?:([ap])\.?m\b\.?)?",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?")
_ISO_LINES = re.compile(
    r"(?:[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?\n)*+", re.ASCII
)
_BATCH = 2048
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?\s?(?:([+-])(\d\d?)(?::?(\d\d))?)?(?: \(.*\))?", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?) ?(\d\d?)\2 ?(\d\d?)\.?")
_ANY_ORDER = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_COUNT = re.compile(r"(\d{5}|\d{9,10}|\d{12,13})([.,]\d+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_TIME = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?![\d.-])|\d\d?:\d\d"
    rf"|\d\d?\w*[ -]{_MONTH}[ ,-]+\d\d|{_MONTH} \d\d?\w*,? \d\d)|1\d{{9}}(?:\d{{3}}|\.\d+)?$",
    re.IGNORECASE,
)
_SERIAL_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001 - a spreadsheet's days have no zone
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ROLES = ("time", "until", "closes_at", "reveal_at", "resolved_at")


def looks_like_a_time(cell: str) -> bool:
    return len(cell) < 50 and bool(_LIKE_A_TIME.match(cell))


class Dates:
    """One table's dates, which are taken to share an order of day and month.

    `more` are columns of dates that have no role, and `expected` are days that they likely name.
    """

    def __init__(
        self, table: Table, more: Sequence[Column] = (), expected: Container[date] = ()
    ) -> None:
        self._table, self._expected = table, expected
        self._columns = [*(table.columns[role] for role in _ROLES if role in table.columns), *more]
        self._day = functools.cache(self._read_day)
        self._zone = table.hints.timezone or UTC
        self._zone_note = (
            f"times with no offset are in {self._zone}"
            f"{'' if table.hints.timezone else ' (change this with --timezone)'}"
        )
        self._met_clock_change = False

    def read(self, text: str, *, end_of_day: bool = False) -> int | None:
        """Microseconds since 1970. A day with no time means its start, or else its end."""
        if text in BLANKS:
            return None
        try:
            if _ISO.fullmatch(text):
                moment = datetime.fromisoformat(text)
            else:
                moment = self._spelt(unicodedata.normalize("NFKC", text), text, end_of_day)
            if moment.tzinfo is None:
                moment = self._localised(moment, text)
            stamp = (moment - times.EPOCH) // times.MICROSECOND
            if times.EARLIEST <= stamp <= times.LATEST:
                return stamp
        except (ValueError, OverflowError):
            pass
        cause = f"{quoted(text)} is not a whole date, such as 2026-03-31 or 2026-03-31 14:05"
        raise RowError("a bad date", cause)

    def read_plain(self, cells: Sequence[str]) -> list[int | None]:
        """Read the commonest times, ISO's in UTC, many at once. Others are None and need `read`."""
        stamps: list[int | None] = []
        for start in range(0, len(cells), _BATCH):
            batch = cells[start : start + _BATCH]
            stamps += self._plain(batch) or [None] * len(batch)
        return stamps

    def _plain(self, cells: Sequence[str]) -> list[int] | None:
        text = "\n".join([*cells, ""])
        bare = text.replace("Z\n", "\n").replace("+00:00\n", "\n")
        zoned = text.count("Z\n") + text.count("+00:00\n") == len(cells)
        if not (zoned or self._zone is UTC) or not _ISO_LINES.fullmatch(bare):
            return None
        try:
            moments = np.array(bare.splitlines(), "datetime64[us]")
        except ValueError:  # such as 30 February
            return None
        if not zoned:
            self._table.note(self._zone_note)
        return moments.astype(np.int64).tolist() if len(moments) == len(cells) else None

    def day(self, text: str) -> date | None:
        """The day, if the text is one and no more, or is its midnight."""
        with contextlib.suppress(ValueError, OverflowError):
            if re.fullmatch(r"\d{5}", text):
                return self._counted(int(text), end_of_day=False).date()
            return self._day(re.sub(r"[T ]0?0:00(?::00(?:\.0+)?)?Z?$", "", text))
        return None

    def _spelt(self, text: str, cell: str, end_of_day: bool) -> datetime:
        if _COUNT.fullmatch(text):
            return self._counted(float(text.replace(",", ".")), end_of_day)
        clock = CLOCK.search(text)
        if not clock:
            return datetime.combine(self._day(text), time.max if end_of_day else time.min)
        before, after = text[: clock.start()], text[clock.end() :].strip()
        day, zone = (before, after) if before else (after, "")
        if re.fullmatch(r"\d{4}", zone):  # the year comes last in C's spelling
            day, zone = f"{day} {zone}", ""
        hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
        if half := clock[5]:
            if hour > 12:
                raise ValueError(text)
            hour = hour % 12 + 12 * (half in "pP")
        micro = int((clock[4] or "").ljust(6, "0")[:6])
        moment = datetime.combine(self._day(day), time(hour, minute, second, micro))
        return self._zoned(moment, zone, cell) if zone else moment

    def _counted(self, count: float, end_of_day: bool) -> datetime:
        if count >= 100_000:
            self._table.note("numbers in a column of times are Unix time")
            return times.EPOCH + timedelta(seconds=times.unix_seconds(count))
        self._table.note("numbers in a column of times are a spreadsheet's days since 1900")
        moment = _SERIAL_ZERO + timedelta(seconds=round(count * 86_400))
        return datetime.combine(moment, time.max) if end_of_day and count.is_integer() else moment

    def _read_day(self, text: str) -> date:
        text = re.sub(r"(?:(?<=\d)T| at)$", "", text.strip(" ,")).strip(" ,")
        if (found := _YEAR_FIRST.fullmatch(text)) and (found[2] or len(text) == 8):
            return date(*map(int, found.group(1, 3, 4)))
        if found := _ANY_ORDER.search(text):
            if re.search(r"\d", text.replace(found[0], "")):  # a weekday may stand beside it
                raise ValueError(text)
            readings = _readings(found[0])
            if not readings or self._order not in readings:
                raise ValueError(text)
            return readings[self._order]
        if not re.search(r"[^\W\d]{3}", text) or len(re.findall(r"\d+", text)) != 2:
            raise ValueError(text)  # dateutil would fill in what is missing from today's date
        from dateutil import parser

        first, second = (
            parser.parse(text, default=datetime(2000 + 4 * n, 1 + 2 * n, 1 + n, tzinfo=UTC))
            for n in (0, 1)
        )
        if first != second:
            raise ValueError(text)
        return date(first.year, first.month, first.day)

    @functools.cached_property
    def _order(self) -> DateOrder:
        """The one order in which every date of the table exists, or makes no difference."""
        table = self._table
        if table.hints.date_order:
            return table.hints.date_order
        cells: dict[str, str] = {}  # for each day, the first cell that has it
        for column in self._columns:
            for cell in dict.fromkeys(column.cells):
                if found := _ANY_ORDER.search(unicodedata.normalize("NFKC", cell)):
                    cells.setdefault(found[0], cell)
        flags = "say which with --date-order dmy, mdy or ymd"
        orders, telling = list(get_args(DateOrder)), ""
        days = {day: readings for day in cells if (readings := _readings(day))}
        for day, readings in days.items():
            left = [order for order in orders if order in readings]
            if not left:
                raise table.error(
                    f"the dates {self._example(telling)} and {self._example(cells[day])} "
                    f"put day and month in different orders; {flags}"
                )
            if left != orders:
                orders, telling = left, cells[day]
        likely: list[DateOrder] = [
            o for o in orders if any(r[o] in self._expected for r in days.values())
        ]
        if len(likely) == 1 < len(orders):
            table.note(f"dates are {_ORDERS[likely[0]]}, to agree with the others")
            return likely[0]
        for day, readings in days.items():
            if len(meanings := sorted({readings[order] for order in orders})) > 1:
                either = " or ".join(f"{meaning.day} {meaning:%B %Y}" for meaning in meanings)
                raise table.error(f"the date {self._example(cells[day])} may be {either}; {flags}")
        order: DateOrder = orders[0]
        if len(orders) == 1:
            table.note(f"dates are {_ORDERS[order]}, given {self._example(telling)}")
        return order

    def _zoned(self, moment: datetime, name: str, cell: str) -> datetime:
        if offset := _OFFSET.fullmatch(name):
            shift = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
            return moment.replace(tzinfo=timezone(-shift if offset[1] == "-" else shift))
        if not re.fullmatch("[A-Z]{3,5}", name):
            raise ValueError(name)
        if not self._table.hints.timezone:  # CST is in Chicago, Havana and Shanghai
            raise self._table.error(
                f"the time {self._example(cell)} abbreviates its zone; name the place, "
                "such as --timezone America/New_York"
            )
        for fold in 0, 1:
            if (local := moment.replace(tzinfo=self._zone, fold=fold)).tzname() == name:
                return local
        raise RowError("a bad date", f"{quoted(cell)}: {self._zone} was not on {name} then")

    def _localised(self, moment: datetime, cell: str) -> datetime:
        self._table.note(self._zone_note)
        zone: tzinfo = self._zone
        local = datetime.combine(moment, moment.time(), zone)  # quicker than replace()
        checked = zone is UTC or self._met_clock_change
        if not checked and local.utcoffset() != local.replace(fold=1).utcoffset():
            self._met_clock_change = True
            self._table.note(
                f"a clock change skips or repeats some times, first {self._example(cell)}; "
                "they take the offset from before the change"
            )
        return local

    def _example(self, cell: str) -> str:
        return self._table.example(cell, self._columns)


def _readings(day: str) -> dict[DateOrder, date]:
    """What a date of three numbers means in each order in which it exists."""
    numbers = re.findall(r"\d+", day)
    readings = {}
    for order in get_args(DateOrder):
        year, month, of_month = (numbers[order.index(part)] for part in "ymd")
        century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000  # as strptime has it
        if len(year) > 1:
            with contextlib.suppress(ValueError):
                readings[order] = date(century + int(year), int(month), int(of_month))
    return readings
