"""Who beat the crowd."""

from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.records import Ranking
from hullwatch_worker.common.terminal import counted, safe
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    Absent,
    Answer,
    Block,
    Cell,
    Section,
    Table,
    Text,
    isolated,
    signed,
)
from hullwatch_worker.report.study import Pair

TITLE = "Leaderboard"
QUESTION = "Who forecast best?"
SHOWN = 15
MOST_NAMED = 3  # of those who share first place


def section(pair: Pair) -> Section:
    rankings = pair.real.log.learned.leaderboard
    if not rankings:
        why = coverage.none_learned(pair.real)
        answer = Answer(QUESTION, "Nobody can be ranked.", why)
        return Section("leaderboard", TITLE, [Absent(why)], rankings, answer=answer)
    ranks = _ranks(rankings)
    rows = [
        [
            Cell(f"{rank:,}"),
            Cell(safe(one.forecaster_id)),
            Cell(f"{one.questions:,}"),
            Cell(signed(one.score), f"{signed(one.low)} to {signed(one.high)}"),
        ]
        for rank, one in zip(ranks, rankings[:SHOWN], strict=False)
    ]
    note = (
        "A score is the final average’s Brier score less the forecaster’s, on the questions that "
        "they answered: above zero, they beat the average. The order is by the low end of the "
        "interval under it, which keeps a lucky few answers from the top, and then by score. "
        "Those who answer late have an advantage."
    )
    if judged := [one for one in rankings if one.questions >= FEWEST_FOR_VERDICT]:
        above, below = sum(one.low > 0 for one in judged), sum(one.high < 0 for one in judged)
        note += (
            f" Of the {len(judged):,} who answered at least {FEWEST_FOR_VERDICT} questions, "
            f"{above:,} did clearly better than the average and {below:,} clearly worse."
        )
    if len(rankings) > SHOWN:
        note += f" These are the first {SHOWN} of {len(rankings):,}; the JSON has them all."
    table = Table(["Rank", "Forecaster", "Questions", "Score"], rows, ranked=True)
    blocks: list[Block] = [Text(note), table]
    covers = coverage.learned(pair.real)
    return Section("leaderboard", TITLE, blocks, rankings, covers, _answer(rankings, ranks))


def _ranks(rankings: list[Ranking]) -> list[int]:
    """Those whom only their ids set apart share a rank."""
    firsts: dict[tuple[float, float], int] = {}
    return [firsts.setdefault((one.low, one.score), at) for at, one in enumerate(rankings, 1)]


def _answer(rankings: list[Ranking], ranks: list[int]) -> Answer:
    leader, tied = rankings[0], ranks.count(1)
    names = [isolated(one.forecaster_id) for one in rankings[: min(tied, MOST_NAMED)]]
    if tied > MOST_NAMED:
        names.append(counted(tied - MOST_NAMED, "other"))
    who = f"{', '.join(names[:-1])} and {names[-1]} rank" if tied > 1 else f"{names[0]} ranks"
    reason = f"That is on {counted(leader.questions, 'resolved question')}"
    if leader.questions < FEWEST_FOR_VERDICT:
        reason += ", too few to tell skill from luck."
    else:
        against = "clearly beat" if leader.low > 0 else "did not clearly beat"
        reason += f", where they {against} the crowd’s average."
        if rest := rankings[tied:]:
            reason += (
                " They are clearly ahead of everyone else, unless many questions shared one cause."
                if leader.low > max(one.high for one in rest)
                else " Their lead over the others could be luck."
            )
    return Answer(QUESTION, f"{who} first of {len(rankings):,}.", reason)
