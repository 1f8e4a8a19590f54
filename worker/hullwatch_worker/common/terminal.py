"""Talk to a person: notices, logs, progress bars, and users' text that cannot drive a terminal."""

import contextlib
import functools
import json
import logging
import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# Control characters (which begin every escape sequence), line and paragraph separators, the
# marks that reorder text, and the halves of surrogate pairs, which cannot be encoded.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def safe(text: str) -> str:
    """One line that shows as it is spelt. The escapes are JSON's, so JSON keeps its meaning."""
    return _UNSAFE.sub(lambda found: _escape(found[0]), text)


def _escape(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]


def shortened(text: str, most: int) -> str:
    """`safe`, in at most so many characters."""
    line = safe(text)
    return line if len(line) <= most else f"{line[: most - 1]}…"


def say(message: str) -> None:
    """A notice on standard error, above any progress bar."""
    print(f"hullwatch: {safe(message)}", file=sys.stderr, flush=True)


def log_as_a_service(level: str) -> None:
    """For a command that runs until stopped: each line of its log has a time and a level."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("hullwatch").setLevel(level.upper())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@functools.cache
def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup or emoji codes in what it is given."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextlib.contextmanager
def progress(
    description: str, total: int | None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Give a function that takes how much is done. The bar shows only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich import progress as bars

    columns = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn() if total is None else bars.TimeRemainingColumn(),
    ]
    screen = console(stderr=True)
    with bars.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(safe(description), total=total)
        yield lambda done: bar.update(task, completed=done)
