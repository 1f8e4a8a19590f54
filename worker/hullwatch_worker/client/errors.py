"""What a client raises. Each can be pickled, as task queues need."""

from hullwatch.records import Receipt


class ClientError(Exception):
    """Any of those below."""


class RefusedError(ClientError):
    """A worker refused the event, which changed nothing."""

    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt

    def __str__(self) -> str:
        return f"refused as {self.receipt.reason}: {self.receipt.detail}"


class PendingError(ClientError):
    """The events are stored, and will count, but no worker applied them in time."""

    def __init__(self, event_ids: list[str]) -> None:
        self.event_ids = event_ids

    def __str__(self) -> str:
        return (
            "stored, but not yet applied: is a worker running? "
            "Submit the same again, with the same `event_id`, for the receipt"
        )


class UnavailableError(ClientError):
    """The server gave no answer in time. Events may or may not be stored."""


class RejectedError(ClientError):
    """The server will not carry out this request. No event of it was stored."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause

    def __str__(self) -> str:
        return f"{self.cause} (HTTP {self.status})"


class NotFoundError(RejectedError):
    """There is no such question or forecaster."""
