"""The demo's own crowd: two months of history, and open questions on which it keeps forecasting.

The towns and the forecasters are made up. On some questions each member sees part of the evidence,
and the vote tends to leave the hull; on the rest all share it, and the vote tends to stay. On a
few, news comes late, and those who have heard it raise a shift and a move. Others ask
for a number. A third of the members are bots.
"""

import itertools
import math
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from hullwatch.crowds import generated_crowd, interpreted_crowd
from hullwatch.crowds.models import noisy_draws, seeded
from hullwatch_worker.common.wording import DAY_SECONDS
from hullwatch_worker.demo.quantities import QUANTITIES

RESOLVED, OPEN, FORECASTERS = 60, 12, 15
ROUNDS = 2  # of forecasts by each forecaster on each question, in the history
PAST_DAYS = 60
ANSWERS = ROUNDS * FORECASTERS
CANDIDATES = 20  # simulated questions, of which the most one-sided is left open
PRECISION = 300  # of a member's reading of their evidence, as a Dirichlet concentration
INFORMED = 9  # answers that come after the news
SEED = 1
TOWNS = (
    "Alder Bay", "Brackenford", "Cinder Hill", "Dunmarsh", "Eastmere", "Foxholt", "Gullhaven",
)  # fmt: skip
SUBJECTS = (  # each with its tag
    ("Will the {} ferry strike end in time for the regatta?", "transport"),
    ("Will {} pass its budget at the first vote?", "politics"),
    ("Will the {} bridge reopen on schedule?", "transport"),
    ("Will the mayor of {} stand again?", "politics"),
    ("Will {} win its cup match?", "sport"),
    ("Will the {} reservoir fall below half full?", "environment"),
    ("Will {} vote for a tram line?", "transport"),
    ("Will the {} library keep its Sunday hours?", "education"),
    ("Will the {} wind farm get its permit?", "environment"),
    ("Will the {} marathon sell out?", "sport"),
    ("Will the new {} school open on time?", "education"),
)
YES_NO = "yes", "no"
ELECTION, PARTIES = "Who will win the {} by-election?", ("Harbour", "Orchard", "Uplands")
GROUPS = "people", "bots"
IS_BOT = np.arange(ANSWERS) % 3 == 2  # by answer, and so by forecaster too
MEMBERS = [
    {"forecaster_id": f"{'bot' if bot else 'person'}-{number}", "group": GROUPS[bot]}
    for number, bot in enumerate(IS_BOT[:FORECASTERS].tolist(), 1)
]

Fields = dict[str, Any]  # of an event


class LivingCrowd:
    def __init__(self, now: datetime) -> None:
        self._now, self._random = int(now.timestamp()), seeded(SEED)
        self._events: list[Fields] = []
        self._ids = map("q{}".format, itertools.count(1))
        self._opinions: list[tuple[str, list[Fields]]] = []  # on each open question, to draw from
        self._ask_of_outcomes()
        self._ask_of_quantities()

    def history(self) -> Iterator[bytes]:
        """Every event up to now, in time order."""
        return map(msgspec.json.encode, sorted(self._events, key=itemgetter("ts")))

    def revisions(self) -> Iterator[bytes]:
        """For ever: somebody thinks again about an open question. The lines have no time."""
        pick = self._random.integers
        while True:
            question_id, opinions = self._opinions[pick(len(self._opinions))]
            member, estimate = MEMBERS[pick(FORECASTERS)], opinions[pick(len(opinions))]
            yield msgspec.json.encode({"question_id": question_id} | member | estimate)

    def _ask_of_outcomes(self) -> None:
        # The two lengths have no common factor, so no pair comes twice.
        subjects = map(_about, itertools.cycle(SUBJECTS), itertools.cycle(TOWNS))
        shared = generated_crowd(RESOLVED + OPEN, ANSWERS, concentration=4, seed=SEED)
        divided = interpreted_crowd(RESOLVED, ANSWERS, seed=SEED)
        for at in range(RESOLVED):
            if at % 12 == 1:
                happened = YES_NO[self._random.random() > 0.9]
                self._ask(next(subjects), YES_NO, self._with_news(), happened, recent=INFORMED)
            else:
                crowd = shared if at % 3 else divided  # with more escapes, they would be routine
                self._ask(next(subjects), YES_NO, crowd.forecasts[at], YES_NO[crowd.happened[at]])
        for at in range(RESOLVED, RESOLVED + OPEN):
            forecasts = shared.forecasts[at] if at % 3 else _one_sided(YES_NO, seed=SEED + at)
            self._ask(next(subjects), YES_NO, forecasts, None)
        self._ask(next(subjects), YES_NO, self._with_news(), None, recent=INFORMED)
        election = _about((ELECTION, "politics"), TOWNS[0])
        self._ask(election, PARTIES, _one_sided(PARTIES, seed=SEED), None)

    def _ask_of_quantities(self) -> None:
        """Each is open in the first town, a long way from its usual, and resolved in the others."""
        for (at, town), quantity in itertools.product(enumerate(TOWNS), QUANTITIES):
            surprise = self._random.normal() if at else 1.5
            value = round(quantity.usual * math.exp(surprise * quantity.doubt))
            question = _about((quantity.title, quantity.tag), town) | quantity.declaration()
            answers = quantity.answers(value, IS_BOT, self._random)
            self._add(question, answers, {"value": value} if at else None, like=FORECASTERS)

    def _with_news(self) -> np.ndarray:
        informed = np.arange(ANSWERS) >= ANSWERS - INFORMED
        chances = np.where(informed[:, None], [0.9, 0.1], [0.35, 0.65])
        return noisy_draws(chances, np.where(informed, 40, 3), np.zeros(ANSWERS), self._random)

    def _ask(
        self,
        subject: Fields,
        outcomes: tuple[str, ...],
        forecasts: np.ndarray,
        happened: str | None,
        recent: int = 0,
    ) -> None:
        read = noisy_draws(forecasts.clip(0.01), PRECISION, np.zeros(ANSWERS), self._random)
        answers = [{"probabilities": row} for row in read.round(6).tolist()]
        resolution = {"outcome": happened} if happened else None
        self._add(subject | {"outcomes": outcomes}, answers, resolution, recent, like=recent)

    def _add(
        self,
        question: Fields,
        answers: list[Fields],
        resolution: Fields | None,
        recent: int = 0,
        like: int = 0,
    ) -> None:
        """The last `recent` answers come in the final minutes. Revisions are `like` the last."""
        random, head = self._random, {"question_id": next(self._ids)}
        days = int(random.integers(6, 15))
        ago = int(random.integers(24, 24 * (PAST_DAYS - days))) if resolution else 0
        life, end = days * DAY_SECONDS, self._now - 3600 * ago
        delays = np.sort(random.integers(life - 60 * recent, size=ANSWERS))
        delays[ANSWERS - recent :] = life - 60 * np.arange(recent, 0, -1)
        closes_at = end if resolution else end + DAY_SECONDS * int(random.integers(30, 120))
        times = {"closes_at": closes_at, "ts": end - life}
        self._events.append({"type": "question"} | head | question | times)
        for member, answer, delay in zip(itertools.cycle(MEMBERS), answers, delays.tolist()):
            self._events.append(head | member | answer | {"ts": end - life + delay})
        if resolution:
            self._events.append({"type": "resolve"} | head | resolution | {"ts": end})
        else:
            self._opinions.append((head["question_id"], answers[-like:]))


def _about(subject: tuple[str, str], town: str) -> Fields:
    title, tag = subject
    return {"title": title.format(town), "tags": [tag, town]}


def _one_sided(outcomes: tuple[str, ...], seed: int) -> np.ndarray:
    """Forecasts on evidence that mostly points one way, so that an alert opens and lasts."""
    crowd = interpreted_crowd(CANDIDATES, ANSWERS, outcomes=len(outcomes), seed=seed)
    return np.asarray(crowd.forecasts[crowd.forecasts.mean(axis=1).max(axis=1).argmax()])
