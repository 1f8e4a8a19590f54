"""The leaderboard rewards being right for long, and none of the ways around that."""

import gzip
import json

import numpy as np
import pytest

from tests.core.driving import DAY, fed, feed, forecast, question, resolve, withdraw
from tests.data import DATA, needs_data
from tests.streams import START

MIDNIGHT = START - START % DAY
LIVES = [100 * DAY, DAY, 3600]
CROWD = {"ana": 0.6, "bo": 0.7, "cy": 0.8}


def opening(said, ts=MIDNIGHT):
    return [forecast(who, float(p), ts=ts) for who, p in said.items()]


def scores(engine):
    return {score.forecaster_id: score for score in engine.scores()}


def order(engine):
    return [row.forecaster_id for row in engine.leaderboard()]


@pytest.mark.parametrize(("life", "wrong"), [(100 * DAY, 0.99), (DAY, 23 / 24), (3600, 23 / 24)])
def test_a_flip_in_the_last_minute_does_not_beat_being_right_throughout(life, wrong):
    flip = forecast("flips", 1, ts=MIDNIGHT + life - 60)
    said = CROWD | {"steady": 0.9, "flips": 0.01}
    engine = fed(*opening(said), flip, resolve(ts=MIDNIGHT + life))
    assert order(engine) == ["steady", "cy", "bo", "ana", "flips"]
    steady, flips = scores(engine)["steady"], scores(engine)["flips"]
    assert (steady.days, steady.coverage, steady.brier) == (max(life // DAY, 1), 1, 0.02)
    crowd = wrong * 2 * (1 - 3.01 / 5) ** 2 + (1 - wrong) * 2 * (1 - 4 / 5) ** 2
    assert steady.difference == pytest.approx(crowd - 0.02, abs=1e-6)
    assert flips.brier == pytest.approx(wrong * 2 * 0.99**2, abs=1e-6)
    assert flips.log_score == pytest.approx(wrong * -np.log(0.01), abs=1e-6)


@pytest.mark.parametrize(("days", "wrong"), [(1, 23 / 24), (2, 1 / 2), (10, 9 / 10)])
def test_a_flip_just_before_midnight_gains_nothing_from_a_sliver_of_the_next_day(days, wrong):
    end = MIDNIGHT + days * DAY
    flip = forecast("flips", 1, ts=end - 10)
    engine = fed(*opening(CROWD | {"flips": 0}), flip, resolve(ts=end + 60))
    assert scores(engine)["flips"].brier == pytest.approx(2 * wrong, abs=1e-6)


@pytest.mark.parametrize("expires", [False, True])
@pytest.mark.parametrize(
    ("life", "stood", "coverage"),
    [(100 * DAY, 40 * DAY, 0.4), (100 * DAY, 5, 0.01), (DAY, 1800, 1 / 24), (50, 1, 1)],
)
def test_whoever_leaves_is_scored_for_the_days_they_stood(life, stood, coverage, expires):
    wrong, end = forecast("wrong", 0.1, ts=MIDNIGHT), MIDNIGHT + stood
    leaving = [wrong | {"expires_at": end}] if expires else [wrong, withdraw("wrong", ts=end)]
    engine = fed(*opening(CROWD), *leaving, resolve(ts=MIDNIGHT + life))
    assert order(engine).index("wrong") >= (3 if coverage > 0.1 else 2)  # ana is poor throughout
    score = scores(engine)["wrong"]
    assert (score.brier, score.difference) == (1.62, -1.215)
    assert score.coverage == pytest.approx(coverage, abs=1e-6)


def test_the_wait_between_closing_and_resolution_does_not_count():
    closing, flip = MIDNIGHT + 10 * DAY, forecast("ana", 1, ts=MIDNIGHT + 10 * DAY - 1)
    events = question(closes_at=closing, ts=MIDNIGHT), *opening(CROWD), flip
    soon, late = (scores(fed(*events, resolve(ts=closing + wait)))["ana"] for wait in (0, 99 * DAY))
    assert (soon.days, soon.brier) == (late.days, late.brier) == (10, 0.288)


@pytest.mark.parametrize("life", LIVES)
@pytest.mark.parametrize("after_resolution", [False, True])
def test_a_flood_of_forecasts_hides_nothing(life, after_resolution):
    end = MIDNIGHT + life
    daily = range(MIDNIGHT, end, DAY)
    events = [*opening(CROWD), *(forecast("them", n % 3 / 10, ts=t) for n, t in enumerate(daily))]
    flood = [forecast("them", 1.0, ts=end - 30 + n) for n in range(30)]
    if after_resolution:
        calm, flooded = fed(*events, resolve(ts=end)), fed(*events, resolve(ts=end), *flood)
    else:
        calm, flooded = (fed(*events, *some, resolve(ts=end)) for some in (flood[-1:], flood))
    assert flooded.scores() == calm.scores()
    assert order(flooded)[-1] == "them"


@pytest.mark.parametrize("life", [3600, 36_000, DAY + 3600])
@pytest.mark.parametrize("after_resolution", [False, True])
def test_a_flood_does_not_wipe_out_a_wrong_forecast_within_a_day(life, after_resolution):
    end, wrong = MIDNIGHT + life, forecast("them", 0.01, ts=MIDNIGHT + 60)
    events = *opening(CROWD | {"them": 0.9}), wrong, forecast("them", 1, ts=end - 50)
    flood, ending = [forecast("them", 1, ts=end - 40 + n) for n in range(30)], [resolve(ts=end)]
    flooded = fed(*events, *(ending + flood if after_resolution else flood + ending))
    assert flooded.scores() == fed(*events, *ending).scores()
    assert order(flooded)[-1] == "them"


def test_a_weight_does_not_move_the_crowd_that_one_is_compared_with():
    light, heavy = (
        fed(*opening(CROWD), forecast("them", 0.1, weight=w, ts=MIDNIGHT), resolve(ts=START))
        for w in (1, 1e6)
    )
    assert light.leaderboard() == heavy.leaderboard()


@pytest.mark.parametrize("life", LIVES)
def test_skill_ranks_above_late_entry_copying_and_luck(life):
    rng, events = np.random.default_rng(0), []
    for number in range(150):
        chance, end = rng.beta(0.7, 0.7), MIDNIGHT + life
        happened = rng.random() < chance
        said = {f"f{n}": np.clip(0.25 + chance / 2 + rng.normal(0, 0.15), 0, 1) for n in range(12)}
        said |= {"copier": np.mean(list(said.values())), "skilled": chance}
        if not number:
            said["lucky"] = happened
        late = forecast("late", float(happened), ts=end - 60)
        some = *opening(said), late, resolve("yes" if happened else "no", ts=end)
        events += [event | {"question_id": number} for event in some]
    rows = {row.forecaster_id: row for row in fed(*events).leaderboard()}
    assert rows["skilled"].rank == 1
    assert rows["late"].brier == 0
    assert rows["copier"].score < 0
    assert max(rows[who].score for who in ("late", "lucky", "copier")) < rows["skilled"].score / 2


def test_a_troll_who_answers_everything_ranks_below_a_crowd_of_short_records():
    rng, events = np.random.default_rng(0), []
    for number in range(400):
        chance = rng.random()
        said = {f"f{n}": np.clip(chance + rng.normal(0, 0.2), 0, 1) for n in rng.choice(1000, 5)}
        outcome = "yes" if rng.random() < chance else "no"
        some = *opening(said | {"troll": rng.random()}), resolve(outcome, ts=MIDNIGHT + 9 * DAY)
        events += [event | {"question_id": number} for event in some]
    profile = fed(*events).forecaster("troll")
    assert profile.ranking.rank > 0.95 * profile.ranked > 750


@needs_data
@pytest.mark.parametrize("says", [1.0, 0.5])
def test_a_troll_on_predictionbook_ranks_in_the_last_twentieth(says):
    lines, trolled = [], set()
    for line in gzip.decompress((DATA / "predictionbook.jsonl.gz").read_bytes()).splitlines():
        lines.append(line)
        if b'"forecast"' in line and (event := json.loads(line))["question_id"] not in trolled:
            trolled.add(event["question_id"])
            lines.append(event | {"forecaster_id": "troll", "probabilities": [says, 1 - says]})
    feed(engine := fed(), *lines)
    profile = engine.forecaster("troll")
    print(f"{profile.ranking.rank} of {profile.ranked}")
    assert profile.ranking.rank > 0.95 * profile.ranked > 1100


def test_a_life_of_centuries_is_scored_in_longer_steps():
    engine = fed(*opening(CROWD, ts="1700-01-01T00:00:00Z"), resolve(ts=MIDNIGHT))
    score = scores(engine)["bo"]
    assert (score.coverage, score.brier, score.difference) == (1, 0.18, 0)
    assert score.days == pytest.approx(325.5 * 365.25, rel=0.001)
