"""Metaculus's numeric, discrete and date questions."""

from datetime import UTC, datetime

import numpy as np
import pytest

STEPS = np.linspace(0, 1, 201)
START = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
DAY = 86_400


def download(imported, kind, grid, *, points=201, is_open=(False, False), resolution=""):
    cdf = np.linspace(0.1 * is_open[0], 1 - 0.1 * is_open[1], points).tolist()
    forecasts = (
        "Question ID,Forecaster Username,Start Time,End Time,Forecaster Count,Probability Yes,"
        "Continuous CDF,5th Percentile,Median\n"
        f'7,ana,2026-03-01 09:00:00+00:00,,,,"{cdf}",1,2\n'
        f'7,unweighted,2026-03-01 09:00:00+00:00,,1,,"{cdf}",1,2\n'
    )
    questions = (
        "Question ID,Question Type,Categories,Lower Bound,Open Lower Bound,Upper Bound,"
        "Open Upper Bound,Continuous Range,Resolution,Resolution Known Time\n"
        f"""7,{kind},"['Health']",{grid[0]},{is_open[0]},{grid[-1]},{is_open[1]},"{grid}","""
        f"{resolution},2026-09-01 00:00:00+00:00\n"
    )
    result = imported(forecasts, questions)
    assert "could not use" not in result.err
    (question,), (cdf,) = result.events("question"), result.field("cdf")
    assert question["tags"] == ["Health"]
    return question["numeric"], cdf["x"], result.field("value", "resolve")


def test_only_a_closed_end_is_a_bound(imported):
    grid = list(STEPS * 50)  # which NumPy prints with its type
    found = download(imported, "numeric", grid, is_open=(False, True), resolution="61.5")
    assert found == ({"min": 0}, grid, [61.5])
    beyond = download(
        imported, "numeric", grid, is_open=(True, True), resolution="above_upper_bound"
    )
    assert beyond == ({}, grid, [])


def test_a_stretched_range_is_a_log_scale(imported):
    grid = (10 * 100**STEPS).tolist()
    assert download(imported, "numeric", grid)[:2] == (
        {"min": 10, "max": 1000, "scale": "log"},
        grid,
    )


def test_a_discrete_question_has_a_step_for_each_outcome(imported):
    _, x, _ = download(imported, "discrete", (STEPS * 4 - 0.5).tolist(), points=5)
    assert x == [-0.5, 0.5, 1.5, 2.5, 3.5]


def test_dates_become_unix_seconds_though_the_site_cuts_them_to_days(imported):
    exact = START + STEPS * 40 * DAY
    grid = [f"{datetime.fromtimestamp(x, UTC):%Y-%m-%d}" for x in exact]
    numeric, x, value = download(imported, "date", grid, resolution="2026-06-03T12:00:00+00:00")
    assert (numeric["unit"], numeric["min"], value) == ("date", START, [START + 2.5 * DAY])
    assert x == pytest.approx(exact, abs=DAY / 5)


def test_a_tournaments_table_gives_its_scaling_in_every_row(imported):
    result = imported(
        "question_id,author_id,forecast_timestamp,probability_yes,continuous_cdf,type,range_min,"
        "range_max,open_lower_bound,open_upper_bound,zero_point,resolution\n"
        f'1,11,2025-06-01 12:00:00+00,,"{STEPS.tolist()}",numeric,0,99,false,true,-1,annulled\n'
        '1,12,2025-06-01 12:00:00+00,,"[0.5, 0.4]",numeric,0,99,false,true,-1,annulled\n'
        "2,11,2025-06-01 12:00:00+00,0.25,,binary,,,,,,no\n"
    )
    assert result.field("cdf")[0]["x"][::100] == pytest.approx([0, 9, 99])
    assert result.field("numeric", "question") == [{"min": 0}, None]
    assert [e.get("value", "other") for e in result.events("resolve")] == [None, "other"]
    assert "row 3: the CDF falls" in result.err
