"""Interpreted, generated and mixed crowds (Parunak et al. 2013, §3).

The paper's models are of yes-or-no questions. With three outcomes, a "bit" points to one of the
three, and the outcome with the most bits happens.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Floats, Integers
from hullwatch.checks import as_numbers, unwrapped

MOST_BITS = {2: 10_001, 3: 201}  # by the number of outcomes
MOST_FORECASTS = 20_000_000
MOST_NOISE = 0.5

QUESTIONS, FORECASTERS = 100, 25
# Three bits of 35: two members have none in common three times in four.
BITS, VISIBLE, SEES = 41, 35, 3
CONCENTRATION = 12.0
CONCENTRATIONS = 0.001, 1e9  # from all at the corners to all alike


@dataclass(frozen=True, eq=False)
class Crowd:
    """Every forecaster's answer to every question. Of two outcomes, 0 is yes and 1 is no."""

    forecasts: Floats  # (questions, forecasters, outcomes)
    best: Floats  # (questions, outcomes): the model's exact best forecast
    happened: Integers  # (questions,): the outcome, drawn from `best`


def interpreted_forecast(ones: ArrayLike, seen: ArrayLike, bits: int) -> Any:
    """The chance that most of `bits` fair bits are 1, when `ones` of the `seen` bits are.

    This is an interpreted member's forecast. Given all the bits that anyone can see, it is the
    best forecast (Eq. 6). `ones` and `seen` may be arrays.

    >>> interpreted_forecast(ones=[1, 1, 0], seen=1, bits=5)
    array([0.6875, 0.6875, 0.3125])
    >>> interpreted_forecast(ones=2, seen=3, bits=5)
    0.75
    """
    from scipy.special import bdtrc  # SciPy is slow to import, and the engine does without it

    _check_bits(bits, 2)
    ones, seen = np.asarray(ones), np.asarray(seen)
    if ones.dtype.kind not in "iu" or seen.dtype.kind not in "iu":
        raise ValueError("ones and seen must be whole numbers")
    if not np.all((ones >= 0) & (ones <= seen) & (seen <= bits)):
        raise ValueError("ones must be from 0 to seen, and seen at most bits")
    unseen = bits - seen.astype(np.int64)
    tolerated = np.clip(bits // 2 - ones.astype(np.int64), -1, unseen)  # more than this is a yes
    chances = np.asarray(bdtrc(tolerated, unseen, 0.5))
    return unwrapped(chances, chances.shape)


def generated_best(signals: ArrayLike, forecast: Callable[[float], float]) -> float:
    """A generated crowd's best forecast: what one member would say of the mean signal (§3.2).

    `forecast` turns a signal into a probability. Where it is monotonic, the result lies
    within the hull of the members' own forecasts.

    >>> round(generated_best([2, 0], lambda signal: 1 / (4 - signal)), 4)
    0.3333
    """
    signals = as_numbers(signals, "signals")
    if signals.ndim != 1 or not signals.size or not np.isfinite(signals).all():
        raise ValueError("signals must be a list of one or more finite numbers")
    best = float(forecast(float(signals.mean())))
    _check_within("what forecast returns", best, 0, 1)
    return best


def interpreted_crowd(
    questions: int = QUESTIONS,
    forecasters: int = FORECASTERS,
    *,
    outcomes: int = 2,
    bits: int = BITS,
    visible: int = VISIBLE,
    sees: int = SEES,
    seed: int = 0,
) -> Crowd:
    """A crowd whose members see different evidence, and reason perfectly from it (§3.1).

    The answer is yes when most of a question's `bits` are 1. Of those, `visible` can be seen,
    and each member `sees` a few, picked afresh for each question.

    >>> interpreted_crowd(questions=10, forecasters=7).forecasts.shape
    (10, 7, 2)
    """
    return mixed_crowd(
        questions,
        forecasters,
        outcomes=outcomes,
        interpreted=1,
        bits=bits,
        visible=visible,
        sees=sees,
        seed=seed,
    )


def generated_crowd(
    questions: int = QUESTIONS,
    forecasters: int = FORECASTERS,
    *,
    outcomes: int = 2,
    concentration: float = CONCENTRATION,
    noise: float = MOST_NOISE,
    seed: int = 0,
) -> Crowd:
    """A crowd whose members hold noisy copies of one signal (§3.2, §4.3).

    Each question has a Beta distribution, with α + β = `concentration`, whose mean is the true
    chance of yes and so the best forecast. That chance is uniform over questions. A member draws
    from the Beta and adds an error within ±ε. Their ε is their own, between 0 and `noise`.

    >>> generated_crowd(questions=10).best.shape
    (10, 2)
    """
    check_size(questions, forecasters, outcomes)
    random = seeded(seed)
    if outcomes == 2:
        best = _yes_and_no(random.random(questions))
    else:
        best = random.dirichlet(np.ones(outcomes), questions)
    return _resolved(_copies(best, forecasters, concentration, noise, random), best, random)


def mixed_crowd(
    questions: int = QUESTIONS,
    forecasters: int = FORECASTERS,
    *,
    outcomes: int = 2,
    interpreted: float = 0.5,
    bits: int = BITS,
    visible: int = VISIBLE,
    sees: int = SEES,
    concentration: float = CONCENTRATION,
    noise: float = MOST_NOISE,
    seed: int = 0,
) -> Crowd:
    """The interpreted crowd's questions, answered by members of both kinds (§4.1).

    The first members, a share `interpreted` of all, see bits. The rest hold noisy copies of the
    best forecast, as in `generated_crowd`.

    >>> mixed_crowd(questions=10, interpreted=0.8).happened.shape
    (10,)
    """
    check_size(questions, forecasters, outcomes)
    _check_bits(bits, outcomes)
    check_count("visible", visible, 1, bits)
    check_count("sees", sees, 1, visible)
    _check_within("interpreted", interpreted, 0, 1)
    random = seeded(seed)
    readers = round(interpreted * forecasters)
    # Only the count of bits for each outcome matters, so no bit is ever drawn.
    counts = random.multinomial(visible, [1 / outcomes] * outcomes, questions)
    best = _chances(counts, visible, bits)
    readings = _chances(_counts_seen(counts, readers, sees, random), sees, bits)
    copies = _copies(best, forecasters - readers, concentration, noise, random)
    return _resolved(np.hstack([readings, copies]), best, random)


def noisy_draws(
    mean: Floats, concentration: ArrayLike, noise: Floats, random: np.random.Generator
) -> Floats:
    """For each row of `mean`, a generated member's forecast: a draw, an error, and a clip.

    The draw is from a Dirichlet distribution. The error moves up to `noise` of probability from
    one outcome to another, as far as there is any to move. With two outcomes these are the
    paper's Beta and its clipped error. `concentration` and `noise` are one number a row.
    """
    shape = mean * np.asarray(concentration)[..., None]
    # Gamma(a) is Gamma(a + 1)·U^(1/a). In logarithms a small a cannot underflow to 0/0.
    with np.errstate(divide="ignore", over="ignore"):
        logs = np.log(random.gamma(shape + 1)) - random.exponential(size=shape.shape) / shape
    draws: Floats = np.exp(logs - logs.max(axis=-1, keepdims=True))
    draws /= draws.sum(axis=-1, keepdims=True)
    rows, width = draws.shape[:-1], draws.shape[-1]
    giver = random.integers(width, size=(*rows, 1))
    taker = (giver + random.integers(1, width, size=(*rows, 1))) % width
    error = random.random((*rows, 1)) * noise[..., None]
    moved = np.minimum(error, np.take_along_axis(draws, giver, axis=-1))
    outcomes = np.arange(width)
    return np.asarray(
        np.minimum(draws + moved * (outcomes == taker) - moved * (outcomes == giver), 1)
    )


def personal_noise(forecasters: int, noise: float, random: np.random.Generator) -> Floats:
    """Each generated member's own ε."""
    _check_within("noise", noise, 0, MOST_NOISE)
    return random.uniform(0, noise, forecasters)


def seeded(seed: int, stream: int = 0) -> np.random.Generator:
    """Random numbers. The streams of one seed are independent."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed must be a whole number from 0 up, not {seed!r}")
    return np.random.default_rng([seed, stream])


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def _counts_seen(
    counts: Integers, readers: int, sees: int, random: np.random.Generator
) -> Integers:
    """For each question and reader, how many of the bits that they pick are for each outcome."""
    questions, outcomes = counts.shape
    seen = np.zeros((questions, readers, outcomes), np.int64)
    seen[..., -1] = sees
    for j in range(outcomes - 1):
        later = counts[:, j + 1 :].sum(axis=1, keepdims=True)
        seen[..., j] = random.hypergeometric(counts[:, j, None], later, seen[..., -1])
        seen[..., -1] -= seen[..., j]
    return seen


def _chances(counts: Integers, seen: int, bits: int) -> Floats:
    """Each outcome's exact chance, given each outcome's count among the `seen` bits."""
    if counts.shape[-1] == 2:
        return _yes_and_no(interpreted_forecast(np.arange(seen + 1), seen, bits)[counts[..., 0]])
    distinct, places = np.unique(counts.reshape(-1, 3), axis=0, return_inverse=True)
    chances = [_plurality_chance(np.roll(distinct, -j, axis=1), bits - seen) for j in range(3)]
    return np.column_stack(chances)[places].reshape(counts.shape)


def _plurality_chance(counts: Integers, unseen: int) -> Floats:
    """The chance that the first of three outcomes ends with the most bits. Lots settle a tie."""
    from scipy.stats import binom

    first, second, third = counts.T[..., None]
    gained = np.arange(unseen + 1)  # by the first
    rest = binom(unseen - gained, 0.5)  # what the second gains of the others
    # Gaining `most` ties the second with the first, and gaining `least` ties the third with it.
    most = first + gained - second
    least = unseen - gained - (first + gained - third)
    wins = rest.cdf(most) - rest.cdf(least - 1) - (rest.pmf(most) + rest.pmf(least)) / 2
    wins = np.select([least < most, least == most], [wins, rest.pmf(most) / 3])
    return np.asarray(wins @ binom.pmf(gained, unseen, 1 / 3)).clip(0, 1)


def _copies(
    best: Floats, members: int, concentration: float, noise: float, random: np.random.Generator
) -> Floats:
    _check_within("concentration", concentration, *CONCENTRATIONS)
    mean = np.broadcast_to(best[:, None], (len(best), members, best.shape[1]))
    return noisy_draws(mean, concentration, personal_noise(members, noise, random), random)


def _resolved(forecasts: Floats, best: Floats, random: np.random.Generator) -> Crowd:
    passed = random.random((len(best), 1)) >= best.cumsum(axis=1)[:, :-1]
    return Crowd(forecasts, best, passed.sum(axis=1))


def _yes_and_no(yes: Floats) -> Floats:
    return np.stack([yes, 1 - yes], axis=-1)


def _check_within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")


def _check_bits(bits: int, outcomes: int) -> None:
    check_count("bits", bits, 1, MOST_BITS[outcomes])
    if outcomes == 2 and bits % 2 == 0:
        raise ValueError(f"bits must be odd, so that there is always a majority, not {bits}")


def check_size(questions: int, forecasters: int, outcomes: int = 2) -> None:
    check_count("outcomes", outcomes, min(MOST_BITS), max(MOST_BITS))
    check_count("questions", questions, 1, MOST_FORECASTS)
    check_count("forecasters", forecasters, 1, MOST_FORECASTS)
    if int(questions) * int(forecasters) > MOST_FORECASTS:
        raise ValueError(f"questions times forecasters must be at most {MOST_FORECASTS:,}")
