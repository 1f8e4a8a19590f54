"""Replay logs into files, holding no more of either than one chunk."""

import contextlib
import sys
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import msgspec

from hullwatch import times
from hullwatch.engine import Engine, Every
from hullwatch.events import Reason, RefusalError
from hullwatch.replays import DeadLetter, replay_chunks
from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.common.outputs import STANDARD, Output
from hullwatch_worker.common.summary import AlertTally, summary, warn_of_small_crowds
from hullwatch_worker.common.terminal import safe
from hullwatch_worker.tables.export import aggregates_csv
from hullwatch_worker.tables.files import is_csv


class RefusedLine(msgspec.Struct, gc=False):
    file: str
    line: int
    reason: Reason
    detail: str
    event: str  # as text, since it may not be JSON


def read_time(text: str | None) -> int | None:
    """`--until`: now, a date, or a time as an event gives it."""
    if text is None or text == "now":
        return None if text is None else times.now()
    try:
        given = datetime.fromisoformat(text) if "-" in text[1:] else float(text)
        return times.microseconds(given, "--until")
    except (ValueError, RefusalError):
        raise UsageError("--until must be now, a date, an RFC 3339 time or Unix seconds") from None


def replay_into(
    logs: Logs, paths: Mapping[str, Path], rules: Rules, every: Every, until: int | None
) -> None:
    """`paths` says where "--aggregates", "--alerts", "--dead-letters" and "--scores" go."""
    engine = Engine(rules, every)
    events, alerts = Counter[str](accepted=0, stale=0, refused=0), AlertTally()
    scores: dict[bytes, bytes | None] = {}  # held to the end: corrections and erasures change them
    with contextlib.ExitStack() as stack:
        outputs = {flag: stack.enter_context(Output(path)) for flag, path in paths.items()}
        bar = not any(output.is_terminal for output in outputs.values())
        as_csv = "--aggregates" in paths and is_csv(paths["--aggregates"])
        if as_csv:
            outputs["--aggregates"].write_lines(aggregates_csv([]))
        chunks = stack.enter_context(contextlib.closing(logs.chunks("Replaying", bar=bar)))
        for part in replay_chunks(engine, chunks, until):
            logs.refuse(part.dead_letters)
            alerts.add(part.alerts)
            for (_, result), count in part.counts.items():
                events[result] += count
            if as_csv:
                outputs["--aggregates"].write_lines(aggregates_csv(part.aggregates, first=False))
            elif output := outputs.get("--aggregates"):
                output.write(part.aggregates)
            if output := outputs.get("--alerts"):
                output.write(part.alerts)
            if output := outputs.get("--dead-letters"):
                output.write([_refused(logs, dead) for dead in part.dead_letters])
            scores |= engine.take_scores()
        if output := outputs.get("--scores"):
            output.write([*map(msgspec.Raw, filter(None, scores.values()))])
    logs.report()
    census = engine.census()
    stream = sys.stderr if STANDARD in paths.values() else sys.stdout
    print(summary(events, census.questions, census.standing_forecasts, alerts), file=stream)
    warn_of_small_crowds(census.largest_crowd, rules)


def _refused(logs: Logs, dead: DeadLetter) -> RefusedLine:
    name, line = logs.origin(dead.line_number)
    event = dead.line.decode(errors="backslashreplace")
    return RefusedLine(safe(name), line, dead.reason, dead.detail, event)
