"""Records as `tail` and the demo put them to a person."""

import io

from rich.console import Console

from hullwatch.rules import Rules
from hullwatch_worker.commands.views import aggregate_view, alert_news, standing_table
from tests.core.driving import DAY, fed, forecast, latest, question, resolve
from tests.web.serving import beds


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


def test_a_numeric_question_gives_its_interval_thresholds_groups_and_value():
    events = beds("q", groups=("bots", "\x1b"), tags=["flu\x1b"], thresholds=[500])
    rules = Rules(publish_groups=("bots", "nobody"), pools=("median",))
    engine = fed(*events, rules=rules)
    _, (aggregate,), (alert,) = engine.take_news()
    heading, crowd, *rest = aggregate_view(aggregate).plain.split("\n  ")
    assert heading.endswith(" #flu\\u001b")
    assert crowd.startswith("6 forecasters · consensus 51")
    assert rest[:2] == [
        "above 500 beds: average 73% · vote 100% · 0.23 outside the hull",
        "median pool: 513 beds (90%: 480 to 545)",
    ]
    assert rest[2].startswith("bots: 3 forecasters · consensus 512 beds")
    assert rest[3:] == ["nobody: no forecasts"]
    assert 'the vote for "above 500 beds" is 0.24 outside' in alert_news(alert).plain
    resolved = fed(*beds("q"), {"type": "resolve", "question_id": "q", "value": 12_345.5})
    assert "resolved 12,345.5 beds" in aggregate_view(latest(resolved)).plain


def test_standing_numeric_forecasts_have_a_column_for_each_of_five_levels():
    console = Console(file=io.StringIO(), width=120)
    console.print(standing_table("q", fed(*beds("q")).standing("q"), "beds"))
    title, head, first, *_ = map(str.split, console.file.getvalue().splitlines())
    assert title[-2:] == ["in", "beds"]
    assert head[1:6] == ["5%", "25%", "median", "75%", "95%"]
    assert first[:6] == ["member-0", "477", "497", "510", "523", "543"]
