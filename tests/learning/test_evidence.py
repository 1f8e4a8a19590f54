"""An alert's level and record, the regime, and the gains on simulated and real crowds."""

import functools
import os
import statistics

import numpy as np
import pytest
from typer.testing import CliRunner

from hullwatch import evaluation
from hullwatch.crowds import event_lines, generated_crowd, interpreted_crowd, mixed_crowd
from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.records import TrackRecord
from hullwatch.replays import replay
from hullwatch_worker import cli
from hullwatch_worker.common.errors import HullwatchError
from tests.core.driving import fed, feed, forecast, resolve
from tests.data import DATA
from tests.learning.crowds import asked

SEEDS = int(os.environ.get("REGIME_SEEDS", 20))
ESCAPING, SPLIT = [0.6] * 5, [0.2, 0.4, 0.6, 0.7, 0.9]
needs_logs = pytest.mark.skipif(not DATA.exists(), reason="the real forecast logs are not here")


def history(alerts, right, quiet, first=0):
    outcomes = ["yes" if n % 10 < 10 * right else "no" for n in range(alerts)]
    questions = [(ESCAPING, outcome) for outcome in outcomes] + [(SPLIT, "yes")] * quiet
    return [e for n, one in enumerate(questions, first) for e in asked(f"q{n}", *one)]


def next_alert(engine, name="next"):
    feed(engine, *asked(name, ESCAPING))
    return engine.take_news().alerts[-1]


@pytest.mark.parametrize(
    ("alerts", "right", "quiet", "level"),
    [
        (0, 0, 0, "warning"),
        (10, 0.0, 0, "warning"),  # too few to say
        (50, 0.9, 200, "warning"),
        (50, 0.9, 0, "routine"),  # commonplace
        (50, 0.6, 200, "warning"),  # no better than the average, but that could be luck
        (500, 0.6, 2000, "routine"),  # and now it could not
    ],
)
def test_an_alert_is_a_warning_until_the_record_says_otherwise(alerts, right, quiet, level):
    alert = next_alert(fed(*history(alerts, right, quiet)))
    assert alert.level == level
    assert alert.track_record == TrackRecord(alerts, alerts * right, 0.6 if alerts else None)


def test_the_level_can_return_and_a_closing_repeats_its_openings():
    engine = fed(*history(50, 0.9, 0))
    assert next_alert(engine).level == "routine"
    feed(engine, *history(0, 0, 200, first=50))
    engine = Engine.restore(engine.dump())
    assert next_alert(engine, "another").level == "warning"
    feed(engine, resolve(question_id="next"))
    _, [aggregate], [closing] = engine.take_news()
    assert (closing.level, closing.track_record.resolved) == ("routine", 50)
    assert closing.probability == aggregate.consensus[0]


def test_a_question_counts_once_however_its_alerts_closed():
    flapping = [forecast("f0", p) for p in (1.0, 0.9, 1.0)]
    engine = fed(*asked("q", ESCAPING), *flapping, resolve("no"))
    assert [alert.reason for alert in engine.take_news().alerts] == [None, "returned"] * 2
    assert engine.track_record() == TrackRecord(1, 0, 0.6)


def simulated(model, seed):
    engine = Engine()
    engine.apply(decode(list(event_lines(model(400, seed=seed), seed=seed))))
    return engine


@pytest.mark.parametrize(
    ("model", "verdict"), [(interpreted_crowd, "interpreted"), (generated_crowd, "generated")]
)
def test_the_verdict_is_right_for_95_percent_of_seeds(model, verdict):
    verdicts = [simulated(model, seed).regime().verdict for seed in range(SEEDS)]
    print(f"{verdict}: right for {verdicts.count(verdict)} of {SEEDS} seeds")
    assert verdicts.count(verdict) >= 0.95 * SEEDS


def upsets(count, toss_ups=0):
    said = [[0.8, 0.85, 0.9]] * count + [[0.4, 0.5, 0.6]] * toss_ups
    return fed(*(e for n, one in enumerate(said) for e in asked(f"q{n}", one, "no"))).regime()


@pytest.mark.parametrize("questions", [0, 1, 19])
def test_a_few_questions_get_no_verdict_and_no_exponent(questions):
    found = upsets(questions)
    assert (found.verdict, found.exponent, found.low, found.high) == ("undecided", None, None, None)


def test_twenty_questions_get_a_verdict_unless_it_would_rest_on_one_of_them():
    assert upsets(20).verdict == "generated"
    assert upsets(1, toss_ups=30).verdict == "undecided"


def test_one_question_ranks_its_forecasters_by_their_scores():
    said = {"a": 0.02, "b": 0.2, "c": 0.35, "d": 0.45, "e": 0.8, "f": 0.9, "g": 0.95}
    rankings = fed(*asked("q", said, "yes")).leaderboard()
    assert "".join(one.forecaster_id for one in rankings) == "gfedcba"


@pytest.mark.parametrize(
    ("model", "least"), [(interpreted_crowd, 0.1), (mixed_crowd, 0.1), (generated_crowd, -0.015)]
)
def test_the_consensus_gains_on_model_crowds_that_leave_room_for_it(model, least):
    engines = [simulated(model, seed) for seed in range(100, 105)]
    found = [evaluation.evaluate(engine, engine.take_news().aggregates) for engine in engines]
    assert statistics.fmean(one.gains["Consensus"] for one in found) > least


@functools.cache
def real(name):
    result = replay(DATA / f"{name}.jsonl.gz")
    scores = [a.scores for a in result.aggregates if a.scores and a.forecasters >= 3]
    ours, average = np.sum([(s.consensus.final.brier, s.average.final.brier) for s in scores], 0)
    opened = [alert for alert in result.alerts if (alert.kind, alert.state) == ("escape", "opened")]
    return 1 - ours / average, np.mean([alert.level == "warning" for alert in opened])


@needs_logs
def test_the_consensus_beats_the_average_on_real_logs():
    gains = [real(path.name.removesuffix(".jsonl.gz"))[0] for path in DATA.glob("*.jsonl.gz")]
    assert statistics.median(gains) >= 0.085
    assert statistics.fmean(gains) >= 0.11
    assert min(gains) >= -0.005


@needs_logs
def test_warnings_are_rare_where_escapes_say_nothing_and_usual_where_they_do():
    assert max(real(name)[1] for name in ("football", "flusight")) <= 0.1
    assert min(real(name)[1] for name in ("predictionbook", "forecastbench")) >= 0.8


def test_the_fixed_pools_on_a_crowd_worked_by_hand():
    crowd = np.array([[p, 1 - p] for p in (0.8, 0.8, 0.5)])
    odds = 16 ** (1 / 3)
    assert evaluation.geometric(crowd)[0] == pytest.approx(odds / (1 + odds))
    odds **= 3 * (19**0.5 - 2) / 5
    assert evaluation.neyman(crowd)[0] == pytest.approx(odds / (1 + odds))
    assert evaluation.median(crowd)[0] == pytest.approx(0.8)
    assert evaluation.median(np.eye(4)).tolist() == [0.25] * 4
    assert evaluation.trimmed(np.array([[0.6, 0.4]] * 9 + [[0, 1]]))[0] == pytest.approx(0.6)


def test_evaluate_prints_a_row_for_each_log_that_can_be_scored(tmp_path):
    def evaluate(*names):
        arguments = ["evaluate", *(str(tmp_path / name) for name in names)]
        return CliRunner().invoke(cli.build(), arguments, catch_exceptions=False)

    lines = list(event_lines(interpreted_crowd(200)))
    (tmp_path / "a|b.jsonl").write_bytes(b"\n".join(lines))
    (tmp_path / "open.jsonl").write_bytes(b"\n".join(lines[:5]))
    result = evaluate("a|b.jsonl", "open.jsonl", "a|b.jsonl")
    head, _, first, second, *summaries = (
        [cell.strip() for cell in line[1:-1].split(" | ")]
        for line in result.stdout.split("\n\n")[0].splitlines()
    )
    row = dict(zip(head, first, strict=True))
    assert first == second  # each starts cold
    assert (row["Log"], row["Questions"], row["Regime"]) == ("a\\|b", "200", "interpreted")
    scores = [aggregate.scores for aggregate in replay(tmp_path / "a|b.jsonl").aggregates]
    vote, average = np.sum([(s.vote.final.brier, s.average.final.brier) for s in scores], 0)
    assert row["Vote"] == f"{1 - vote / average:+.1%}"
    assert [summary[0] for summary in summaries] == ["Mean", "Median", "Worst"]
    assert "leaving out" in result.stderr
    (tmp_path / "one.jsonl").write_bytes(b"\n".join(event_lines(interpreted_crowd(1))))
    assert "±" in row["Consensus"]
    assert "±" not in evaluate("one.jsonl").stdout
    with pytest.raises(HullwatchError, match="nothing to score"):
        evaluate("open.jsonl")
