"""The demo's own crowd: two months of history, and open questions on which it keeps forecasting.

The towns and the forecasters are made up. On some questions each member sees part of the evidence,
and the vote tends to leave the hull; on the rest all share it, and the vote tends to stay. On a
few, news comes late, and those who have heard it raise a shift and a move.
"""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec
import numpy as np

from hullwatch.crowds import generated_crowd, interpreted_crowd
from hullwatch.crowds.models import noisy_draws, seeded
from hullwatch.crowds.scripts import Script, script_lines
from hullwatch.times import SECOND, since_epoch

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
SUBJECTS = (
    "Will the {} ferry strike end in time for the regatta?",
    "Will {} pass its budget at the first vote?",
    "Will the {} bridge reopen on schedule?",
    "Will the mayor of {} stand again?",
    "Will {} win its cup match?",
    "Will the {} reservoir fall below half full?",
    "Will {} vote for a tram line?",
    "Will the {} library keep its Sunday hours?",
    "Will the {} wind farm get its permit?",
    "Will the {} marathon sell out?",
    "Will the new {} school open on time?",
)
YES_NO = "yes", "no"
ELECTION, PARTIES = "Who will win the {} by-election?", ("Harbour", "Orchard", "Uplands")


class LivingCrowd:
    def __init__(self, now: datetime) -> None:
        self._now, self._random = now.replace(microsecond=0), seeded(SEED)
        self._scripts: list[Script] = []
        self._opinions: list[tuple[str, np.ndarray]] = []  # on each open question, to draw from
        # The two lengths have no common factor, so no pair comes twice.
        titles = map(str.format, itertools.cycle(SUBJECTS), itertools.cycle(TOWNS))
        shared = generated_crowd(RESOLVED + OPEN, ANSWERS, concentration=4, seed=SEED)
        divided = interpreted_crowd(RESOLVED, ANSWERS, seed=SEED)
        for at in range(RESOLVED):
            if at % 12 == 1:
                happened = YES_NO[self._random.random() > 0.9]
                self._add(next(titles), YES_NO, self._with_news(), happened, recent=INFORMED)
            else:
                crowd = shared if at % 3 else divided  # with more escapes, they would be routine
                self._add(next(titles), YES_NO, crowd.forecasts[at], YES_NO[crowd.happened[at]])
        for at in range(RESOLVED, RESOLVED + OPEN):
            forecasts = shared.forecasts[at] if at % 3 else _one_sided(YES_NO, seed=SEED + at)
            self._add(next(titles), YES_NO, forecasts, None)
        self._add(next(titles), YES_NO, self._with_news(), None, recent=INFORMED)
        self._add(ELECTION.format(TOWNS[0]), PARTIES, _one_sided(PARTIES, seed=SEED), None)

    def history(self) -> Iterator[bytes]:
        """Every event up to now, in time order."""
        return script_lines(self._scripts)

    def revisions(self) -> Iterator[bytes]:
        """For ever: somebody thinks again about an open question. The lines have no time."""
        random = self._random
        while True:
            question_id, opinions = self._opinions[random.integers(len(self._opinions))]
            forecast = {
                "question_id": question_id,
                "forecaster_id": f"f{random.integers(FORECASTERS) + 1}",
                "probabilities": random.choice(opinions).round(6).tolist(),
            }
            yield msgspec.json.encode(forecast)

    def _with_news(self) -> np.ndarray:
        informed = np.arange(ANSWERS) >= ANSWERS - INFORMED
        chances = np.where(informed[:, None], [0.9, 0.1], [0.35, 0.65])
        return noisy_draws(chances, np.where(informed, 40, 3), np.zeros(ANSWERS), self._random)

    def _add(
        self,
        title: str,
        outcomes: tuple[str, ...],
        forecasts: np.ndarray,
        happened: str | None,
        recent: int = 0,
    ) -> None:
        """The last `recent` answers come in the final minutes, and later ones are like them."""
        random = self._random
        life = timedelta(days=int(random.integers(6, 15)))
        ago = int(random.integers(24, 24 * (PAST_DAYS - life.days))) if happened else 0
        end = self._now - timedelta(hours=ago)
        delays = np.sort(random.integers(int(life.total_seconds()) - 60 * recent, size=ANSWERS))
        delays[ANSWERS - recent :] = life.total_seconds() - 60 * np.arange(recent, 0, -1)
        script = Script(
            question_id=f"q{len(self._scripts) + 1}",
            title=title,
            outcomes=outcomes,
            kind=None,
            opened_at=end - life,
            closes_at=end if happened else end + timedelta(days=int(random.integers(30, 120))),
            resolved_at=end if happened else None,
            outcome=happened,
            forecasters=np.arange(ANSWERS) % FORECASTERS,
            times=since_epoch(end - life) + delays * SECOND,
            forecasts=noisy_draws(forecasts.clip(0.01), PRECISION, np.zeros(ANSWERS), random),
        )
        self._scripts.append(script)
        if not happened:
            self._opinions.append((script.question_id, script.forecasts[-recent:]))


def _one_sided(outcomes: tuple[str, ...], seed: int) -> np.ndarray:
    """Forecasts on evidence that mostly points one way, so that an alert opens and lasts."""
    crowd = interpreted_crowd(CANDIDATES, ANSWERS, outcomes=len(outcomes), seed=seed)
    return np.asarray(crowd.forecasts[crowd.forecasts.mean(axis=1).max(axis=1).argmax()])
