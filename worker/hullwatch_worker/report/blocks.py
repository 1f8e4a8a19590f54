"""What a section of the report is made of. All text here is plain; the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from hullwatch_worker.common.terminal import counted, safe
from hullwatch_worker.common.wording import fine_percent
from hullwatch_worker.report.intervals import FEWEST_CLUSTERS, Estimate

NOTHING = "–"


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True)
class Absent:
    """Stands where this log cannot give a figure or a table, and says why."""

    kind: ClassVar[str] = "absent"
    text: str


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""


@dataclass(frozen=True)
class Table:
    """Each row starts with its own heading, after any rank. A row of one cell heads those below."""

    kind: ClassVar[str] = "table"
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    ranked: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    image: str | None  # a data: URL; without one, the detail says why
    detail: str = ""


@dataclass(frozen=True)
class Key:
    label: str
    colour: str
    shape: str = "dot"  # or "square", "diamond", "line"


@dataclass(frozen=True)
class Figure:
    kind: ClassVar[str] = "figure"
    title: str
    caption: str
    panels: Sequence[Panel]
    keys: Sequence[Key] = ()
    names: Sequence[tuple[str, str]] = ()  # letters in the drawing, and what each stands for


Block = Text | Absent | Table | Figure


@dataclass(frozen=True)
class Answer:
    """What a section tells an organiser, for the top of the page."""

    question: str
    short: str
    reason: str


@dataclass(frozen=True)
class Section:
    name: str  # its key in the JSON, and its anchor in the page
    title: str
    blocks: Sequence[Block]  # with none, it is left off the page
    data: Any
    covers: str = ""  # the questions that all of it is about
    answer: Answer | None = None


def isolated(text: str) -> str:
    """A user's text within a sentence, whose order it must not upset by running right to left."""
    return f"\u2068{safe(text)}\u2069"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]


def decimal(number: float) -> str:
    return f"{number:z.3f}".replace("-", "−")


def signed(number: float) -> str:
    return f"{number:+z.3f}".replace("-", "−")


def gain(share: float) -> str:
    return f"{share:+z.1%}".replace("-", "−")


def cell(estimate: Estimate, show: Callable[[float], str] = fine_percent) -> Cell:
    """An estimate, with its interval as the detail."""
    if estimate.value is None:
        return Cell(NOTHING)
    if estimate.low is None or estimate.high is None:
        few = estimate.questions < FEWEST_CLUSTERS
        why = counted(estimate.questions, "question") if few else "all alike"
        return Cell(show(estimate.value), f"{why}, no interval")
    low, high = show(estimate.low), show(estimate.high)
    return Cell(show(estimate.value), "very narrow interval" if low == high else f"{low} to {high}")


def phrase(estimate: Estimate, show: Callable[[float], str] = fine_percent) -> str:
    shown = cell(estimate, show)
    return f"{shown.text} ({shown.detail})" if shown.detail else shown.text
