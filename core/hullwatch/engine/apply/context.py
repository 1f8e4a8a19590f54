"""Everything one engine holds: the arrays, the text behind them, and records to hand out."""

from collections.abc import Callable, Iterable

import numpy as np

from hullwatch._native import background
from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import alerts, steps
from hullwatch.engine.apply.exchange import Exchange
from hullwatch.engine.publish import snapshots
from hullwatch.engine.publish.own_pools import OwnPools
from hullwatch.engine.publish.rendering import Rendered, Renderer
from hullwatch.engine.state import layout, tallies, weighing
from hullwatch.engine.state.catalog import Description, Forecasters, Questions
from hullwatch.engine.state.factors import Factors
from hullwatch.engine.state.layout import Question
from hullwatch.engine.state.memory import STEP_WORDS, Memory
from hullwatch.engine.state.scorebook import Scorebook
from hullwatch.engine.state.tombstones import Erasures, Tombstones
from hullwatch.learning.board import Board
from hullwatch.learning.sums import ANSWERED
from hullwatch.records import ALERT_KINDS
from hullwatch.rules import POOLS, Rules
from hullwatch.times import NEVER

WORTH_A_THREAD = 200  # snapshots


class Context:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.memory, self.own_pools = Memory(weighing.group_table(rules)), OwnPools(rules)
        control = self.memory.control
        control.groups, control.pools = len(rules.publish_groups), len(rules.pools)
        kinds = [POOLS.index(name) if name in POOLS else layout.NONE for name in rules.pools]
        control.pool_kinds[: len(kinds)], control.own_pools = kinds, layout.NONE in kinds
        if control.own_pools:
            self.memory.on_pause = self.own_pools.answer
        control.step_figures = snapshots.most_in_a_step(rules)
        control.step_words = STEP_WORDS + 2 * tallies.most_group_words(control.groups)
        self.memory.reserve()
        control.alert_crowd, control.margin = rules.alert_crowd, rules.margin
        control.withhold_below = rules.withhold_below
        control.certainty, control.recency = rules.weights.certainty, rules.weights.recency
        control.accuracy = rules.weights.accuracy
        durations = rules.durations()
        control.expire_after = durations.get("expire_after", NEVER)
        control.close_after = durations.get("close_after", NEVER)
        control.retire_after = durations.get("retire_after", NEVER)
        control.late_after = durations.get("late_after", NEVER)
        control.close_at_crowd = rules.close_at_crowd or NEVER
        control.move, control.kinds_on[:] = (
            rules.move,
            [k in rules.alert_kinds for k in ALERT_KINDS],
        )
        self.exchange = Exchange(Board(ranks=False), 0)
        self.questions = Questions()
        self.forecasters = Forecasters()
        self.erasures, self.retirements = Erasures(), Tombstones()
        self.scorebook = Scorebook(rules.numbers_fingerprint if rules.publish_scores else None)
        self.factors = Factors()
        self.renderer = Renderer(rules)
        self.rendering: list[Callable[[], Rendered]] = []
        self.rendering_bytes = 0
        # Says which snapshots become records. A `ColumnReader` takes some for itself.
        self.sift: Callable[..., Flags | slice] = lambda snapshots, figures: slice(None)
        self.erased: dict[str, int] = {}  # each with how much of `rendering` came before
        self.retired: list[str] = []
        self.untaught: set[int] = set()  # resolved questions whose lessons are out of the sums
        self.set_aside: set[int] = set()  # or out of the engine's own only; see `erasure`
        self.retaught = 0  # forecasts, for this batch's erasures

    @property
    def question_table(self) -> Structs[Question]:
        return self.memory.questions[: len(self.questions.descriptions)]

    def fit(self) -> None:
        """Give every number in the catalog its place in the arrays."""
        self.memory.hold(
            questions=len(self.questions.descriptions), forecasters=len(self.forecasters.ids)
        )

    def factor_of(self, forecaster_id: str) -> float:
        """An event's, or else the rules'."""
        given = self.factors.get(forecaster_id)
        return self.rules.weights.forecasters.get(forecaster_id, 1.0) if given is None else given

    def weigh(self, numbers: list[int]) -> None:
        """Set the factors of forecasters who have just been given these numbers."""
        ids, anyone = self.forecasters.ids, self.factors.blocks or self.rules.weights.forecasters
        given = [self.factor_of(ids[number]) for number in numbers] if anyone else 1.0
        self.memory.forecasters["factor"][numbers] = given
        self.memory.forecasters["heard"][numbers] = self.memory.forecasters["links"][numbers] = 0

    def release_unseated(self, numbers: Iterable[int]) -> None:
        """Forget the ids of those among them who have no seat, and no retired credit."""
        candidates = np.fromiter(numbers, np.int64)
        idle = candidates[self.memory.forecasters["seats"][candidates] == 0]
        idle = idle[self.memory.credits[idle, layout.RETIRED, ANSWERED] == 0]
        if self.set_aside:  # whoever gets the number next must not inherit those lessons
            self.memory.credits[idle] = 0
        self.forecasters.release(idle.tolist())

    def run_on(self, numbers: Integers, action: int, ts: int) -> None:
        """Run one of the engine's own operations on each of these questions."""
        operations = layout.Operation.zeros(len(numbers))
        operations["action"], operations["question"], operations["ts"] = action, numbers, ts
        self.memory.run(steps.run, len(operations), operations, np.empty(0))
        self.render()

    def count_reached(self, numbers: Integers, sets: list[int], sign: int) -> None:
        """Put in, or take out, these questions' part in how common each kind of alert is."""
        for which in sets:
            alerts.add_raised(self.memory.state, numbers, which, sign)

    def relearn(self) -> None:
        if self.untaught:
            self.run_on(np.fromiter(self.untaught, np.int64), layout.LEARN, 0)
            self.untaught.clear()

    def end_batch(self) -> None:
        """Put back every lesson that an erasure took out."""
        self.untaught |= self.set_aside
        self.relearn()
        if self.set_aside:
            self.exchange.start_over(self.memory)
        self.set_aside, self.retaught = set(), 0

    def render(self, earlier: dict[int, Description] | None = None) -> None:
        """Begin to make records of the snapshots, before their descriptions can change.

        `earlier` has, by position, the description of each snapshot whose question's already has.
        """
        control = self.memory.control
        if control.snapshots:
            taken = self.memory.snapshots[: control.snapshots]
            figures = self.memory.figures[: control.figures]
            texts, wanted = self.questions.descriptions, self.sift(taken, figures)
            if earlier:
                numbers = taken["question"].tolist()
                texts = [earlier.get(i) or texts[number] for i, number in enumerate(numbers)]
                taken["question"] = np.arange(len(taken))
            taken = taken[wanted]
            render, size = self.renderer.prepare(taken, figures, texts)
            self.rendering_bytes += size
            aside = len(taken) >= WORTH_A_THREAD
            self.rendering.append(background.queue(render) if aside else render)
            control.snapshots = control.figures = 0
