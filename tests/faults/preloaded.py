"""Imported once by the fork server, so that no worker spends seconds on imports and kernels."""

import hullwatch_worker.cli
import hullwatch_worker.service.process
import tests.faults.rig  # noqa: F401
from hullwatch_worker.kafka.bulk import compile_ahead

hullwatch_worker.cli.build()
compile_ahead()
