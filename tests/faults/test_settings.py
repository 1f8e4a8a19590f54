"""Settings changed at a restart apply to every question at once, and miscount none."""

import io

from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.replays import replay_chunks
from hullwatch.rules import Rules, Weights
from hullwatch.times import NO_TIME
from tests.faults.rig import STEADY
from tests.stack import assert_same, by_question, plain, replayed

TOML = """
[weights]
certainty = true
groups = { bots = 0 }
forecasters = { f1 = 0.5 }
"""
WEIGHTS = Weights(certainty=True, groups={"bots": 0}, forecasters={"f1": 0.5})
NUMBERS = "forecasters", "average", "vote", "hull"


def test_changed_settings_republish_what_they_change_and_a_plain_restart_nothing(rig, tmp_path):
    (config := tmp_path / "hullwatch.toml").write_text(TOML)
    phases = [
        ({}, Rules()),
        ({"min_crowd": 3, "margin": 0.2}, Rules(min_crowd=3, margin=0.2)),
        ({"config": config}, Rules(weights=WEIGHTS)),
        ({"withhold_below": 6}, Rules(withhold_below=6)),
    ]
    engine, alerts, aggregates = Engine(), [], {}
    for settings, rules in phases:
        worker = rig.worker(constants=STEADY, **settings).wait_ready()
        rig.wait_drained()
        fresh, published = replayed(rig.sent, rules)[0], rig.aggregates()
        assert_same(numbers(published), numbers(fresh))  # before any new event

        rig.feed(1000)
        engine = Engine.restore(engine.dump(), rules)  # one engine, restarted at the same points
        for part in replay_chunks(
            engine, read_log(io.BytesIO(b"\n".join(rig.sent[-1000:]))), NO_TIME
        ):
            alerts += plain(part.alerts)
            aggregates |= {a["question_id"]: a for a in plain(part.aggregates)}
        rig.wait_drained()
        assert_same(rig.alerts(), by_question(alerts))
        assert_same(rig.aggregates(), {question: aggregates[question] for question in engine})
        assert worker.stop() == 0
    rig.assert_versions_rise()
    assert any(aggregate.get("withheld") for aggregate in rig.aggregates().values())

    counts = len(rig.read("aggregates")), len(rig.read("alerts"))
    assert rig.worker(**settings).wait_ready().stop() == 0
    assert (len(rig.read("aggregates")), len(rig.read("alerts"))) == counts


def numbers(aggregates):
    return {key: [aggregate[name] for name in NUMBERS] for key, aggregate in aggregates.items()}
