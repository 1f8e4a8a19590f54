"""The whole report, as one page and as JSON."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import metadata, resources
from pathlib import Path

import jinja2
import msgspec

from hullwatch.rules import Rules
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.common.outputs import STANDARD, Output
from hullwatch_worker.common.terminal import counted, progress, safe, say
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import Section
from hullwatch_worker.report.replayed import Replayed, read
from hullwatch_worker.report.sections import (
    alerts,
    calibration,
    gaps,
    geometry,
    kinds,
    leaderboard,
    life,
    numeric,
    overview,
    regime,
    scores,
    tags,
)
from hullwatch_worker.report.study import NumericStudy, Pair, Study
from hullwatch_worker.report.twin import replayed_twin

ON_OUTCOMES: list[Callable[[Pair], Section]] = [scores.section, alerts.section, calibration.section]
ON_NUMBERS: list[Callable[[NumericStudy], Section]] = [numeric.section, alerts.thresholds_section]
ON_THE_PAPER: list[Callable[[Pair], Section]] = [
    overview.section,
    regime.section,
    gaps.section,
    life.section,
    geometry.section,
    kinds.section,
]


class About(msgspec.Struct):
    """What was analysed, and how."""

    name: str
    questions: int
    embargoed_questions: int  # of those; nothing else here counts them but `forecasts`
    numeric_questions: int  # of the rest
    counted_questions: int
    resolved_questions: int  # of those counted
    all_resolved_questions: int
    forecasts: int
    refused_lines: int
    min_crowd: int
    settings: str
    seed: int
    version: str


@dataclass(frozen=True)
class Report:
    about: About
    sections: list[Section]

    def json(self) -> bytes:
        data = {"log": self.about} | {section.name: section.data for section in self.sections}
        return msgspec.json.format(msgspec.json.encode(data)) + b"\n"

    def html(self) -> bytes:
        about = self.about
        source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        colophon = (
            f"hullwatch {about.version}, settings {about.settings}, twin’s seed {about.seed}."
        )
        page = environment.from_string(source).render(
            about=about,
            scope=_scope(about),
            sections=[s for s in self.sections if s.blocks],
            colophon=colophon,
        )
        return page.encode()


def write_report(logs: Logs, rules: Rules, seed: int, page: Path, json: Path | None) -> None:
    log = read(logs, rules)
    name = ", ".join("standard input" if path == STANDARD else path.name for path in logs.paths)
    with progress("Analysing", None):
        report = analyse(log, name=name, refused_lines=logs.refused.total(), seed=seed)
    for path, render in (page, report.html), (json, report.json):
        if path:
            content = render()
            with Output(path) as output:
                output.write_lines(content)
            if path != STANDARD:
                say(f"wrote {path}")
    if not report.about.counted_questions:
        crowd = counted(rules.alert_crowd, "forecaster")
        which = f"no question{coverage.unless_embargoed(log)}"
        say(f"{which} ended a day with {crowd}; lower --min-crowd")


def analyse(log: Replayed, *, name: str, refused_lines: int = 0, seed: int = 0) -> Report:
    pair = Pair(Study(log), Study(replayed_twin(log, seed)))
    numbers = NumericStudy(log)
    about = About(
        name=safe(name),
        questions=len(log.engine),
        embargoed_questions=log.embargoed,
        numeric_questions=len(log.numeric),
        counted_questions=len(pair.real.finals) + len(numbers.finals),
        resolved_questions=sum(f.status == "resolved" for f in pair.real.finals + numbers.finals),
        all_resolved_questions=log.resolved + log.resolved_numeric,
        forecasts=log.forecasts,
        refused_lines=refused_lines,
        min_crowd=log.rules.alert_crowd,
        settings=log.rules.fingerprint,
        seed=seed,
        version=metadata.version("hullwatch"),
    )
    has_outcomes = bool(log.finals or not log.numeric)
    sections = [
        leaderboard.section(pair),
        *(_shown_if(has_outcomes, section(pair)) for section in ON_OUTCOMES),
        *(_shown_if(bool(log.numeric), section(numbers)) for section in ON_NUMBERS),
        tags.section(pair),
        *(_shown_if(has_outcomes, section(pair)) for section in ON_THE_PAPER),
    ]
    return Report(about, sections)


def _shown_if(applies: bool, section: Section) -> Section:
    """The JSON has every key, whatever the log."""
    return section if applies else replace(section, blocks=[])


def _scope(about: About) -> str:
    sentences = [
        f"{counted(about.forecasts, 'forecast')} on {counted(about.questions, 'question')}, "
        f"{about.all_resolved_questions:,} resolved."
    ]
    if about.numeric_questions == about.questions > 0:
        sentences.append("All are numeric.")
    elif about.numeric_questions:
        sentences.append(
            f"Numeric: {about.numeric_questions:,}. Those count in the leaderboard, under their "
            "tags and in their own two sections; the other sections are of the rest."
        )
    if hidden := about.embargoed_questions:
        sentences.append(f"Left out: {counted(hidden, 'question')} still under embargo.")
    if left_out := about.questions - hidden - about.counted_questions:
        sentences.append(
            f"Most sections leave out {counted(left_out, 'question')} with fewer than "
            f"{counted(about.min_crowd, 'forecaster')} (see --min-crowd)."
        )
    if about.refused_lines:
        sentences.append(f"Refused: {counted(about.refused_lines, 'line')}.")
    return " ".join(sentences)
