import io
import json
import re
import signal
import urllib.error
import urllib.request
from datetime import UTC, datetime
from itertools import islice

import psutil
import pytest

from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.replays import replay_chunks
from hullwatch_worker.demo.crowd import LivingCrowd
from tests.cli.running import HOSTILE, HOSTILE_SHOWN, escape, event, forecast, on_terminal, started
from tests.stack import wait_until


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def family_of(process):
    family = psutil.Process(process.pid).children(recursive=True)
    assert {"java", "redis-server"} <= {member.name() for member in family}
    return family


def ask(page, path):
    try:
        with urllib.request.urlopen(f"{page}api/{path}") as reply:
            return json.load(reply)
    except urllib.error.HTTPError:  # it is still loading
        return {}


def titles_at(page):
    return [one["title"] for one in ask(page, "questions?limit=200").get("questions", ())]


def assert_nothing_is_left(family, scratch):
    def gone(member):
        try:
            return not member.is_running() or member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, family)), "the demo's processes to end", timeout=30)
    wait_until(lambda: not any(scratch.iterdir()), "the demo's data to go", timeout=30)


def test_without_a_terminal_it_feeds_a_simulated_crowd_and_exits(scratch, monkeypatch):
    monkeypatch.setenv("HULLWATCH_KAFKA_TLS", "true")  # a real cluster's settings are not its own
    with started("demo", text=True) as process:
        out, err = process.communicate()
    assert process.returncode == 0, err
    assert re.match(
        r"Events +3,023 accepted\nQuestions +17 open, 78 resolved\n.*\nAlerts +[1-9]", out
    )
    assert_nothing_is_left([], scratch)


@pytest.mark.long
def test_it_comes_to_rest_on_a_living_crowd(scratch):
    def versions():
        return sum(one["version"] for one in ask(page, "questions?status=open")["questions"])

    with started("demo", "--stay", text=True) as process:
        page = next(line for line in process.stderr if "in a browser" in line).split()[-1]
        next(line for line in process.stdout if line.startswith("Alerts"))
        wait_until(lambda: len(set(titles_at(page))) == 95, "every question, under its own title")
        wait_until(lambda: ask(page, "learned")["track_record"]["resolved"] >= 20, "a track record")
        before = versions()
        wait_until(lambda: versions() > before + 3, "more forecasts")
        assert ask(page, "alerts?state=open&level=warning")["total"] >= 2
        assert ask(page, "alerts?state=open&level=warning&kind=move")["total"] >= 1
        beds = ask(page, "questions?numeric=true&tag=health&status=open")["questions"][0]
        assert beds["numeric"]["thresholds"][0]["vote"] is not None
        assert [group["forecasters"] for group in beds["by_group"].values()] == [10, 5]
        assert ask(page, "leaderboard")["total"] == 15
        family = family_of(process)
        process.terminate()
    assert_nothing_is_left(family, scratch)


def test_the_simulated_crowd_keeps_a_warning_open():
    crowd, engine, levels = LivingCrowd(datetime.now(UTC)), Engine(), {}
    revisions = crowd.revisions()
    for lines in crowd.history(), *(islice(revisions, 50) for _ in range(10)):
        for part in replay_chunks(engine, read_log(io.BytesIO(b"\n".join(lines)))):
            assert not part.dead_letters
            levels |= {a.alert_id: a.state == "opened" and a.level for a in part.alerts}
        assert list(levels.values()).count("warning") >= 1


@pytest.mark.slow
def test_a_terminal_shows_the_board_until_ctrl_c_which_leaves_nothing(scratch, hullwatch, log):
    question = event(type="question", question_id="q", outcomes=["yes", "no"], title=HOSTILE, ts=1)
    path = log([question, *escape(), b"{", forecast(probability=2)])
    with on_terminal("demo", path) as terminal:
        for text in "all fed", "ALERT", 'opened: the vote for "yes"', HOSTILE_SHOWN:
            terminal.wait_for(text)
        address = re.search(r"tail alerts --kafka (\S+)", terminal.text())[1]
        alerts = hullwatch("tail", "alerts", "--all", "--kafka", address).records()
        page = re.search(r"in a browser: (\S+)", terminal.text())[1]
        assert wait_until(lambda: titles_at(page), "the page to have it") == [HOSTILE]
        assert ask(page, "status")["leaderboard"] is False  # these forecasters may be real
        family = family_of(terminal.process)
        terminal.process.send_signal(signal.SIGINT)
        status, text = terminal.finish()
    assert status == 0
    assert alerts == hullwatch("replay", path, "--alerts", "-").records()
    assert text.endswith(hullwatch("replay", path).out)
    assert "refused 2 of 8 lines" in text
    assert_nothing_is_left(family, scratch)


@pytest.mark.slow
def test_it_follows_the_rules_it_is_given_and_sigkill_leaves_nothing(scratch, log):
    config = log(['[weights.forecasters]\n"f0" = 0\n"é \\"🙂" = 0.5'.encode()], "rules.toml")
    path = log([*escape(), event(type="tick", ts=1), event(type="tick", question_id="q", ts=1)])
    with started("demo", path, "--stay", "--config", config, text=True) as process:
        warning = next(line for line in process.stderr if "no alert" in line)
        family = family_of(process)
        process.kill()
    assert "the largest crowd was 4, and min_crowd is 5" in warning
    assert_nothing_is_left(family, scratch)


def test_a_wrong_log_stops_it_at_once(hullwatch):
    hullwatch("demo", "missing.jsonl").assert_failed(2, "cannot read missing.jsonl")
