"""Imported once by the fork server, so that no worker spends seconds on imports and kernels."""

import gc
import inspect

import typer.main

import hullwatch_worker.cli
import hullwatch_worker.service.process
import tests.faults.rig  # noqa: F401
from hullwatch_worker.kafka.bulk import compile_ahead

# Parsing a command line imports more.
typer.main.get_command(hullwatch_worker.cli.build()).commands["worker"].make_context("worker", [])
compile_ahead()
inspect.getmodule(inspect.currentframe())  # it indexes every module, when Faust's agent is made
gc.freeze()  # or each worker's first collection copies every page
