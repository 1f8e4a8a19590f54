"""A real crowd's generated twin: the same questions and timing, but only noise (§4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.crowds.models import CONCENTRATIONS, MOST_NOISE, noisy_draws, personal_noise, seeded
from hullwatch.crowds.scripts import Script


@dataclass(frozen=True, eq=False)
class Original:
    """A real question. Its script holds when each forecaster first answered."""

    script: Script
    mean: Floats  # of the standing forecasts, averaged over the question's days
    variance: float  # likewise, and summed over the outcomes


def fitted_concentration(mean: Floats, variance: Floats) -> Floats:
    """α + β of the Beta, or Σα of the Dirichlet, with each mean and summed variance."""
    widest = (mean * (1 - mean)).sum(axis=-1)
    ratio = np.divide(widest, variance, out=np.full_like(widest, np.inf), where=variance > 1e-18)
    return np.asarray(np.clip(ratio - 1, *CONCENTRATIONS))


def generated_twin(
    originals: Sequence[Original], *, noise: float = MOST_NOISE, seed: int = 0
) -> list[Script]:
    """The same scripts, with every forecast drawn from its question's fitted distribution."""
    random = seeded(seed)
    scripts = [original.script for original in originals]
    people = max((int(script.forecasters.max(initial=-1)) for script in scripts), default=-1) + 1
    noise_of = personal_noise(people, noise, random)
    by_width: dict[int, list[int]] = {}
    for position, script in enumerate(scripts):
        by_width.setdefault(len(script.outcomes), []).append(position)
    for alike in by_width.values():
        means = np.array([originals[i].mean for i in alike])
        fitted = fitted_concentration(means, np.array([originals[i].variance for i in alike]))
        sizes = [len(scripts[i].forecasters) for i in alike]
        members = np.concatenate([scripts[i].forecasters for i in alike])
        drawn = noisy_draws(
            means.repeat(sizes, axis=0), fitted.repeat(sizes), noise_of[members], random
        )
        for i, forecasts in zip(alike, np.split(drawn, np.cumsum(sizes)[:-1]), strict=True):
            scripts[i] = replace(scripts[i], forecasts=forecasts)
    return scripts
