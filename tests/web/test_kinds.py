"""Which kind of warning the page leads with."""

import pytest

from hullwatch.engine import Engine
from hullwatch.records import TrackRecord
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web import kinds
from hullwatch_worker.web.shapes import AlertsQuery, KindRecord
from hullwatch_worker.web.view import View
from tests.core.driving import DAY, forecast
from tests.stack import plain
from tests.web.serving import escape
from tests.web.test_view import commit, deliver, found


@pytest.mark.parametrize(
    ("record", "worth"),
    [(TrackRecord(0, 0, None), 0), (TrackRecord(5, 5, 0.5), 0.1), (TrackRecord(80, 60, 0.5), 0.2)],
)
def test_a_kind_is_worth_what_it_adds_to_the_average_and_less_on_a_short_record(record, worth):
    assert kinds.worth(record) == worth


def test_alerts_are_filtered_and_ordered_by_kind():
    def listed(order=(), **query):
        records = [KindRecord(kind, False, None, None) for kind in order]
        page = plain(view.alert_page(AlertsQuery(state="open", **query), records))
        return [one["opened"]["kind"] for one in page["alerts"]]

    calm = [forecast(f"m{i}", i / 10, ts=1) for i in (0, 1, 1, 2, 2, 2, 3, 6)]
    calm += [forecast(f"n{i}", 0.1, ts=1) for i in range(3)]
    news = [forecast(f"late{i}", 1, ts=DAY) for i in range(6)]
    view = deliver(View(Settings()), commit(Engine(), *calm, *news, *escape("new", ts=2 * DAY)))
    assert listed()[0] == "escape"
    for order in ["shift", "move", "escape"], ["move", "escape", "shift"]:
        assert listed(order) == order
    assert listed(kind="move") == ["move"]
    assert found(view, alert=True) == ["new", "q"]
