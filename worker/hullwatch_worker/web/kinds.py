"""Each kind of alert's record on this stream, and which has most earned a reader's attention."""

from hullwatch._native.arrays import Integers
from hullwatch.learning import findings
from hullwatch.records import ALERT_KINDS, TrackRecord
from hullwatch_worker.web.shapes import KindRecord

UNTRIED_ORDER = "shift", "move", "escape"  # news first, until the records tell them apart


def kind_records(totals: Integers) -> list[KindRecord]:
    """The best first."""
    records = [
        KindRecord(
            kind,
            numeric,
            findings.alerts_record(totals, kind, numeric=numeric),
            findings.alert_share(totals, kind, numeric=numeric),
        )
        for numeric in (False, True)
        for kind in ALERT_KINDS
    ]
    return sorted(
        records, key=lambda one: (-worth(one.track_record), UNTRIED_ORDER.index(one.kind))
    )


def worth(record: TrackRecord) -> float:
    """How much more often it was right than the average said, drawn to 0 for a short record."""
    surprise = record.right - record.resolved * (record.expected or 0)
    return surprise / (record.resolved + findings.FEWEST_FOR_VERDICT)
