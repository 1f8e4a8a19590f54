"""Where the public forecast logs are. Tests that need them skip unless REAL_DATA names a folder."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("REAL_DATA") or "REAL_DATA is not set").absolute()
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="REAL_DATA names no folder of real logs")
LARGE_LOG = 400_000  # bytes, compressed


def real_logs():
    """As parameters. The large ones are left to the long run."""
    return [
        pytest.param(path, marks=pytest.mark.long if path.stat().st_size > LARGE_LOG else ())
        for path in sorted(DATA.glob("*.jsonl.gz"))
    ] or [pytest.param(None, marks=needs_data)]
