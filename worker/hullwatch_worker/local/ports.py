"""Ports on loopback."""

import random
import socket
import sys

from hullwatch_worker.common.errors import HullwatchError

HOST = "127.0.0.1"
# Below the range that kernels give to outgoing connections: one of those could otherwise take the
# port before its server binds it, or while the server is down.
CANDIDATES = range(15000, 32000)

_handed_out: set[int] = set()


def free_port(preferred: int | None = None) -> int:
    """`preferred` if it is free, or else a free port that this process has not yet been given."""
    if preferred and not _obstacle(preferred):
        return preferred
    for port in random.SystemRandom().sample(CANDIDATES, 200):  # a seed must not make two agree
        if port not in _handed_out and not _obstacle(port):
            _handed_out.add(port)
            return port
    raise HullwatchError(f"found no free port on {HOST}")


def require_free(port: int, server: str) -> None:
    if obstacle := _obstacle(port):
        raise HullwatchError(f"{server} cannot listen on {HOST}:{port}: {obstacle}")


def _obstacle(port: int) -> str | None:
    # macOS lets a loopback bind shadow someone's wildcard one, so try that too.
    for host in (HOST, "") if sys.platform == "darwin" else (HOST,):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the servers do
            try:
                probe.bind((host, port))
            except OSError as error:
                return str(error.strerror).lower()
    return None
