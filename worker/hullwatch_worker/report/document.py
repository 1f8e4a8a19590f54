"""The whole report, as one page and as JSON."""

from collections.abc import Callable
from dataclasses import dataclass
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
    overview,
    regime,
    scores,
)
from hullwatch_worker.report.study import Pair, Study
from hullwatch_worker.report.twin import replayed_twin

SECTIONS: list[Callable[[Pair], Section]] = [
    leaderboard.section,
    scores.section,
    alerts.section,
    calibration.section,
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
            about=about, scope=_scope(about), sections=self.sections, colophon=colophon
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
    about = About(
        name=safe(name),
        questions=len(log.courses) + log.embargoed,
        embargoed_questions=log.embargoed,
        counted_questions=len(pair.real.finals),
        resolved_questions=int((pair.real.outcome >= 0).sum()),
        all_resolved_questions=log.resolved,
        forecasts=log.forecasts,
        refused_lines=refused_lines,
        min_crowd=log.rules.alert_crowd,
        settings=log.rules.fingerprint,
        seed=seed,
        version=metadata.version("hullwatch"),
    )
    return Report(about, [section(pair) for section in SECTIONS])


def _scope(about: About) -> str:
    sentences = [
        f"{counted(about.forecasts, 'forecast')} on {counted(about.questions, 'question')}, "
        f"{about.all_resolved_questions:,} resolved."
    ]
    if hidden := about.embargoed_questions:
        sentences.append(f"Left out: {counted(hidden, 'question')} still under embargo.")
    if left_out := about.questions - hidden - about.counted_questions:
        sentences.append(
            f"Most sections leave out {counted(left_out, 'question')} that never ended a day with "
            f"{counted(about.min_crowd, 'forecaster')} (see --min-crowd)."
        )
    if about.refused_lines:
        sentences.append(f"Refused: {counted(about.refused_lines, 'line')}.")
    return " ".join(sentences)
