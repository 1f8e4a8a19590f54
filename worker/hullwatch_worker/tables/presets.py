"""Layouts that others publish: their columns' names, and what it takes to read them as ours."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

from hullwatch_worker.tables import fatebook, metaculus, roles
from hullwatch_worker.tables.hints import DateOrder
from hullwatch_worker.tables.hubs import tasks
from hullwatch_worker.tables.questions import Questions
from hullwatch_worker.tables.table import Column, Table


@dataclasses.dataclass(frozen=True)
class Preset:
    title: str = ""
    signatures: Sequence[str] = ()  # a header that has all the names in one of these is its own
    of_forecasts: roles.Names = dataclasses.field(default_factory=lambda: roles.USUAL)
    of_questions: roles.Names = dataclasses.field(default_factory=lambda: roles.OF_QUESTIONS)
    # It may say things of the questions itself, and returns the tables that are left to read.
    prepare: Callable[[list[Table], Questions], list[Table]] = lambda tables, _: tables
    needs: Sequence[str] = ("question", "forecaster")  # the roles of a table of forecasts
    folds: bool = False  # a numeric forecast has many rows, which are folded as they are read
    reads_others: bool = False  # the columns that have no role may matter
    extras: Sequence[str] = ()  # signatures of the files that come with its own, of no use here
    encoding: str = "UTF-8"
    date_order: DateOrder | None = None
    lettered: bool = False  # options are a, b, c…, and every forecast has them all
    dated_ahead: bool = False  # forecasts are handed in before the date that they bear
    whole_days: bool = True  # a close or a resolution with no time is at the end of its day

    @functools.cached_property
    def names(self) -> set[str]:
        """Of all the columns that it reads."""
        return {*" ".join([*self.of_forecasts.values(), *self.of_questions.values()]).split()}

    def fits(self, header: Sequence[str]) -> bool:
        return _signed(header, [*self.signatures, *self.extras])

    def is_extra(self, header: Sequence[str]) -> bool:
        return _signed(header, self.extras)


def _signed(header: Sequence[str], signatures: Sequence[str]) -> bool:
    keys = set(map(roles.key, header))
    return any(keys.issuperset(signature.split()) for signature in signatures)


def _prepare_gjp(tables: list[Table], _: Questions) -> list[Table]:
    for table in tables:
        if kinds := table.columns.get("withdrawn"):
            kinds.cells = ["4" if cell == "4" else "" for cell in kinds.cells]
        if "outcomes" in table.columns:
            # "If a condition holds: (a) Yes, (b) No"
            parts = [re.split(r"(?:^|[\s,:])\([a-z]\)\s*", c) for c in table.cells("outcomes")]
            options = [[name.strip(" ,") for name in names[1:]] for names in parts]
            table.columns["outcomes"].cells = ["|".join(names) for names in options]
            titles = zip(table.cells("title"), parts, strict=True)
            table.columns["title"] = Column(
                "q_text",
                [f"{title} {condition.strip(' :')}".strip() for title, (condition, *_) in titles],
            )
            letters = zip(table.cells("resolution"), table.cells("status"), options, strict=True)
            table.columns["resolution"] = Column("outcome", [_gjp_outcome(*row) for row in letters])
    return tables


def _gjp_outcome(letter: str, status: str, options: list[str]) -> str:
    if status.lower() == "voided":
        return "voided"
    return dict(zip("abcdefghij", options, strict=False)).get(letter, letter)


_HUB_NAMES = {
    "forecaster": "modelid",
    "type": "outputtype type",  # the last of each is the older hubs' name
    "option": "outputtypeid quantile",
    "probability": "value oraclevalue",
}
_METACULUS_QUESTIONS = {
    "question": "questionid",
    "type": "type questiontype",
    "title": "questiontitle",
    "outcomes": "options mcoptionsall mcoptions",  # all that it ever had, as forecasts list them
    "resolution": "resolution",
    "resolved_at": "actualresolvetime resolutionknowntime",
    "closes_at": "actualclosetime scheduledclosetime",
    "reveal_at": "cprevealtime",
    "due_at": "scheduledclosetime",
    "tags": "categories",
    "unit": "unit",
    "range_min": "rangemin lowerbound",
    "range_max": "rangemax upperbound",
    "open_min": "openlowerbound",
    "open_max": "openupperbound",
    "zero_point": "zeropoint",
    "grid": "continuousrange",
}
PLAIN = Preset(reads_others=True, extras=["questionid borda consensus hulllow"])  # our own output
PRESETS = {
    "fatebook": Preset(
        "Fatebook",
        ["questiontitle forecastcreatedby forecastcreatedat"],
        of_forecasts={
            "question": "questiontitle",
            "created_at": "questioncreatedat",
            "forecaster": "forecastcreatedby",
            "time": "forecastcreatedat",
            "option": "multiplechoiceoption",
            "probability": "forecast",
            "resolution": "resolution questionresolution",
            "resolved_at": "resolvedat questionresolvedat",
        },
        prepare=fatebook.prepare,
    ),
    "gjp": Preset(
        "Good Judgment Project",
        ["ifpid userid answeroption", "ifpid qtext options"],
        of_forecasts={
            "question": "ifpid",
            "forecaster": "userid",
            "time": "timestamp fcastdate",
            "option": "answeroption",
            "probability": "value",
            "withdrawn": "fcasttype",
        },
        of_questions={
            "question": "ifpid",
            "title": "qtext",
            "outcomes": "options",
            "resolution": "outcome",
            "status": "qstatus",
            "resolved_at": "dateclosed",
        },
        prepare=_prepare_gjp,
        encoding="mac-roman",
        date_order="mdy",
        lettered=True,
        whole_days=False,
    ),
    "hubverse": Preset(
        "hubverse",
        ["outputtype outputtypeid value", "oraclevalue", "targetenddate type quantile value"],
        of_forecasts=_HUB_NAMES,
        of_questions=_HUB_NAMES,
        prepare=tasks.prepare,
        folds=True,
        needs=("type", "option", "probability"),
        reads_others=True,
        dated_ahead=True,
    ),
    "metaculus": Preset(
        "Metaculus",
        [
            "questionid authorid forecasttimestamp probabilityyes",
            "questionid forecasttimestamp probabilityyespercategory",
            "questionid forecasttimestamp continuouscdf",
            "questionid starttime endtime probabilityyes",
            "questionid questiontype resolutionknowntime",
        ],
        of_forecasts={
            "forecaster": "authorid forecasterusername forecaster forecasterid",
            "time": "forecasttimestamp starttime",
            "until": "forecastendtime endtime",
            "crowd_size": "forecastercount",
            "cdf": "continuouscdf",
            "probability": "probabilityyes",
            "probabilities": "probabilityyespercategory",
            **_METACULUS_QUESTIONS,
        },
        of_questions=_METACULUS_QUESTIONS,
        prepare=metaculus.prepare,
        extras=["questionid scoretype score coverage", "postid parentcommentid commenttext"],
    ),
}
