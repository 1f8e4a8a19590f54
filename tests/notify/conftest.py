import os

import pytest

from tests.notify.notifier import notifier  # noqa: F401
from tests.notify.receiver import Hooks


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def hooks():
    with Hooks() as server:
        yield server
