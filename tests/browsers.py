"""Real browsers: Chromium in the usual run, and Firefox in the long one.

A folder's conftest.py imports `browser` and `page` from here.
"""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
CHANNELS = {"firefox": "moz-firefox"}  # a stock Firefox, driven over WebDriver BiDi
OWN_ADDRESS = re.compile(r"(blob:)?http://127\.0\.0\.1:|file:|data:")

# In Firefox, Playwright cannot emulate print or dark, click by a tap, or hear of a download.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


# No wider than a module: while Playwright is up, its event loop keeps `asyncio.run` from working.
@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.long)]
)
def browser(request):
    name = request.param
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
        pytest.skip(f"there is no {name} on PATH")
    with (
        sync_playwright() as playwright,
        playwright[name].launch(executable_path=program, channel=CHANNELS.get(name)) as launched,
    ):
        yield launched


@pytest.fixture
def page(browser):
    """It must end with no script error, no breach of its policy, and no request to anyone else."""
    faults = []

    def note(message):
        if message.type == "error" and not re.search(
            "Failed to (load|fetch)|network", message.text, re.IGNORECASE
        ):
            faults.append(message.text)

    with browser.new_context(has_touch=True) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", note)
        opened.on("request", lambda r: OWN_ADDRESS.match(r.url) or faults.append(r.url))
        yield opened
    assert not faults, faults
