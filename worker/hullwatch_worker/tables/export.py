"""Write CSV in which users' text stays text in a spreadsheet, and numbers stay numbers."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator

from hullwatch.records import Aggregate

# A formula can begin a cell, or follow what a spreadsheet in another locale takes for a separator.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)")
# What a spreadsheet would respell: 007, 1e5, 3/4, 10%, true, Mar-1. It keeps a short whole number.
_CONVERTED = re.compile(
    r"(?!(?:0|[1-9]\d{0,10})$)(?:[$€£(]?[\d.,][\d.,:/\- ]*+(?:e[+-]?\d+|[%)]|[ap]m)?|true|false"
    r"|(?:\d+[ -]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+[\d ,-]*+(?<=\d))",
    re.IGNORECASE,
)
_COLUMNS = (
    "question_id title status version ts day forecasters outcome average vote borda consensus "
    "hull_low hull_high outside distance entropy_gap disagree alert_id closes_at resolved_at "
    "resolution closed withheld reveal_at"  # a new one goes last, for those who read by position
)


def aggregates_csv(aggregates: Iterable[Aggregate], *, first: bool = True) -> bytes:
    """One row for each outcome of each aggregate. Of a file in parts, the `first` has a header."""
    rows = [row for aggregate in aggregates for row in _rows(aggregate)]
    return csv_rows([_COLUMNS.split(), *rows] if first else rows, first=first)


def csv_rows(rows: Iterable[Iterable[object]], *, first: bool) -> bytes:
    """Every `str` is taken for users' text. Excel needs the byte-order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig" if first else "utf-8", "backslashreplace")


@functools.lru_cache(maxsize=1024)
def _as_text(text: str) -> str:
    return f"'{text}" if _CONVERTED.fullmatch(text) else _FORMULA.sub("'", text)


def _rows(a: Aggregate) -> Iterator[tuple[object, ...]]:
    ts, closes_at, resolved_at, reveal_at = (
        time and time.replace(tzinfo=None, microsecond=0)  # UTC, spelt as spreadsheets read it
        for time in (a.ts, a.closes_at, a.resolved_at, a.reveal_at)
    )
    hull = a.hull
    by_outcome = a.average, a.vote, a.borda, a.consensus, hull and hull.low, hull and hull.high
    for j, outcome in enumerate(a.outcomes):
        yield (
            *(a.question_id, a.title, a.status, a.version, ts, a.day, a.forecasters, outcome),
            *(numbers[j] if numbers else None for numbers in by_outcome),
            *(hull and hull.outside, hull and hull.distance, a.entropy_gap, a.disagree),
            *(a.alert_id, closes_at, resolved_at, a.outcome, a.closed, a.withheld, reveal_at),
        )
