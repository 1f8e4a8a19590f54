"""Write CSV in which users' text stays text in a spreadsheet, and numbers stay numbers."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from hullwatch.records import THRESHOLD_SIDES, Aggregate, Group
from hullwatch.rules import POOLS

# A formula can begin a cell, or follow what a spreadsheet in another locale takes for a separator.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)")
# What a spreadsheet would respell: 007, 1e5, 3/4, 10%, true, Mar-1. It keeps a short whole number.
_CONVERTED = re.compile(
    r"(?!(?:0|[1-9]\d{0,10})$)(?:[$€£(]?[\d.,][\d.,:/\- ]*+(?:e[+-]?\d+|[%)]|[ap]m)?|true|false"
    r"|(?:\d+[ -]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+[\d ,-]*+(?<=\d))",
    re.IGNORECASE,
)
_COLUMNS = (  # a new one goes last, for those who read by position
    "question_id title status version ts day forecasters outcome average vote borda consensus "
    "hull_low hull_high outside distance entropy_gap disagree alert_id closes_at resolved_at "
    "resolution closed withheld reveal_at tags group unit level threshold median trimmed "
    "geometric own_pools"
)
_EMPTY_ROW: dict[str, object] = dict.fromkeys(_COLUMNS.split())

Cells = dict[str, object]  # some of a row's, by column
Lists = Mapping[str, list[float] | None]  # by column, with a number for each outcome or level


def aggregates_csv(aggregates: Iterable[Aggregate], *, first: bool = True) -> bytes:
    """A row for each outcome, level or threshold. Of a file in parts, the `first` has a header."""
    rows = [row.values() for aggregate in aggregates for row in _rows(aggregate)]
    return csv_rows([_EMPTY_ROW.keys(), *rows] if first else rows, first=first)


def csv_rows(rows: Iterable[Iterable[object]], *, first: bool) -> bytes:
    """Every `str` is taken for users' text. Excel needs the byte-order mark to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig" if first else "utf-8", "backslashreplace")


@functools.lru_cache(maxsize=1024)
def _as_text(text: str) -> str:
    return f"'{text}" if _CONVERTED.fullmatch(text) else _FORMULA.sub("'", text)


def _rows(a: Aggregate) -> Iterator[Cells]:
    """The whole crowd's, and then each group's."""
    common = _EMPTY_ROW | _about(a)
    if numeric := a.numeric:
        lists = {
            "average": numeric.average,
            "median": numeric.median,
            "consensus": numeric.consensus,
            "hull_low": numeric.low,
            "hull_high": numeric.high,
        }
        yield from _spread(a, common, lists, a.pools)
        yield from (common | cells for cells in _thresholds(a))
    else:
        crowd = common | {"entropy_gap": a.entropy_gap, "disagree": a.disagree}
        crowd["alert_id"] = a.alert_id
        lists = _pooled(a)
        if hull := a.hull:
            crowd |= {"outside": hull.outside, "distance": hull.distance}
            lists |= {"hull_low": hull.low, "hull_high": hull.high}
        yield from _spread(a, crowd, lists, a.pools)
    for name, group in a.by_group.items():
        own = {"group": name, "forecasters": group.forecasters}
        own["withheld"] = group.withheld or a.withheld
        yield from _spread(a, common | own, _pooled(group) | {"median": group.median}, group.pools)


def _about(a: Aggregate) -> Cells:
    times = {
        "ts": a.ts,
        "closes_at": a.closes_at,
        "resolved_at": a.resolved_at,
        "reveal_at": a.reveal_at,
    }
    return {
        # UTC, spelt as spreadsheets read it
        **{name: t and t.replace(tzinfo=None, microsecond=0) for name, t in times.items()},
        "question_id": a.question_id,
        "title": a.title,
        "status": a.status,
        "version": a.version,
        "day": a.day,
        "forecasters": a.forecasters,
        "resolution": a.numeric.value if a.numeric else a.outcome,
        "closed": a.closed,
        "withheld": a.withheld,
        "tags": "|".join(a.tags) or None,
        "unit": a.numeric and a.numeric.unit,
    }


def _pooled(of: Aggregate | Group) -> dict[str, list[float] | None]:
    return {"average": of.average, "vote": of.vote, "borda": of.borda, "consensus": of.consensus}


def _spread(a: Aggregate, common: Cells, lists: Lists, pools: Lists) -> Iterator[Cells]:
    """A row for each outcome or level.

    A header is written before any aggregate is seen, so users' own pools share one column.
    """
    named = {name: numbers for name, numbers in pools.items() if name in POOLS}
    own = {name: numbers for name, numbers in pools.items() if name not in POOLS}
    filled = [(name, numbers) for name, numbers in (*named.items(), *lists.items()) if numbers]
    for j, label in enumerate(a.numeric.levels if a.numeric else a.outcomes):
        row = common | {name: numbers[j] for name, numbers in filled}
        row["level" if a.numeric else "outcome"] = label
        if own:
            by_name = {name: numbers and numbers[j] for name, numbers in own.items()}
            row["own_pools"] = msgspec.json.encode(by_name).decode()
        yield row


def _thresholds(a: Aggregate) -> Iterator[Cells]:
    for threshold in a.numeric.thresholds if a.numeric else ():
        yield {
            "outcome": THRESHOLD_SIDES[0],
            "threshold": threshold.at,
            "average": threshold.average,
            "vote": threshold.vote,
            "consensus": threshold.consensus,
            "hull_low": threshold.low,
            "hull_high": threshold.high,
            "distance": threshold.distance,
            "alert_id": threshold.alert_id,
        }
