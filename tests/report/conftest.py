from tests.browsers import browser, page  # noqa: F401
