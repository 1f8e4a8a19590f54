"""Each kind of alert apart, and health, in the report and in `evaluate`."""

import numpy as np
import pytest

from hullwatch.replays import replay
from hullwatch.rules import Rules
from hullwatch_worker.commands.evaluating import tables
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.report.sections import alerts, leaderboard, life, overview
from hullwatch_worker.report.study import Pair, Study
from tests.report.logs import as_bytes, at, crowd, declare, resolve, run

EARLY, LATE = [0.0, 0.1, 0.1, 0.1, 0.2], [1.0] * 8


def turning(name, outcome):
    """The crowd changes its mind on day 10, with a shift and a move, and never escapes."""
    return (
        declare(name)
        + crowd(name, 0, *EARLY)
        + crowd(name, 10, *LATE, first=5)
        + resolve(name, 30, outcome)
    )


def escaping(name, outcome):
    return declare(name) + crowd(name, 0, *[0.6] * 5) + resolve(name, 4, outcome)


LOG = [
    *(event for i in range(20) for event in turning(f"t{i}", "yes")),
    *(event for i in range(20) for event in escaping(f"e{i}", "yes" if i < 12 else "no")),
    *crowd("small", 0, 0.6, 0.6),
    *resolve("small", 1, "0"),
]


def alone(events, **rules):
    study = Study(run(events, **rules))
    return Pair(study, study)


@pytest.fixture
def evaluated(tmp_path):
    def run(events, **rules):
        (tmp_path / "log").write_bytes(as_bytes(events))
        for table in tables([Logs([tmp_path / "log"])], Rules(**rules)).split("\n\n"):
            head, _, *rows = ([c.strip() for c in r.split("|")] for r in table.splitlines())
            yield [dict(zip(head, row, strict=True)) for row in rows]

    return run


def test_the_report_judges_each_kind_and_its_escape_sections_count_only_escapes():
    pair = alone(LOG)
    found = alerts.section(pair)
    assert found.answer.short == (
        "Shifts and moves are worth heeding. Escapes are not shown to add anything to the average."
    )
    assert (found.data["first"].right.value, found.data["lead_days"]) == (0.6, 4)
    for kind in found.data["shift"], found.data["move"]:
        assert (kind.first.right.value, kind.share, kind.lead_days) == (1, 0.5, 20)
        assert (kind.track_record.resolved, kind.track_record.right) == (20, 20)
    assert overview.measure(pair.real).alerts == life.openings(pair.real).alerts == 20


def test_a_kind_that_is_off_is_not_spoken_of():
    answer = alerts.section(alone(turning("t", "no"), alert_kinds=("move",))).answer
    assert answer.short == "Moves are too few to judge by."
    assert "escape" not in answer.reason


def test_evaluate_gives_each_kinds_share_lift_and_lead(evaluated, tmp_path):
    [pools], (escape, shift, move) = evaluated(LOG)
    columns = "Alert", "Share", "Right", "Lift", "Days ahead"
    assert [escape[c] for c in columns] == ["escape", "50%", "60%", "+0.0 ± 11.2", "4.0"]
    # The second newcomer takes the average from 10% to 2.5 / 7.
    assert [move[c] for c in columns] == ["move", "50%", "100%", "+64.3 ± 0.0", "20.0"]
    assert (shift["Questions"], shift["Days ahead"]) == ("20", "20.0")
    scores = [a.scores for a in replay(tmp_path / "log").aggregates if a.forecasters >= 3]
    ours, average = np.sum([(s.consensus.daily.brier, s.average.daily.brier) for s in scores], 0)
    assert pools["Whole life"] == f"{1 - ours / average:+z.1%}" != pools["Consensus"].split()[0]


def test_evaluate_ignores_retirement_and_leaves_out_an_embargo(evaluated):
    shown = turning("a", "yes") + escaping("b", "no")
    hidden = turning("c", "no") + declare("c", day=30, reveal_at=at(99))
    assert list(evaluated(shown + hidden, retire_after="1d")) == list(evaluated(shown))


def test_the_leaderboard_names_those_who_went_bad_or_quiet():
    events = []
    for i in range(520):
        forecasts = [0.8, 0.7, 0.75, 0.9, 0.85] if i < 260 else [0.8, 0.7, 0.75, 0.1]
        events += crowd(f"q{i}", i / 100, *forecasts) + resolve(f"q{i}", i / 100, "0")
    _, table, note = leaderboard.section(alone(events)).blocks
    health = {name.text: name.detail for _, name, *_ in table.rows}
    assert health["person-0"] == "fine: form 100%, usually 100%"
    assert health["person-3"].startswith("degraded: form 0%, usually ")
    assert (
        "usual: \u2068person-3\u2069. Silent, after answering regularly: \u2068person-4"
        in note.text
    )
