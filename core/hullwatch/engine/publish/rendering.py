"""Turn a batch of snapshots into the keys and values that subscribers see."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import kernel, whole
from hullwatch._native.packing import open_container, open_text, pack, packed, skip
from hullwatch._native.printing import ESCAPED_BYTES, NUMBER_BYTES
from hullwatch._native.spans import Bytes, Parts, Spans, span
from hullwatch._native.structs import Structs
from hullwatch.engine.publish import json_records
from hullwatch.engine.publish.figures import FORECASTERS
from hullwatch.engine.publish.json_parts import ID, Subject, item
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.state.layout import ALERT, CLOSE_REASONS, Snapshot
from hullwatch.learning.findings import track_record
from hullwatch.records import ALERT_KINDS, AlertKind, CloseReason
from hullwatch.rules import Rules

RECORD_BYTES = 1500  # more than all that a record holds beside users' text and its figures
_REASONS: dict[int, CloseReason] = dict(enumerate(CLOSE_REASONS))


class Texts(NamedTuple):
    """Some aggregates or alerts."""

    keys: Spans
    values: Spans
    reasons: Integers  # of alerts: the number of the reason why each closed, or STILL_OPEN
    kinds: Integers

    def select(self, positions: Integers) -> "Texts":
        keys, values, reasons, kinds = self
        return Texts(
            keys.select(positions), values.select(positions), reasons[positions], kinds[positions]
        )

    def endings(self) -> Counter[tuple[AlertKind, CloseReason | None]]:
        """How many alerts of each kind closed for each reason, or with None, opened."""
        pairs = Counter(zip(self.kinds.tolist(), self.reasons.tolist(), strict=True))
        return Counter(
            {(ALERT_KINDS[kind], _REASONS.get(why)): n for (kind, why), n in pairs.items()}
        )


class Rendered(NamedTuple):
    aggregates: Texts
    alerts: Texts


_NO_TEXTS = Texts(Spans.of([]), Spans.of([]), np.empty(0, np.int64), np.empty(0, np.int64))


class Renderer:
    def __init__(self, rules: Rules) -> None:
        self.fewest_shown = max(rules.withhold_below, 1)
        self._settings = rules.fingerprint
        self._plain_endings = Spans.of([msgspec.json.encode(self._settings)])
        self._names = packed([rules.pools, rules.publish_groups])
        self._groups_bytes = rules.group_text_bytes

    def prepare(
        self, snapshots: Structs[Snapshot], measured: Floats, descriptions: list[Description]
    ) -> tuple[Callable[[], Rendered], int]:
        """The work of rendering them, which holds copies and so can be done at any time.

        With it comes the size of those copies, which is about that of the records.
        """
        snapshots = snapshots.view(np.int64).copy().view(snapshots.dtype)  # quicker than by field
        measured, is_alert = measured.copy(), snapshots["record"] == ALERT
        alerts = is_alert.nonzero()[0]
        described = pack([descriptions[number] for number in snapshots["question"].tolist()])
        endings, chosen = self._endings(snapshots, alerts)
        more_ids = sum(
            snapshots[i].escapes * len(descriptions[snapshots[i].question].question_id)
            for i in snapshots["escapes"].nonzero()[0].tolist()
        )

        def render() -> Rendered:
            # An id is written twice, and so is the outcome that a record is about.
            room = (RECORD_BYTES + self._groups_bytes) * len(snapshots)
            room += ESCAPED_BYTES * (2 * len(described) + more_ids)
            out = np.empty(room + NUMBER_BYTES * len(measured), np.uint8)
            places = np.empty((4, len(snapshots)), np.int64)
            text = np.frombuffer(described, np.uint8)
            size = _render(
                snapshots,
                measured,
                self.fewest_shown,
                text,
                self._names,
                endings.parts,
                chosen,
                out,
                places,
            )
            keys, values = Spans(described, *places[:2]), Spans(out[:size].tobytes(), *places[2:])
            texts = Texts(keys, values, snapshots["reason"].copy(), snapshots["alert_kind"].copy())
            if not len(alerts):
                return Rendered(texts, _NO_TEXTS)
            return Rendered(texts.select((~is_alert).nonzero()[0]), texts.select(alerts))

        return render, 2 * snapshots.nbytes + measured.nbytes + len(described)

    def _endings(self, snapshots: Structs[Snapshot], alerts: Integers) -> tuple[Spans, Integers]:
        """JSON that many share, and which is whose: the settings, or an alert's track record."""
        chosen = np.zeros(len(snapshots), np.int64)
        if not len(alerts):
            return self._plain_endings, chosen
        sums = snapshots["track_record"][alerts]
        fresh = np.append(True, (sums[1:] != sums[:-1]).any(axis=1))
        endings = [self._settings, *(track_record(*record) for record in sums[fresh].tolist())]
        chosen[alerts] = fresh.cumsum()
        return Spans.of(list(map(msgspec.json.encode, endings))), chosen


@kernel
def _render(
    snapshots: Structs[Snapshot],
    measured: Floats,
    fewest_shown: int,
    described: Bytes,
    names: Bytes,
    endings: Parts,
    chosen: Integers,
    out: Bytes,
    places: Integers,
) -> int:
    """`places` gets each key's start and length in `described`, and each value's in `out`."""
    at, start = whole(0), open_container(described, whole(0))[1]
    for i in range(len(snapshots)):
        snapshot, stop = snapshots[i], skip(described, start, whole(1))
        text, own = described[start:stop], measured[snapshot.figures_at :]
        shown = own[FORECASTERS] >= fewest_shown and not snapshot.embargoed
        subject = Subject(snapshot, own, shown, text)
        ending = span(endings, chosen[i])
        if snapshot.record == ALERT:
            end = json_records.alert(out, at, subject, ending)
        else:
            end = json_records.aggregate(out, at, subject, ending, names)
        first, last = open_text(text, item(text, ID))
        places[0, i], places[1, i] = start + first, last - first
        places[2, i], places[3, i] = at, end - at
        at, start = end, stop
    return at
