"""What a column can mean, and the names that people usually give it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from hullwatch.events import quoted
from hullwatch_worker.common.errors import UsageError

Names = Mapping[str, str]  # for each role, its names as `key` spells them, the surest first

USUAL: Names = {
    "question": "questionid qid questionno questionnumber questionkey marketid eventid matchid "
    "itemid question market event match item questiontitle questiontext",
    "forecaster": "forecasterid userid participantid authorid modelid expertid respondentid "
    "playerid forecaster forecastername username user participant participantname author "
    "predictor expert respondent player person model bookmaker name yourname fullname email "
    "emailaddress who",
    "time": "ts timestamp forecasttimestamp forecasttime forecastat datetime submittedat "
    "submitted submissiontime forecastdate submissiondate createdat created updatedat date day "
    "when",
    "clock": "time timeofday",
    "probability": "probability prob p forecast prediction chance likelihood estimate percent "
    "percentage confidence value",
    "probabilities": "probabilities probs",
    "option": "option answeroption outcomename choice pick vote outcome answer",
    "weight": "weight",
    "group": "group",
    "title": "title questiontitle questiontext question",
    "outcomes": "outcomes options choices answers possibleoutcomes",
    "resolution": "resolution resolvedoutcome resolvedto resolvedas correctanswer actualoutcome "
    "result winner truth actual",
    "resolved_at": "resolvedat resolvedon resolveddate resolutiondate resolutiontime resolvedate "
    "resolvetime dateresolved",
    "closes_at": "closesat closes closedate closetime closingdate deadline",
    "until": "withdrawnat",
}
# A table that names no forecaster is about questions, and some names mean another thing there.
OF_QUESTIONS: Names = {
    "question": USUAL["question"].replace(" question ", " id question ") + " title",
    "title": f"{USUAL['title']} text name",
    "outcomes": USUAL["outcomes"],
    "resolution": f"{USUAL['resolution']} outcome answer",
    "resolved_at": f"{USUAL['resolved_at']} resolved",
    "closes_at": USUAL["closes_at"],
}
FACTS = [role for role in OF_QUESTIONS if role != "question"]
_ROLES = [role for role in USUAL if role != "clock"] + ["outcome", "ignore"]
_AS_IN_EVENTS = {"question_id": "question", "forecaster_id": "forecaster", "ts": "time"}


def key(name: str) -> str:
    """A column's name, less its letter case, punctuation and a remark in brackets."""
    return re.sub(r"(?<=\s)[(\[][^()\[\]]*[)\]]$|[\W_]", "", plain(name))


def plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def parse_column(flag: str) -> tuple[str, str]:
    role, _, name = flag.partition("=")
    role = _AS_IN_EVENTS.get(plain(role), plain(role))
    if role not in _ROLES or not name.strip():
        raise UsageError(
            f"--column {quoted(flag)} must be ROLE=NAME, where ROLE is one of {', '.join(_ROLES)}"
        )
    return role, name.strip()


def positions(header: Sequence[str], name: str) -> list[int]:
    return [j for j, cell in enumerate(header) if plain(cell) == plain(name)]


def assign(header: Sequence[str], names: Names, told: Sequence[tuple[str, str]]) -> dict[str, int]:
    """The position of each role's column. What the user `told` us comes first."""
    roles: dict[str, int] = {}
    taken = set()
    for role, name in told:
        for j in positions(header, name):
            taken.add(j)
            if role not in ("outcome", "ignore"):
                roles.setdefault(role, j)
    keys = {key(cell): j for j, cell in reversed([*enumerate(header)]) if j not in taken}
    for role, usual in names.items():
        if role not in roles and (found := next((k for k in usual.split() if k in keys), None)):
            roles[role] = keys.pop(found)
    return roles
