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
    "tags": "tags",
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
    "tags": USUAL["tags"],
}
OF_QUANTITIES = ("unit", "min", "max", "thresholds", "scale")
FACTS = [*(role for role in OF_QUESTIONS if role != "question"), *OF_QUANTITIES]
# In place of a forecaster's name: what happened, and what sums up the other rows.
ANSWER_ROWS = {*OF_QUESTIONS["resolution"].split(), "answers", "answerkey", "results", "truevalue"}
SUMMARY_ROW = re.compile(r"(?i)(?:total|sum|mean|median|average|avg|brier)(?: score)?:?")
THE_FILE = "@file"  # in place of a column: the forecaster is the name of the file
_ROLES = [role for role in USUAL if role != "clock"]
_ROLES += ["outcome", "value", "low", "high", "interval", "level", *OF_QUANTITIES, "ignore"]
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
_NUMBERED = r"^\W*(?:q(?:uestion)?[\s_]?\d+\W*|\d+[.):]\s*)?"
_YES_OR_NO = re.compile(
    rf"{_NUMBERED}(?:will|is|are|does|do|did|has|have|can|was|would)\s"
    r"|probability|chance|how likely"
)
_HOW_MUCH = re.compile(
    r"\bhow (?:many|much|long|old|tall|high|far|heavy|big|large|fast|hot|deep)\b"
    r"|\bwhat (?:\w+ ){0,3}(?:price|number|percent(?:age)?|share|rate|temperature|year)\b"
    r"|\bwhat will .* be\b"
)
_LEVEL = re.compile(
    r"(?P<before>p|q|quantile|percentile|pct|pctl|perc|x)?[\s_]?(?P<number>\d*[.,_]?\d+)"
    r"(?:st|nd|rd|th)?[\s_]?"
    r"(?P<after>%(?: ?(?:quantile|percentile|ile))?|quantile|percentile|pctl)?"
)
_QUARTILES = {"median": 0.5, "lowerquartile": 0.25, "upperquartile": 0.75}
_REMARK = re.compile(r"(?<=\S)\s*[(\[]([^()\[\]]*)[)\]]$")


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


@functools.lru_cache(maxsize=1 << 12)
def asks(name: str) -> bool:
    """Whether a name reads as a question: "Rain?", "Will it rain", "Q1" or "1. Rain"."""
    return bool(_ASKS.search(plain(name)))


def asks_yes_or_no(text: str) -> bool:
    return bool(_YES_OR_NO.search(plain(text)))


def asks_an_amount(text: str) -> bool:
    return bool(_HOW_MUCH.search(plain(text))) and not asks_yes_or_no(text)


def level(name: str) -> float | None:
    """The level in the name of a quantile: p5, 5%, q0.05, q025, "5th percentile" or "median"."""
    found = _LEVEL.fullmatch(_REMARK.sub("", plain(name)))
    if not found:
        return _QUARTILES.get(key(name))
    digits, words = re.sub("[,_]", ".", found["number"]), f"{found['before']} {found['after']}"
    number = float(digits)
    if re.fullmatch(r"0\d\d|9[79]\d", digits) and found["before"]:  # q025 and q975
        number /= 1000
    elif number >= 1 or re.search("%|perc|pct", words):
        number = number / 100 if found["before"] or found["after"] else 0
    return round(number, 12) if 0 < number < 1 else None


def quantile(level: float) -> str:
    """The role of the column of this quantile."""
    return f"q{level:.12f}".rstrip("0")


def is_numeric(role: str) -> bool:
    """Whether a column with this role holds numeric forecasts."""
    return role in ("low", "value", "high") or role.startswith("q0.")


def unit(name: str) -> str:
    """The unit in a name such as "Guess (kg)", though not the level in "Low (5%)"."""
    found = _REMARK.search(name)
    text = found[1].strip().removeprefix("in ") if found else ""
    return "" if re.search(r"(?<![^\W\d])[1-9]", text) or len(text) > 24 else text


def is_aside(name: str) -> bool:
    return not asks(name) and bool(_ASIDE.fullmatch(words(name)))


@functools.lru_cache(maxsize=1 << 12)
def plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def parse_column(flag: str) -> tuple[str, str]:
    role, _, name = flag.partition("=")
    role = _AS_IN_EVENTS.get(plain(role), plain(role))
    at = level(role)
    if not (at or role in _ROLES) or not name.strip():
        raise UsageError(
            f"--column {quoted(flag)} must be ROLE=NAME, where ROLE is a quantile such as p10, "
            f"or one of {', '.join(_ROLES)}"
        )
    return quantile(at) if at else role, name.strip()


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
