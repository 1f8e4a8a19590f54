"""The demo from start to exit. The main thread only watches, so a signal can end it anywhere."""

import asyncio
import contextlib
import functools
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from rich.console import RenderableType
from rich.live import Live

from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.outputs import STANDARD
from hullwatch_worker.common.summary import small_crowd_warning, summary
from hullwatch_worker.common.terminal import console, counted, progress, say
from hullwatch_worker.demo import feeding, screen
from hullwatch_worker.demo.crowd import GROUPS, LivingCrowd
from hullwatch_worker.demo.servers import Figures, Servers, started
from hullwatch_worker.demo.subscriber import Subscriber
from hullwatch_worker.local import exit_on_signals, scratch_directory
from hullwatch_worker.tables.hints import Hints

T = TypeVar("T")

FRAME_SECONDS = 0.2


def run_demo(paths: Sequence[Path], hints: Hints, rules: Rules, *, stay: bool) -> None:
    logs = Logs(paths, hints)  # a wrong name fails before anything is started
    watched = sys.stdout.isatty() and not console().is_dumb_terminal
    # Its own forecasters are made up, so the page may name them.
    extra = {} if paths else {"publish_groups": GROUPS, "serve_leaderboard": True}
    with (
        exit_on_signals(),
        scratch_directory() as directory,
        started(directory, rules, extra) as servers,
    ):
        for line in screen.directions(servers.settings):
            say(line)
        afterwards = None
        if not paths:
            crowd, history = LivingCrowd(datetime.now(UTC)), directory / "simulated.jsonl"
            history.write_bytes(b"\n".join(crowd.history()))
            logs, afterwards = Logs([history]), crowd.revisions() if watched or stay else None
        pace: feeding.Pace | None = None
        if watched and STANDARD not in paths:  # a pipe sets its own pace
            pace = feeding.quickening if paths else feeding.steady
        with contextlib.closing(Session(servers, logs, pace, afterwards)) as session:
            if watched:
                _watch(session, ", ".join(path.name for path in paths) or "a simulated crowd")
            else:
                _wait(session, stay)


class Session:
    """A feeder and a subscriber, each in a thread, and how far the worker has got.

    It has `finished` once the logs are dealt with. Any lines for `afterwards` then trickle in.
    """

    def __init__(
        self,
        servers: Servers,
        logs: Logs,
        pace: feeding.Pace | None,
        afterwards: Iterator[bytes] | None,
    ) -> None:
        self.afterwards = afterwards
        self.servers, self.seen, self._logs = servers, Subscriber(), logs
        self.figures = servers.figures() or Figures(Counter)
        self.finished = False
        self._stop = threading.Event()
        self._endless = [_in_background(lambda: asyncio.run(self.seen.subscribe(servers.settings)))]
        self._feeder = _in_background(
            lambda: feeding.feed(logs, servers.settings, pace, self._stop)
        )

    def close(self) -> None:
        self._stop.set()

    @property
    def handled(self) -> int:
        events = self.figures["events_total"]
        return events.total() - events["forwarded"]

    def step(self) -> None:
        """Wait a frame, and fail if any part has."""
        time.sleep(FRAME_SECONDS)
        self.servers.check()
        for work in self._endless:
            if work.done():
                work.result()
        self.figures = self.servers.figures() or self.figures
        if self._feeder.done() and not self.finished:
            self.finished = self.handled >= self._feeder.result() and self._has_heard_all()
            if self.finished and (lines := self.afterwards):
                trickle = functools.partial(
                    feeding.trickle, lines, self.servers.settings, self._stop
                )
                self._endless.append(_in_background(trickle))

    def _has_heard_all(self) -> bool:
        written = "alerts_opened_total", "alerts_closed_total", "refusals_total"
        with self.seen.lock:
            heard = self.seen.tally.opened + self.seen.tally.closed + self.seen.refused.total()
        return heard >= sum(self.figures[name].total() for name in written)

    def warning(self) -> str | None:
        largest = self.figures["largest_crowd"].total()
        return small_crowd_warning(largest, self.servers.settings) if self.finished else None

    def accepted_any(self) -> bool:
        return self.figures["events_total"]["accepted"] > 0

    def report(self) -> None:
        figures, seen = self.figures, self.seen
        with seen.lock:
            events = {name: figures["events_total"][name] for name in ("accepted", "stale")}
            events["refused"] = self._logs.refused.total() + figures["events_total"]["refused"]
            for reason, first in seen.first_refused.items():
                self._logs.note(reason, f"{first.source}: {first.detail}", seen.refused[reason])
            standing = figures["standing_forecasts"].total()
            text = summary(events, figures["questions"], standing, seen.tally)
        if self.finished:
            self._logs.report()
        print(text, flush=True)
        if warning := self.warning():
            say(warning)


def _watch(session: Session, source: str) -> None:
    """Show the screen until Ctrl-C, or until it is clear that there will be nothing to show."""
    with contextlib.suppress(SystemExit), _frames() as show:
        while not session.finished or session.accepted_any():
            at_rest = "more coming" if session.afterwards else "all fed"
            doing = at_rest if session.finished else "feeding"
            status = f"{counted(session.handled, 'event')}, {doing} · Ctrl-C stops"
            about = session.warning() or source
            show(screen.draw(session.seen, session.servers.settings, about, status, console().size))
            session.step()
    session.report()


@contextlib.contextmanager
def _frames() -> Iterator[Callable[[RenderableType], None]]:
    """Redraw only what has changed, so that the addresses can be selected and copied."""
    last = None
    with Live(console=console(), screen=True, auto_refresh=False) as live:

        def show(frame: RenderableType) -> None:
            nonlocal last
            if (lines := console().render_lines(frame)) != last:
                last = lines
                live.update(frame, refresh=True)

        yield show


def _wait(session: Session, stay: bool) -> None:
    try:
        with progress("Feeding", None):
            while not session.finished:
                session.step()
    except SystemExit:
        raise HullwatchError("interrupted") from None
    session.report()
    while stay:
        session.step()


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread does not keep the process from exiting."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
