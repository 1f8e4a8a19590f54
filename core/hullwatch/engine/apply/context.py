"""Everything one engine holds: the arrays, the text behind them, and records to hand out."""

from collections.abc import Callable, Iterable

import numpy as np

from hullwatch._native import background
from hullwatch._native.arrays import Integers, Records
from hullwatch.engine.apply import steps
from hullwatch.engine.apply.exchange import Exchange
from hullwatch.engine.publish.rendering import Rendered, Renderer
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Erasures, Forecasters, Questions, group_hash
from hullwatch.engine.state.memory import Memory
from hullwatch.engine.store.checksums import Checksums
from hullwatch.learning.board import Board
from hullwatch.rules import Rules

WORTH_SETTING_ASIDE = 200  # snapshots


class Context:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.memory = Memory({group_hash(g): f for g, f in rules.weights.groups.items()})
        control = self.memory.control
        control["alert_crowd"], control["margin"] = rules.alert_crowd, rules.margin
        control["withhold_below"] = rules.withhold_below
        control["certainty"], control["recency"] = rules.weights.certainty, rules.weights.recency
        control["accuracy"] = rules.weights.accuracy
        self.exchange = Exchange(Board(), 0)
        self.questions = Questions()
        self.forecasters = Forecasters()
        self.erasures = Erasures()
        self.checksums = Checksums()
        self.renderer = Renderer(rules)
        self.rendering: list[Callable[[], Rendered]] = []
        self.erased: list[str] = []
        self.untaught: set[int] = set()  # resolved questions whose lessons are out of the sums

    @property
    def question_table(self) -> Records:
        return self.memory.questions[: len(self.questions.descriptions)]

    def fit(self) -> None:
        """Give every number in the catalog its place in the arrays."""
        self.memory.hold(
            questions=len(self.questions.descriptions), forecasters=len(self.forecasters.ids)
        )

    def weigh(self, numbers: list[int]) -> None:
        """Set the factors of forecasters who have just been given these numbers."""
        factors, ids = self.rules.weights.forecasters, self.forecasters.ids
        given = [factors.get(ids[number], 1.0) for number in numbers] if factors else 1.0
        self.memory.forecasters["factor"][numbers] = given
        self.memory.forecasters["heard"][numbers] = 0

    def release_unseated(self, numbers: Iterable[int]) -> None:
        """Forget the ids of those among these forecasters who have no seat anywhere."""
        candidates = np.fromiter(numbers, np.int64)
        idle = candidates[self.memory.forecasters["seats"][candidates] == 0]
        self.forecasters.release(idle.tolist())

    def run_on(self, numbers: Integers, kind: int, ts: int) -> None:
        """Run one kind of operation that stands for no event on each of these questions."""
        operations = np.zeros(len(numbers), layout.OPERATION)
        operations["kind"], operations["question"], operations["ts"] = kind, numbers, ts
        self.memory.run(steps.run, len(operations), operations, np.empty(0))
        self.render()

    def relearn(self) -> None:
        if self.untaught:
            self.run_on(np.fromiter(self.untaught, np.int64), layout.LEARN, 0)
            self.untaught.clear()

    def render(self) -> None:
        """Begin to make records of the snapshots, before their descriptions can change."""
        control = self.memory.control
        if control["snapshots"]:
            snapshots = self.memory.snapshots[: control["snapshots"]]
            figures = self.memory.figures[: control["figures"]]
            render = self.renderer.records(snapshots, figures, self.questions.descriptions)
            aside = len(snapshots) >= WORTH_SETTING_ASIDE
            self.rendering.append(background.queue(render) if aside else render)
            control["snapshots"] = control["figures"] = 0
