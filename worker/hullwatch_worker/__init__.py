"""The Faust worker, the `hullwatch` command, and a client of its HTTP API.

The client is imported on first use, so that the command starts without it.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hullwatch_worker.client import AsyncClient as AsyncClient
    from hullwatch_worker.client import Client as Client


def __getattr__(name: str) -> Any:
    if name not in ("AsyncClient", "Client"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.client"), name)
