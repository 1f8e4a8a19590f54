"""The `hullwatch` command. One module a command; each imports what it needs only when it runs."""

import functools
import importlib
import logging
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.terminal import say

COMMANDS = [
    "demo",
    "local",
    "worker",
    "topics",
    "send",
    "tail",
    "show",
    "import_",  # a keyword, less its underscore on the command line
    "replay",
    "simulate",
    "report",
    "evaluate",
    "ensemble",
    "redrive",
    "erase",
    "ban",
    "rename_outcome",
    "remove_outcome",
    "serve",
    "notify",
    "schema",
]


def build() -> typer.Typer:
    app = typer.Typer(
        help="Aggregate forecasts live, and warn when the crowd's vote leaves its convex hull.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, secrets included
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        app.command(name.rstrip("_").replace("_", "-"))(_interruptible(getattr(module, name)))
    app.callback()(_common_flags)
    return app


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except KeyboardInterrupt:
            raise HullwatchError("interrupted") from None
        sys.stdout.flush()  # here, typer ends quietly on a closed pipe; at exit, Python would not

    return run


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hullwatch {version('hullwatch')}")
        raise typer.Exit


def _common_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="hullwatch: %(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs what it also raises
    try:
        build()(prog_name="hullwatch")
    except HullwatchError as error:
        say(str(error))
        sys.exit(error.exit_status)
