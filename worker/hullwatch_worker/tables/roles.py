"""What a column can mean, and the names that people usually give it."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

from hullwatch.events import quoted
from hullwatch_worker.common.errors import UsageError

Names = Mapping[str, str]  # for each role, its names as `key` spells them, the surest first

USUAL: Names = {
    "question": "questionid qid questionno questionnumber questionkey marketid eventid matchid "
    "itemid question market event match item questiontitle questiontext game fixture",
    "forecaster": "forecasterid userid participantid authorid modelid expertid respondentid "
    "playerid forecaster forecastername username user participant participantname author "
    "predictor expert respondent player person model bookmaker name fullname nickname "
    "displayname pseudonym entrant contestant email emailaddress who",
    "time": "ts timestamp forecasttimestamp forecasttime forecastat datetime submittedat "
    "submitted submissiontime forecastdate submissiondate createdat created updatedat date day "
    "when completiontime recordeddate submitdate datesubmitted timesubmitted predictiondate "
    "predictiontime predictedat madeat madeon",
    "clock": "time timeofday",
    "probability": "probability prob p forecast prediction chance likelihood estimate percent "
    "percentage confidence certainty value pred proba yprob ypred predictedprobability odds "
    "decimalodds",
    "probabilities": "probabilities probs",
    "option": "option answeroption outcomename choice pick vote outcome answer",
    "weight": "weight",
    "group": "group",
    "title": "title questiontitle questiontext question",
    "outcomes": "outcomes options choices answers possibleoutcomes",
    "resolution": "resolution resolvedoutcome resolvedto resolvedas correctanswer actualoutcome "
    "result winner truth actual groundtruth ytrue happened",
    "resolved_at": "resolvedat resolvedon resolveddate resolutiondate resolutiontime resolvedate "
    "resolvetime dateresolved",
    "closes_at": "closesat closes closedate closetime closingdate deadline",
    "reveal_at": "revealat revealon revealtime revealdate revealedat cprevealtime embargountil "
    "embargoeduntil hiddenuntil",
    "ordered": "ordered ordinal",
    "until": "withdrawnat expiresat validuntil forecastendtime forecastexpiry",
}
# A table that names no forecaster is about questions, and some names mean another thing there.
OF_QUESTIONS: Names = {
    "question": USUAL["question"].replace(" question ", " id question ") + " title",
    "title": f"{USUAL['title']} text name",
    "outcomes": USUAL["outcomes"],
    "resolution": f"{USUAL['resolution']} outcome answer",
    "resolved_at": f"{USUAL['resolved_at']} resolved",
    "closes_at": USUAL["closes_at"],
    "reveal_at": USUAL["reveal_at"],
    "ordered": USUAL["ordered"],
}
FACTS = [role for role in OF_QUESTIONS if role != "question"]
THE_FILE = "@file"  # in place of a column: the forecaster is the name of the file
_ROLES = [role for role in USUAL if role != "clock"] + ["outcome", "ignore"]
_AS_IN_EVENTS = {
    "question_id": "question",
    "forecaster_id": "forecaster",
    "ts": "time",
    "expires_at": "until",
}


# What sheets have beside forecasts, as a column or as a row: it is never one, and changes none.
_ASIDE = re.compile(
    r"|id|(?:row|forecast|prediction|submission|response|record|entry) ?(?:id|no|number)"
    r"|row|index|unnamed \d+|n|count|check|std|sd|stdev|spread|rank|points|age|usage"
    r"|progress|finished|status|duration.*|(?:\w+ )?(?:total|sum|mean|median|average|avg)"
    r"|.*\b(?:brier|log ?loss)\b.*"
    r"|(?:\w+ )*(?:score|comments?|remarks?|notes?|rationale|reasoning|explanation)"
)
_ASKS = re.compile(
    r"\?|^\W*(?:q(?:uestion)?[\s_]?\d+|\d+[.):]\s*[^\W\d]|will\b"
    r"|(?:chance|probability) (?:of|that) )"
)


@functools.lru_cache(maxsize=1 << 12)
def key(name: str) -> str:
    """A column's name, less letter case, punctuation, a remark in brackets and a form's "your"."""
    asked = r"^(?:(?:what is|what['’]s|(?:please )?enter) )?your[\s_]?"
    return re.sub(rf"{asked}|(?<=\s)[(\[][^()\[\]]*[)\]]$|[\W_]", "", plain(name))


def full_key(name: str) -> str:
    """The same, but with the remark."""
    return words(name).replace(" ", "")


def words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", plain(name)))


def asks(name: str) -> bool:
    """Whether a name reads as a question: "Rain?", "Will it rain", "Q1" or "1. Rain"."""
    return bool(_ASKS.search(plain(name)))


def is_aside(name: str) -> bool:
    return not asks(name) and bool(_ASIDE.fullmatch(words(name)))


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
    """The columns of this name, or if there are none, those that fit it with * for any text."""
    pattern = re.compile(".*".join(map(re.escape, plain(name).split("*"))), re.DOTALL)
    exact = [j for j, cell in enumerate(header) if plain(cell) == plain(name)]
    return exact or [j for j, cell in enumerate(header) if cell and pattern.fullmatch(plain(cell))]


def told(header: Sequence[str], flags: Sequence[tuple[str, str]]) -> dict[str, list[int]]:
    """The positions of the columns that `--column` gives each role. A later flag overrides."""
    by_position = {j: role for role, name in flags for j in positions(header, name)}
    roles: dict[str, list[int]] = {}
    for j, role in by_position.items():
        roles.setdefault(role, []).append(j)
    return roles


def recognise(header: Sequence[str], names: Names) -> dict[str, int]:
    """The position of each role's column, by its usual names."""
    by_key: dict[str, list[int]] = {}
    for j, cell in enumerate(header):
        by_key.setdefault(key(cell), []).append(j)
    # Of "Chance (home)" and "Chance (away)", neither is the chance.
    keys = {k: js[0] for k, js in by_key.items() if len(js) == 1}
    keys |= {full_key(cell): j for j, cell in reversed([*enumerate(header)])}
    roles: dict[str, int] = {}
    for role, usual in names.items():
        free = (keys[k] for k in usual.split() if k in keys and keys[k] not in roles.values())
        if (found := next(free, None)) is not None:
            roles[role] = found
    return roles
