"""A client of `hullwatch serve`. It needs no Kafka client, and imports neither NumPy nor Numba."""

from hullwatch_worker.client.asynchronous import AsyncClient, Event
from hullwatch_worker.client.blocking import Client
from hullwatch_worker.client.errors import (
    ClientError,
    NotFoundError,
    PendingError,
    RefusedError,
    RejectedError,
    UnavailableError,
)
from hullwatch_worker.client.updates import Missed, Removed, Update

__all__ = [
    "AsyncClient",
    "Client",
    "ClientError",
    "Event",
    "Missed",
    "NotFoundError",
    "PendingError",
    "RefusedError",
    "RejectedError",
    "Removed",
    "UnavailableError",
    "Update",
]
