"""The paper's closing question: is this crowd interpreted or generated?"""

from hullwatch.learning.findings import FEWEST_FOR_VERDICT, INTERPRETED_ABOVE
from hullwatch.records import Regime
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Block,
    Cell,
    Section,
    Table,
    Text,
    signed,
)
from hullwatch_worker.report.study import SIDES, Pair

TITLE = "Interpreted or generated"
VERDICTS = {
    "interpreted": "This crowd behaves as an interpreted one: its average is much too timid.",
    "generated": "This crowd behaves as a generated one: its average is not much too timid.",
    "undecided": "This log does not show whether the crowd is interpreted or generated.",
}
SIGNATURES = {
    "vote_gain": "The vote’s gain in Brier score over the average",
    "gap_when_wrong": "Entropy gap where the vote was wrong, in bits",
    "gap_when_right": "… and where it was right",
}


def section(pair: Pair) -> Section:
    regimes = [study.log.regime for study in pair]
    real, twin = regimes
    if not real.questions:
        return Section("regime", TITLE, [Absent(coverage.none_learned(pair.real))], real)
    covers = coverage.learned(pair.real)
    if real.questions < FEWEST_FOR_VERDICT:
        why = f"That is too few for a verdict, which takes {FEWEST_FOR_VERDICT}."
        return Section("regime", TITLE, [Absent(why)], real, covers)
    rows = [
        [Cell("Verdict"), *(Cell(regime.verdict) for regime in regimes)],
        [Cell("Exponent"), *map(_exponent, regimes)],
        [Cell("Resolved questions"), *(Cell(f"{regime.questions:,}") for regime in regimes)],
        [Cell("The paper’s two signatures")],
    ]
    for name, label in SIGNATURES.items():
        figures = (getattr(regime, name) for regime in regimes)
        rows.append([Cell(label), *(Cell(NOTHING if x is None else signed(x)) for x in figures)])
    blocks: list[Block] = [
        Text(
            "A crowd is “generated” if its members hold noisy copies of one signal, and "
            "“interpreted” if they see different evidence. Each then knows only a part, and their "
            "average is too timid. The exponent is the power to which the final average would best "
            "be raised: 1 leaves it alone. The verdict is interpreted when its whole interval is "
            f"above {INTERPRETED_ABOVE}, and generated when it is below and not very wide. This "
            "measures timidity and not its cause. Its 90% interval takes questions as independent."
        ),
        Table(["", *SIDES], rows),
        Text(VERDICTS[real.verdict]),
        *_on_the_twin(real, twin),
        Text(
            "The paper expects an interpreted crowd’s vote to beat its average, and to be far more "
            "extreme than the average even where it is wrong. Neither enters the verdict."
        ),
    ]
    return Section("regime", TITLE, blocks, real, covers)


def _on_the_twin(real: Regime, twin: Regime) -> list[Text]:
    if twin.verdict != "interpreted":
        return []
    why = (
        "The twin is judged interpreted although it is made of noisy copies. It keeps this log’s "
        "mean forecasts and real outcomes, so it inherits any timidity in them, and its added "
        "noise pulls its average further towards even odds."
    )
    if real.verdict == "interpreted":
        why += (
            " So take the verdict on this log to mean that its average should be bolder, and not "
            "as proof that its forecasters see different evidence."
        )
    return [Text(why)]


def _exponent(regime: Regime) -> Cell:
    if regime.exponent is None:
        return Cell(NOTHING)
    interval = f"{regime.low:z.2f} to {regime.high:z.2f}"
    return Cell(f"{regime.exponent:z.2f}".replace("-", "−"), interval.replace("-", "−"))
