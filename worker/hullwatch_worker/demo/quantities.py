"""The demo's numeric questions: what they ask, and how its people and bots answer them."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95
_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
BOTS_CAUTION = 1.5  # how much wider their intervals are than people's


class Quantity(NamedTuple):
    title: str
    tag: str
    unit: str
    usual: float
    threshold: float
    doubt: float  # about its logarithm, when the question opens
    scale: str = "linear"

    def declaration(self) -> dict[str, Any]:
        bound = {"min": 0} if self.scale == "linear" else {}
        numeric = {**bound, "scale": self.scale, "unit": self.unit}
        return {"numeric": numeric, "thresholds": [self.threshold]}

    def answers(
        self, value: float, bots: np.ndarray, random: np.random.Generator
    ) -> list[dict[str, Any]]:
        """In time order. They start near the usual, and close in on the value."""
        learned = np.linspace(0, 0.9, len(bots)) ** 0.7
        doubts = self.doubt * (1 - 0.7 * learned)
        centres = np.log(self.usual) + learned * np.log(value / self.usual)
        centres += random.normal(0, 0.45 * doubts) - 0.4 * doubts * bots
        widths = doubts * np.where(bots, BOTS_CAUTION, 1) * random.uniform(0.6, 1, len(bots))
        rows = np.exp(centres[:, None] + widths[:, None] * _SCORES).round(1).tolist()
        return [{"quantiles": dict(zip(map(str, LEVELS), row, strict=True))} for row in rows]


QUANTITIES = (
    Quantity(
        "How many beds will the {} hospital need this winter?", "health", "beds", 400, 500, 0.2
    ),
    Quantity("How many will the {} regatta draw?", "sport", "visitors", 2000, 4000, 0.6, "log"),
    Quantity("How much rain will fall on {} this month?", "environment", "mm", 80, 100, 0.3),
)
