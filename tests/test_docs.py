"""The examples in the docs and docstrings print what they say, and the docs' links hold."""

import doctest
import importlib
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "core").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("core/hullwatch/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(page):
    """The page with all but its pycon blocks blanked, so that line numbers still hold."""
    text = page.read_text(encoding="utf-8")
    parts = re.split(r"(?ms)^ *```pycon\n(.*?)^ *```$", text)
    assert not any(re.search(r"(?m)^ *>>> ", prose) for prose in parts[::2]), (
        f"{page.name} has an example outside a pycon block"
    )
    return "".join(part if i % 2 else "\n" * (part.count("\n") + 1) for i, part in enumerate(parts))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page).strip()], ids=lambda p: p.name
)
def test_a_pages_examples_run_as_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(examples(page), {}, page.name, str(page), 0)
    results = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_docstring_examples_run_as_shown(name):
    results = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert results.attempted
    assert not results.failed


def without_code(page):
    """The page without its code blocks, where a # is no heading and a bracket no link."""
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings. It numbers those that repeat."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.*)$", without_code(page)):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def test_every_relative_link_leads_to_a_file_and_a_heading():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/**/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", without_code(page))
    ]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert links
    assert not broken
