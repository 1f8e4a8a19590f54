import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.local import Child, scratch_directory
from tests.local.processes import gone
from tests.stack import wait_until

# Its child has a child, and keeps making the directory anew, as a busy server might.
PARENT = """
import sys
from hullwatch_worker.local import Child, scratch_directory

with scratch_directory() as directory:
    script = 'sleep 300 & echo up; while :; do mkdir -p "$0/data"; sleep 0.01; done'
    with Child(["sh", "-c", script, directory], directory / "log") as child:
        child.wait_for_output("up", "sh")
        print(directory, flush=True)
        sys.stdin.readline()
        raise RuntimeError
"""


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "exception"])
def test_nothing_outlives_the_parent_however_it_ends(ending):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as parent:
        directory = Path(parent.stdout.readline().strip())
        family = psutil.Process(parent.pid).children(recursive=True)
        assert (directory / "log").exists()
        assert len(family) >= 4  # two guards, sh and sleep
        if ending == "exception":
            parent.stdin.close()
        else:
            os.killpg(parent.pid, signal.Signals[ending])  # the group, as a terminal would
        parent.wait(30)
    wait_until(lambda: all(map(gone, family)), "the processes to end")
    assert not directory.exists()


def test_a_child_gives_its_real_pid_environment_output_and_status(tmp_path):
    command = ["/bin/sh", "-c", 'echo "$$ $WORD"; echo oops >&2; exit 3']
    child = Child(command, tmp_path / "log", {"WORD": "hull"})
    assert child.wait() == child.poll() == child.stop() == child.kill() == 3
    assert child.output() == f"{child.pid} hull\noops\n"


def test_a_second_run_does_not_see_the_output_of_the_first(tmp_path):
    Child(["echo", "up"], tmp_path / "log").wait()
    child = Child(["echo", "no room"], tmp_path / "log")
    with pytest.raises(HullwatchError, match=r"^Echo stopped while starting: no room$"):
        child.wait_for_output("up", "Echo")


def test_a_server_that_never_comes_up_is_killed(tmp_path):
    child = Child(["sleep", "300"], tmp_path / "log")
    with pytest.raises(HullwatchError, match="Sleep did not start in"):
        child.wait_for_output("up", "Sleep", timeout=0.1)
    assert child.poll() == -signal.SIGKILL


def test_stop_asks_first_even_a_frozen_child(tmp_path):
    child = Child(["sleep", "300"], tmp_path / "log")
    child.send_signal(signal.SIGSTOP)
    assert child.poll() is None
    assert child.stop() == -signal.SIGTERM


def test_stop_kills_a_child_that_will_not_go(tmp_path):
    child = Child(["sh", "-c", "trap '' TERM; echo up; sleep 300"], tmp_path / "log")
    child.wait_for_output("up", "sh")
    assert child.stop(timeout=0.1) == -signal.SIGKILL


def test_a_child_is_still_ended_after_its_guard_was_killed(tmp_path):
    with Child(["sleep", "300"], tmp_path / "log") as child:
        process = psutil.Process(child.pid)
        process.parent().kill()
    wait_until(lambda: gone(process), "the child to end")


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(HullwatchError, match=r"cannot run .*absent: No such file or directory"):
        Child([tmp_path / "absent"], tmp_path / "log")


def test_a_scratch_directory_is_private():
    with scratch_directory() as directory:
        assert directory.stat().st_mode & 0o077 == 0
