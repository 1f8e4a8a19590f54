import gzip
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from hullwatch.crowds import event_lines, generated_crowd, interpreted_crowd
from hullwatch.replays import replay
from hullwatch_worker.report.sections import gaps, geometry
from hullwatch_worker.report.study import Pair, Study
from tests.data import DATA
from tests.report.logs import crowd, declare, report_on, resolve, run

TITLE = '</p><script>document.title = "x"</script> {{ 7 * 7 }} & \x1b[2J'
NAMES = ["$\\frac$ or $5", "<b>東京</b>", "a\x00\ufffe b"]
THREE = [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.7, 0.2, 0.1], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]]
AWKWARD = [*declare("q", NAMES, title=TITLE), *crowd("q", 0, *THREE), *resolve("q", 5, NAMES[1])]


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(report.html().decode())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward():
    return report_on(AWKWARD)


def test_users_text_stays_text(awkward):
    page = Page(awkward)
    assert TITLE[:55] in page.text
    assert "<i>log</i>" in page.text
    assert "script" not in page.tags
    assert "\x1b" not in page.text
    assert all(name in page.text for name in NAMES[:2])


def test_the_page_needs_no_other_file_and_only_its_leaderboard_names_forecasters(awkward):
    assert all(address.startswith(("data:", "#")) for address in Page(awkward).addresses)
    rest = replace(awkward, sections=[s for s in awkward.sections if s.name != "leaderboard"])
    assert b"person-" not in rest.html() + rest.json()
    assert b"person-" in awkward.html()


def test_a_forecasters_id_stays_text():
    events = [*crowd("q", 0, *[0.7] * 4), crowd("q", 0, 0.9)[0] | {"forecaster_id": TITLE}]
    page = Page(report_on(events + resolve("q", 1, "0")))
    assert TITLE[:55] in page.text
    assert "script" not in page.tags
    assert "\x1b" not in page.text


def test_the_json_has_what_was_learned():
    events = [e for q in "abcd" for e in crowd(q, 0, *[0.6] * 4, 0.85)]
    events += [e for q, outcome in zip("abcd", "0001", strict=True) for e in resolve(q, 1, outcome)]
    data = json.loads(report_on(events).json())
    assert (data["regime"]["verdict"], data["regime"]["questions"]) == ("undecided", 4)
    assert data["alerts"]["track_record"] == {"resolved": 4, "right": 3, "expected": 0.65}
    warnings = data["alerts"]["warning"]
    assert (warnings["right"]["value"], warnings["average_said"]) == pytest.approx((0.75, 0.65))
    bins = [(b["said"], b["happened"]["value"]) for b in data["calibration"]["average"]]
    assert np.ravel(bins) == pytest.approx([0.35, 0.25, 0.65, 0.75])
    scores = {row["forecaster_id"]: row["difference"] for row in data["leaderboard"]}
    assert scores["person-4"] == pytest.approx(0)  # as far above 0.75 as the average was below
    assert scores["person-0"] == pytest.approx(2 * (0.1**2 - 0.15**2))


def test_the_same_log_gives_the_same_bytes(awkward):
    again = report_on(AWKWARD)
    assert (again.html(), again.json()) == (awkward.html(), awkward.json())


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    ("events", "admission"),
    [
        (declare("q"), "No question ended a day with at least 5"),
        (crowd("q", 0, 0.7) + resolve("q", 1, "0"), "leave out 1 question"),
        (crowd("q", 0, *[0.7] * 5), "No question has resolved"),
        (crowd("q", 0, *[0.7] * 5) + resolve("q", 9, None), "No question has resolved"),
        (
            crowd("q", 3, *[0.7] * 5) + resolve("q", 1, "0"),
            "No question ended a day with at least 5",
        ),
        (crowd("q", 0, *[1.0] * 5) + resolve("q", 0, "0"), "Each of these has two outcomes"),
        (crowd("q", 0, *[[0.25] * 4] * 5), "Only three outcomes can be drawn"),
        (crowd("q", 0, *[THREE[0]] * 5) + resolve("q", 4, "0"), "1 question, no interval"),
        (
            crowd("q", 0, *([x, 1 - x, 0] for x in (0, 0.2, 0.4, 0.8, 1))) + resolve("q", 0, "2"),
            "too few to show whether the vote or the average",
        ),
        (
            declare("q") + crowd("q", 0, *[0.7] * 5) + declare("q", ["yes", "no", "tie"], day=3),
            "None of these questions says which it is",
        ),
    ],
)
def test_a_thin_log_gets_a_page_that_says_what_is_missing(events, admission):
    report = report_on(events)
    text = Page(report).text
    assert admission in text
    assert not re.search(r"\b(nan|None(?! of)|inf)\b", text)
    assert json.loads(report.json())["log"]["questions"] == 1


@pytest.mark.parametrize(
    ("model", "finding"),
    [
        (interpreted_crowd, "the vote scored better than the average"),
        (generated_crowd, "the average scored better than the vote"),
    ],
)
def test_the_report_tells_the_two_model_crowds_apart(model, finding):
    report = report_on(list(event_lines(model(400))))
    assert finding in Page(report).text
    assert json.loads(report.json())["regime"]["verdict"] == model.__name__.removesuffix("_crowd")


def test_a_large_log_is_thinned_and_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(gaps, "MOST_MARKS", 20)
    monkeypatch.setattr(geometry, "MOST_TESTED", 7)
    crowds = np.random.default_rng(0).dirichlet([3, 2, 1], (40, 5)).tolist()
    study = Study(run([e for i, rows in enumerate(crowds) for e in crowd(f"q{i}", 0, *rows)]))
    assert "thinned at random" in gaps.section(Pair(study, study)).blocks[1].panels[0].detail
    table = geometry.section(Pair(study, study)).blocks[1]
    assert table.rows[0][0].detail == "a sample of 7 of 40 question-days"


def test_a_real_log_gets_the_scores_that_replay_gives():
    path = DATA / "gjp.jsonl.gz"
    if not path.exists():
        pytest.skip("the Good Judgment Project's log is not at hand")
    data = json.loads(report_on(gzip.decompress(path.read_bytes()).splitlines()).json())
    scores = [aggregate.scores for aggregate in replay(path).aggregates]
    assert (data["log"]["forecasts"], data["log"]["questions"]) == (4390, 18)
    assert data["overview"]["real"]["days"] == sum(score.days for score in scores)
    assert data["scores"]["real"]["borda"]["daily"]["brier"]["value"] == pytest.approx(
        np.mean([score.borda.daily.brier for score in scores])
    )
