"""Read format 1, which 0.1.0 stored. Frozen: it changes only to follow the format that it makes.

Its keys have no number in front. Its manifest, checksums, row headers and all its records are as in
format 2, but for the STATE_ROWs. `tests/formats` holds a sample to what 0.1.0 made of it.
"""

from collections.abc import Iterator

import numpy as np

from hullwatch.engine.state.stored_layout import (
    ESCAPE,
    PAGE_ROOM,
    STORED_WORDS,
    Row,
    StoredQuestion,
)
from hullwatch.engine.store import page_reader
from hullwatch.times import NEVER, NO_TIME

_STATE_ROW, _DEAD = 4, 255
_KEPT_FIELDS = "width", "status", "outcome", "opened_at", "closes_at", "resolved_at", "day", "days"
_STATE = np.dtype(
    [
        ("header", "<i8", (4,)),
        *((name, "<i8") for name in _KEPT_FIELDS),
        ("alert_version", "<i8"),
        ("alert_outcome", "<i8"),
        ("alert_routine", "<i8"),
        ("alert_first_outcome", "<i8"),
        ("alert_first_at", "<i8"),
        ("alert_first_average", "<f8"),
        ("blend", "<f8", (6,)),
    ]
)
_NEW_STATE = np.dtype([("header", Row.DTYPE), ("mask", "<i8"), ("question", StoredQuestion.DTYPE)])


class Upgrade:
    """Give it each page in order, and then ask for the pages that are to follow them."""

    def __init__(self) -> None:
        self._states = [np.empty(0, np.int64)]

    def page(self, content: memoryview) -> memoryview:
        """The page without its STATE_ROWs, which are larger now."""
        page = page_reader.read(content)
        is_state = page.headers["kind"] == _STATE_ROW
        self._states.append(page.rows(is_state & (page.headers["place"] != _DEAD)))
        return page.rows(~is_state).data

    def added_pages(self) -> Iterator[memoryview]:
        old = np.concatenate(self._states).view(_STATE)
        rows = np.zeros(len(old), _NEW_STATE)
        rows["header"] = old["header"].copy().view(Row.DTYPE).ravel()
        rows["header"]["size"] = _NEW_STATE.itemsize // 8
        rows["mask"] = (1 << STORED_WORDS) - 1
        new = rows["question"]
        for name in *_KEPT_FIELDS, "blend":
            new[name] = old[name]
        new["own_closing"] = old["closes_at"] != NEVER
        new["first_forecast_at"] = old["opened_at"]
        new["reveal_at"] = new["clock"] = NO_TIME
        escapes = new["alerts"][:, ESCAPE]
        for name in "version", "outcome", "routine", "first_at", "first_average":
            escapes[name] = old[f"alert_{name}"]
        escapes["had_first"] = old["alert_first_outcome"] != -1
        escapes["first_outcome"] = old["alert_first_outcome"].clip(0)
        each = 8 * PAGE_ROOM // _NEW_STATE.itemsize
        return (rows[at : at + each].view(np.int64).data for at in range(0, len(rows), each))
