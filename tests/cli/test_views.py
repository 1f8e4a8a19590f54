"""Records as `tail` and the demo put them to a person."""

from hullwatch_worker.commands.views import aggregate_view, alert_news
from tests.core.driving import DAY, fed, forecast, latest, question, resolve


def test_each_kind_of_alert_says_what_happened():
    def everyone(probability, ts, count):
        return [forecast(f"m{i}", probability, ts=ts) for i in range(count)]

    engine = fed(*everyone(0.14, 1, 8), *everyone(0.86, DAY, 5), resolve(ts=DAY))
    assert {alert_news(alert).plain for alert in engine.take_news().alerts} >= {
        'opened: the vote for "no" is 0.14 outside the hull',
        'opened: the newest forecasts have shifted towards "yes"',
        'opened: the average for "yes" rose from 14% to 41%',
        'closed: the move for "yes" was right',
    }


def test_a_closing_and_an_embargo_are_told():
    engine = fed(question(ts=1, closes_at=5, reveal_at=DAY), {"type": "tick", "ts": 6})
    told = aggregate_view(latest(engine)).plain
    assert told.endswith("numbers withheld until 1970-01-02 00:00:00Z · closed")
