"""Who beat the crowd."""

from hullwatch_worker.common.terminal import counted, shortened
from hullwatch_worker.report.blocks import Block, Cell, Section, Table, Text, signed
from hullwatch_worker.report.sections import NO_OUTCOMES
from hullwatch_worker.report.study import Pair

SHOWN = 15
LONGEST_ID = 60


def section(pair: Pair) -> Section:
    rankings = pair.real.learned.leaderboard
    if not rankings:
        return Section("leaderboard", "Leaderboard", [NO_OUTCOMES], rankings)
    rows = [
        [
            Cell(shortened(one.forecaster_id, LONGEST_ID)),
            Cell(f"{one.questions:,}"),
            Cell(signed(one.score)),
            Cell(f"{signed(one.low)} to {signed(one.high)}"),
        ]
        for one in rankings[:SHOWN]
    ]
    above, below = sum(one.low > 0 for one in rankings), sum(one.high < 0 for one in rankings)
    note = (
        "A score is the final average’s Brier score less the forecaster’s, on the questions that "
        "they answered, so most are negative. The order is by the low end of the interval, which "
        f"keeps a lucky few answers from the top. Of {counted(len(rankings), 'forecaster')}, "
        f"{above:,} did clearly better than the average and {below:,} clearly worse. "
        "Those who answer late have an advantage."
    )
    if len(rankings) > SHOWN:
        note += f" These are the first {SHOWN}; the JSON has them all."
    columns = ["Forecaster", "Questions", "Score", "Interval"]
    blocks: list[Block] = [Text(note), Table(columns, rows)]
    return Section("leaderboard", "Leaderboard", blocks, rankings)
