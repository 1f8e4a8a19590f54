"""Print a topic: for people on a terminal, and as JSON Lines anywhere else."""

import contextlib
import functools
from collections.abc import Callable

import msgspec
from rich.text import Text

from hullwatch.records import Aggregate, Alert
from hullwatch_worker.commands import exporting, views
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.outputs import Output
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import console, counted, progress, say
from hullwatch_worker.kafka.following import TopicSnapshot, describe_gap, follow
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.tables.export import aggregates_csv

Printer = Callable[[list[Record]], None]

GATHERED = 4096  # records printed at once, however finely the partitions interleave
_VIEWS: dict[str, Callable[[Record], Text]] = {
    "aggregates": functools.partial(views.published_view, kind=Aggregate),
    "alerts": functools.partial(views.published_view, kind=Alert),
    "dead-letters": views.dead_letter_view,
}


async def print_all(settings: Settings, name: str, output: Output, *, as_json: bool) -> None:
    await _read_all(settings, name, _printer(name, output, as_json), output)


async def print_csv(settings: Settings, output: Output) -> None:
    """Only each question's latest: which older ones remain depends on Kafka's compaction."""
    latest: dict[bytes, bytes | None] = {}

    def keep(records: list[Record]) -> None:
        latest.update((record.key or b"", record.value) for record in records)

    await _read_all(settings, "aggregates", keep, output)
    values = [value for _, value in sorted(latest.items()) if value]  # none, if it was erased
    output.write_lines(aggregates_csv([]))
    for start in range(0, len(values), GATHERED):
        try:
            some = [
                msgspec.json.decode(v, type=Aggregate) for v in values[start : start + GATHERED]
            ]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise HullwatchError(f"the topic has a record that is no aggregate: {error}") from None
        output.write_lines(aggregates_csv(some, first=False))


async def _read_all(settings: Settings, name: str, show: Printer, output: Output) -> None:
    topic = f"{settings.namespace}.{name}"
    gathered, skipped = list[Record](), 0
    async with TopicSnapshot(settings, topic) as snapshot:
        if snapshot.trimmed and name == "events":
            deleted = counted(snapshot.trimmed, "offset")
            say(
                f"{topic} has lost its first {deleted}, so a replay may differ from the live result"
            )
        with progress(f"Reading {topic}", snapshot.size, shown=not output.is_terminal) as bar:
            async for where, records, gap in snapshot.runs():
                gathered += records
                if len(gathered) >= GATHERED:
                    show(gathered)
                    gathered = []
                    bar(snapshot.done)
                if gap:
                    say(describe_gap(where, gap))
                    skipped += gap.stop - gap.start
            show(gathered)
    if skipped:
        raise HullwatchError(f"the output is incomplete: it lacks {counted(skipped, 'offset')}")


async def print_new(
    settings: Settings, name: str, output: Output, *, as_json: bool, from_start: bool
) -> None:
    topic, show = f"{settings.namespace}.{name}", _printer(name, output, as_json)
    since = "its start" if from_start else "now"
    ready = functools.partial(say, f"following {topic} from {since}; Ctrl-C stops")
    runs = follow(settings, topic, from_start=from_start, ready=ready)
    async with contextlib.aclosing(runs):
        async for where, records, gap in runs:
            show(records)
            if gap:
                say(describe_gap(where, gap))


def _score_lines(records: list[Record]) -> list[bytes]:
    """A tombstone has both ids in its key."""
    lines = exporting.published_lines(records)
    for i, record in enumerate(records):
        if not record.value:
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                ids = msgspec.json.decode(record.key or b"", type=tuple[str, str])
                fields = dict(zip(("question_id", "forecaster_id"), ids, strict=True))
                lines[i] = msgspec.json.encode(fields | {"removed": True})
    return lines


def _printer(name: str, output: Output, as_json: bool) -> Printer:
    view = _VIEWS.get(name) if output.is_terminal and not as_json else None
    as_lines: Callable[[list[Record]], list[bytes]] = exporting.published_lines
    if name == "events":
        as_lines = exporting.EventLines()
    elif name == "dead-letters":
        as_lines = exporting.dead_letter_lines
    elif name == "scores":
        as_lines = _score_lines

    def show(records: list[Record]) -> None:
        if records and view:
            console().print(Text("\n").join(map(view, records)), soft_wrap=True)
        elif records:
            output.write_lines(b"\n".join([*as_lines(records), b""]))

    return show
