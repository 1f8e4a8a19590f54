"""A hub's ensemble, from its folder to the file of a round."""

import csv
import json
from datetime import date, timedelta
from pathlib import Path
from statistics import NormalDist

import pytest

from tests.tables.test_hubs import HEAD, SERIES, rows

LEVELS = [0.001, 0.025, 0.25, 0.333, 0.5, 0.75, 0.975]
FIRST = date(2026, 1, 3)
PLACES = ["01", "02", "03", "US"]
BIASES = {"a-good": 0, "b-high": 60, "c-high": 80, "d-good": 2, "e-high": 70}


def day(week):
    return FIRST + timedelta(weeks=week)


def task_of(week, place):
    return f"{day(week)},wk flu,1,{day(week + 1)},{place}"


def tasks_json():
    def model_task(target, dated, output_type):
        ids = {
            "reference_date": [str(day(week)) for week in range(9)],
            "target": [target],
            "horizon": [1] if dated else None,
            "target_end_date": [str(day(week)) for week in range(10)] if dated else None,
            "location": PLACES,
        }
        return {
            "task_ids": {name: {"required": None, "optional": ids[name]} for name in ids},
            "output_type": output_type,
            "target_metadata": [{"target_keys": {"target": target}, "target_units": "beds"}],
        }

    counts = {"type": "integer", "minimum": 0}
    numeric = {
        "quantile": {"output_type_id": {"required": LEVELS}, "is_required": True, "value": counts},
        "median": {"output_type_id": {"required": None}, "is_required": True, "value": counts},
        "mean": {"output_type_id": {"required": None}, "is_required": False, "value": counts},
    }
    categories = {"pmf": {"output_type_id": {"required": ["Yes", "No"]}, "is_required": True}}
    tasks = [model_task("wk flu", True, numeric), model_task("peak", False, categories)]
    return json.dumps({"rounds": [{"round_id": "reference_date", "model_tasks": tasks}]})


@pytest.fixture
def season(saved):
    """Six rounds. The truth is always 100, and comes out four days after its week."""
    texts = {"hub/hub-config/tasks.json": tasks_json(), "hub/auxiliary-data/x.csv": "id,p\nq,2\n"}
    for week in range(6):
        for model, bias in BIASES.items():
            values = {p: max(0, round(NormalDist(100 + bias, 35).inv_cdf(p))) for p in LEVELS}
            text = "".join(rows("quantile", values, task_of(week, place)) for place in PLACES)
            text += rows("pmf", {"Yes": 0.25, "No": 0.75}, f"{day(week)},peak,NA,NA,US")
            texts[f"hub/model-output/{model}/{day(week)}-{model}.csv"] = HEAD + text
    saved(texts)

    def truth(value=100, since=0):
        Path("hub/target-data").mkdir(exist_ok=True)
        Path("hub/target-data/time-series.csv").write_text(
            SERIES
            + "".join(
                f"{day(v) + timedelta(4)},wk flu,{day(week)},{place},,"
                f"{value if v >= since else 100},\n"
                for v in range(1, 8)
                for week in range(1, v + 1)
                for place in PLACES
            )
        )

    truth()
    return truth


def table(text):
    return list(csv.DictReader(text.splitlines()))


def middle(result):
    assert result.status == 0, result.err
    return next(float(row["value"]) for row in table(result.out) if row["output_type_id"] == "0.5")


def test_one_command_writes_a_rounds_file_that_fits_the_hub(hullwatch, season):
    assert hullwatch("ensemble hub").status == 0
    path = Path(f"hub/model-output/hullwatch-ensemble/{day(5)}-hullwatch-ensemble.csv")
    text = path.read_text()
    assert text.startswith(HEAD)
    assert f"{day(5)},peak,NA,NA,US,pmf,Yes,0." in text
    found = table(text)
    assert sum(float(r["value"]) for r in found if r["output_type"] == "pmf") == pytest.approx(1)
    for place in PLACES:
        own = [row for row in found if (row["target"], row["location"]) == ("wk flu", place)]
        assert [row["output_type_id"] for row in own] == [*map(str, LEVELS), "NA"]
        *quantiles, median = (int(row["value"]) for row in own)
        assert (quantiles, median) == (sorted(quantiles), quantiles[4])
        assert quantiles[0] >= 0

    path.write_text(text.replace("quantile,0.5,", "quantile,0.5,9"))  # as if pooled, it would show
    assert hullwatch("ensemble hub").status == 0
    assert path.read_text() == text
    declared = hullwatch("import hub").field("numeric", "question")
    assert {"min": 0, "unit": "beds"} in declared


def test_an_ensemble_learns_only_from_what_was_known_before_its_round(hullwatch, season):
    command = f"ensemble hub --output - --round {day(4)}"
    cold, taught = hullwatch(f"ensemble hub --output - --round {day(0)}"), hullwatch(command)
    assert middle(taught) < middle(cold) - 20
    season(value=170, since=4)  # revised and continued four days after the round
    assert hullwatch(command).out == taught.out
    season(value=170, since=3)
    assert middle(hullwatch(command)) > middle(cold)


def test_with_no_versions_a_value_is_unknown_while_the_hub_asks_for_it(hullwatch, season):
    Path("hub/target-data/time-series.csv").write_text(
        "date,location,value\n" + "".join(f"{day(1)},{place},100\n" for place in PLACES)
    )
    first, second, third = (
        middle(hullwatch(f"ensemble hub --output - --round {day(week)}")) for week in range(3)
    )
    assert third < second == first


def test_an_ensemble_leaves_out_models_and_needs_no_config(hullwatch, season, saved):
    saved(
        {
            "hub/model-metadata/b-high.yml": "designated_model: false\n",
            "hub/model-metadata/c-high.yaml": "ensemble_of_hub_models: true\n",
        }
    )
    Path("hub/hub-config/tasks.json").unlink()
    result = hullwatch("ensemble hub --output - --pool median --exclude 'e-*' --model-id d-good")
    assert "the median of 1 model on 5 tasks" in result.err
    values = {r["output_type_id"]: r["value"] for r in table(result.out) if r["location"] == "US"}
    assert values.keys() == {*map(str, LEVELS), "yes", "no"}
    assert [values[at] for at in ("0.025", "0.5", "0.975", "yes")] == ["31", "100", "169", "0.25"]


def test_an_ensemble_names_what_is_wrong(hullwatch, season):
    assert hullwatch("ensemble nowhere").failed("not a hub's folder", status=2)
    assert hullwatch("ensemble hub --round 2026-01-04").failed(str(day(5)), status=2)
    assert hullwatch("ensemble hub --model-id ../x").failed("--model-id", status=2)
    assert hullwatch("ensemble hub --exclude '*'").failed("no model to pool")
    Path("hub/hub-config/tasks.json").write_text("{}")
    assert hullwatch("ensemble hub").failed("tasks.json", "rounds")
    assert not Path("hub/model-output/hullwatch-ensemble").exists()
