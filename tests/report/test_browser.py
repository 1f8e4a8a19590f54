"""The report as people meet it: on a phone, on a desktop and on paper."""

import base64
import shutil
import subprocess

import pytest

from hullwatch.crowds import event_lines, mixed_crowd, numeric_crowd, numeric_lines
from tests.browsers import chromium_only
from tests.report.logs import report_on

NAMES = {
    "Reds": "The governing coalition keeps an outright majority",
    "Greens": "The governing coalition keeps an outright minority",
    "Blues": "与党連合が下院で過半数の議席を失い、野党が新しい連立政権をつくる" * 2,
}
NAMES |= dict(zip(["win", "draw", "loss"], NAMES.values(), strict=True))
NAMES |= dict(zip(["passed", "rejected", "pending"], NAMES.values(), strict=False))
NAMES |= dict(zip(["a deal", "a ruling", "not at all"], NAMES.values(), strict=False))
LONG_IDS = {f"f{n}": "W" * 200 + f"{n}" for n in range(1, 4)}

# Whatever reaches past the page's edge or out of its own box, and cells that nothing labels.
MISFITS = """() => [...document.querySelectorAll("body *")].filter(element => {
  const unlabelled = element.tagName === "TD"
    && !element.closest("table").tHead.rows[0].cells[element.cellIndex].offsetWidth
    && getComputedStyle(element, "::before").content === "none";
  return unlabelled || (element.tagName === "TD" && !element.offsetWidth)
    || element.getBoundingClientRect().right > document.documentElement.clientWidth + 1
    || (element.clientWidth && element.scrollWidth > element.clientWidth + 1);
}).map(element => element.outerHTML.slice(0, 80))"""
# With a chart in place of the page: its least font size as shown, and text that is cut or overlaid.
CHART_TEXT = """([source, width]) => {
  document.body.innerHTML = source.slice(source.indexOf("<svg")).replace(/<style.*?<.style>/s, "");
  const svg = document.querySelector("svg"), frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")];
  const boxes = texts.map(t => t.getBoundingClientRect());
  const sizes = texts.map(text => parseFloat(getComputedStyle(text).fontSize));
  const meet = (a, b) => a.left < b.right - 2 && b.left < a.right - 2
    && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const cut = box => box.left < frame.left - 2 || box.right > frame.right + 2
    || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
  const overlaid = i => boxes.slice(0, i).some(box => meet(box, boxes[i]));
  const bad = texts.filter((_, i) => cut(boxes[i]) || overlaid(i));
  return [Math.min(...sizes) * width / svg.viewBox.baseVal.width, bad.map(t => t.textContent)];
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A report with every table and figure, and awkward names."""
    lines = *event_lines(mixed_crowd(50, 8, outcomes=3)), *numeric_lines(numeric_crowd(25, 8))
    log = b"\n".join(lines).replace(b'"title"', b'"tags":["%s"],"title"' % (b"W" * 200))
    for old, new in (NAMES | LONG_IDS).items():
        log = log.replace(f'"{old}"'.encode(), f'"{new}"'.encode())
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_bytes(report_on(log.splitlines()).html())
    return path.as_uri()


def test_nothing_is_hidden_or_cut_at_any_width(page, address):
    page.goto(address)
    assert page.locator("table").count() == 13
    for width in 320, 390, 720, 1280:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(MISFITS) == []
    assert set(page.locator(".names dd").all_inner_texts()) == set(NAMES.values())
    ranked = {
        tuple(text.split(":")[0].split()) for text in page.locator(".ranked th").all_inner_texts()
    }
    assert {(name, "fine") for name in LONG_IDS.values()} <= ranked
    assert page.locator("h2").all_inner_texts()[:3] == [
        "Who forecast best?",
        "Which pool should you use?",
        "Can you trust the alerts?",
    ]


def test_every_chart_can_be_read_on_a_phone(page, address):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(address)
    charts = page.evaluate("[...document.images].map(i => [i.src, i.naturalWidth && i.width])")
    assert len(charts) >= 14
    for source, width in charts:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        least, spoilt = page.evaluate(CHART_TEXT, [svg, width])
        assert least >= 10.5
        assert spoilt == []


@chromium_only
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
@pytest.mark.parametrize(("paper", "millimetres"), [("A4", 210), ("Letter", 216)])
def test_every_column_is_printed(page, address, paper, millimetres):
    page.goto(address)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": int((millimetres - 30) / 25.4 * 96), "height": 800})
    assert page.evaluate(MISFITS) == []
    command = ["pdftotext", "-raw", "-", "-"]
    printed = subprocess.run(command, input=page.pdf(format=paper), capture_output=True, check=True)
    text = "".join(printed.stdout.decode().split())
    cells = page.locator("tr > :last-child").all_inner_texts()
    assert len(cells) > 50
    assert [cell for cell in cells if "".join(cell.split()) not in text] == []
