"""Who beat the crowd."""

from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.learning.ranking import DOUBT
from hullwatch.records import Ranking
from hullwatch_worker.common.terminal import counted, safe
from hullwatch_worker.common.wording import percent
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
    listed,
    signed,
)
from hullwatch_worker.report.study import Pair

TITLE = "Leaderboard"
QUESTION = "Who forecast best?"
SHOWN = 15
MOST_NAMED = 3  # in a sentence


def section(pair: Pair) -> Section:
    rankings = pair.real.log.engine.leaderboard()
    if not rankings:
        why = coverage.none_ranked(pair.real)
        answer = Answer(QUESTION, "Nobody can be ranked.", why)
        return Section("leaderboard", TITLE, [Absent(why)], rankings, answer=answer)
    rows = [
        [
            Cell(f"{one.rank:,}"),
            Cell(safe(one.forecaster_id), _health(one)),
            Cell(f"{one.questions:,}", percent(one.coverage)),
            Cell(signed(one.score), f"{signed(one.low)} to {signed(one.high)}"),
        ]
        for one in rankings[:SHOWN]
    ]
    note = (
        "Each forecaster is scored on every day that their forecast stood, against the crowd’s "
        "plain mean on that day: above zero, they beat it. The days that they missed count as a "
        f"typical forecaster’s, as do {DOUBT:.0f} imagined questions, so a short or late record "
        "stays near the middle. Under each count of questions is the share of those questions’ "
        "days covered."
    )
    if judged := [one for one in rankings if one.questions >= FEWEST_FOR_VERDICT]:
        above, below = sum(one.low > 0 for one in judged), sum(one.high < 0 for one in judged)
        note += (
            f" Of the {len(judged):,} who answered at least {FEWEST_FOR_VERDICT} questions, "
            f"{above:,} did clearly better than the crowd and {below:,} clearly worse."
        )
    if len(rankings) > SHOWN:
        note += f" These are the first {SHOWN} of {len(rankings):,}; the JSON has them all."
    table = Table(["Rank", "Forecaster", "Questions", "Score"], rows, ranked=True)
    blocks: list[Block] = [Text(note), table, Text(_health_note(rankings))]
    covers = coverage.ranked(pair.real)
    return Section("leaderboard", TITLE, blocks, rankings, covers, _answer(rankings))


def _health(one: Ranking) -> str:
    if one.form is None or one.usual_form is None:
        return one.health
    return f"{one.health}: form {percent(one.form)}, usually {percent(one.usual_form)}"


def _health_note(rankings: list[Ranking]) -> str:
    """It names those whom the table may not reach."""
    note = (
        "Under each name is their health at the log’s end, and their form if it is known: of "
        "recent questions that the others got right, the share that they got right too."
    )
    marked = {
        "Degraded, with form far below their usual": [
            r for r in rankings if r.health == "degraded"
        ],
        "Silent, after answering regularly": [r for r in rankings if r.health == "silent"],
        "Alone keeping many votes inside the hull": [r for r in rankings if r.holds_hull],
    }
    notes = [f"{label}: {_named(some)}." for label, some in marked.items() if some]
    return " ".join([note, *(notes or ["Nobody is degraded or silent."])])


def _named(rankings: list[Ranking]) -> str:
    names = [isolated(one.forecaster_id) for one in rankings[:MOST_NAMED]]
    if others := len(rankings) - len(names):
        names.append(counted(others, "other"))
    return listed(names)


def _answer(rankings: list[Ranking]) -> Answer:
    leader, tied = rankings[0], sum(one.rank == 1 for one in rankings)
    who = f"{_named(rankings[:tied])} {'rank' if tied > 1 else 'ranks'}"
    reason = f"That is on {counted(leader.questions, 'resolved question')}"
    if leader.questions < FEWEST_FOR_VERDICT:
        reason += ", too few to tell skill from luck."
    else:
        against = "clearly beat" if leader.low > 0 else "did not clearly beat"
        reason += f", where they {against} the crowd."
        if rest := rankings[tied:]:
            reason += (
                " They are clearly ahead of everyone else, unless many questions shared one cause."
                if leader.low > max(one.high for one in rest)
                else " Their lead over the others could be luck."
            )
    if tied == 1 and leader.health != "fine":
        reason += f" But by the log’s end they were {leader.health}."
    return Answer(QUESTION, f"{who} first of {len(rankings):,}.", reason)
