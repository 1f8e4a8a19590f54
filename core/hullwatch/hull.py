"""The exact distance from a point to the convex hull of a crowd's forecasts.

With columns aᵢ = (fᵢ − point, 1) and e = (0, …, 0, 1), the u ≥ 0 that minimises ‖Σ uᵢ aᵢ − e‖
is, once scaled to sum to 1, the mix of forecasts nearest to the point. `nearest` finds it by
Lawson and Hanson's active-set method, which here is Wolfe's minimum-norm-point method: it keeps
a *support* of at most M + 1 forecasts with a QR factorisation of their columns, and repeatedly
brings in the forecast that reaches furthest towards the point. Nothing assumes that the hull is
solid, so repeated points and flat hulls need no special case.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Floats, Integers, Rows, copy, dot, fill, subtract
from hullwatch._native.compiled import hot, inner, kernel
from hullwatch.checks import as_crowd, as_forecasts
from hullwatch.events import TOLERANCE

SQRT2 = math.sqrt(2)  # the simplex's diameter; distances are given as a share of it
PRECISION = 1e-13  # of the solver, far inside the TOLERANCE that decisions use


class Cloud(NamedTuple):
    """Forecasts where they already lie, with bounding boxes that let a search skip most."""

    numbers: Floats
    starts: Rows  # slot -> where its forecast begins in `numbers`, or -1 if it is empty
    # A complete binary tree, root first; a node is the lows, then the highs, of the slots below
    # it, and the leaves share the slots equally. An empty node has its lows above its highs.
    boxes: Floats


class Proof(NamedTuple):
    """What a solve leaves behind: bounds on the distance of nearby points, and a warm start."""

    anchor: Floats  # a point of the hull
    normal: Floats  # a unit vector, then a ceiling that no forecast's product with it exceeds
    support: Integers  # how many slots the anchor is mixed from (0: it is void), then those slots


def hull_distance(point: ArrayLike, forecasts: ArrayLike) -> float:
    """The Euclidean distance from a point to the hull of the forecasts, over √2: from 0 to 1.

    With two outcomes it is the gap in probability. A distance under 10⁻⁹ is 0.

    >>> round(hull_distance([1, 0], [[0.55, 0.45], [0.8, 0.2]]), 6)
    0.2
    >>> hull_distance([0.4, 0.3, 0.3], [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    0.0
    """
    target, (crowd, _) = as_forecasts(point, "point"), as_crowd(forecasts)
    width = crowd.shape[1]
    if target.shape != (width,):
        raise ValueError(f"point needs {width} numbers, not the shape {target.shape}")
    if crowd.size >= 2**31:
        raise ValueError("forecasts may hold at most 2³¹ numbers")
    starts = np.arange(0, crowd.size, width, dtype=np.int32)
    cloud = Cloud(crowd.ravel(), starts, np.repeat([0.0, 1.0], width))
    proof = Proof(np.empty(width), np.empty(width + 1), np.zeros(width + 2, np.int64))
    distance = nearest(cloud, target, proof, np.empty(workspace_size(width)), 0.0)
    return distance if distance >= TOLERANCE else 0.0


def workspace_size(width: int) -> int:
    return 2 * (width + 1) ** 2 + 4 * (width + 1)


@hot
def interval_distance(x: float, low: float, high: float) -> float:
    """With two outcomes the hull is an interval of the first one's probability."""
    return max(low - x, x - high, 0.0)


@hot
def upper_bound(proof: Proof, point: Floats) -> float:
    if proof.support[0] == 0:
        return math.inf
    squared = 0.0
    for j in range(len(point)):
        squared += (point[j] - proof.anchor[j]) ** 2
    return math.sqrt(squared) / SQRT2


@hot
def lower_bound(proof: Proof, point: Floats) -> float:
    return float(dot(point, proof.normal) - proof.normal[len(point)]) / SQRT2


@hot
def note_arrival(proof: Proof, forecast: Floats) -> None:
    width = len(forecast)
    proof.normal[width] = max(proof.normal[width], dot(forecast, proof.normal))


@hot
def note_departure(proof: Proof, slot: int) -> None:
    """The ceiling still holds; the anchor does not, if it was mixed from this slot."""
    for i in range(1, proof.support[0] + 1):
        if proof.support[i] == slot:
            proof.anchor[0] = math.inf


@inner
def forget(proof: Proof) -> None:
    proof.support[0] = 0
    fill(proof.normal, 0.0)


class _Basis(NamedTuple):
    """The support's columns as QR, both stored a column at a time, `size` floats apart."""

    size: int
    q: Floats
    r: Floats
    mix: Floats
    support: Integers


@kernel
def nearest(cloud: Cloud, point: Floats, proof: Proof, workspace: Floats, enough: float) -> float:
    """Return the distance, or as soon as that is known to be under `enough`, a bound under it."""
    width = len(point)
    size = width + 1
    vectors = workspace[2 * size * size :]
    squares = workspace[: size * size], workspace[size * size : 2 * size * size]
    basis = _Basis(size, squares[0], squares[1], vectors[:size], proof.support)
    trial, residual = vectors[size : 2 * size], vectors[2 * size : 3 * size]
    direction, spare = proof.normal[:width], vectors[3 * size : 4 * size]

    earlier, proof.support[0] = proof.support[0], 0
    for i in range(1, earlier + 1):
        if cloud.starts[proof.support[i]] >= 0:
            _bring_in(basis, cloud, point, proof.support[i], 1.0 / size)
    if proof.support[0] == 0:
        _bring_in(basis, cloud, point, _furthest(cloud, point, -math.inf), 1.0)

    distance, ceiling = math.inf, math.inf
    for _ in range(100 * size):  # the distance falls each time; the bound is against rounding
        _settle(basis, trial)
        fill(residual, 0.0)
        residual[width] = 1.0
        _orthogonalise(basis, residual, spare)
        length = math.sqrt(dot(residual[:width], residual))
        before, distance = distance, length / (1 - residual[width])
        for j in range(width):
            proof.anchor[j] = point[j] - residual[j] / (1 - residual[width])
        if distance < max(enough * SQRT2, PRECISION) or distance > before + PRECISION:
            break
        for j in range(width):
            direction[j] = residual[j] / length
        level = dot(direction, proof.anchor) + PRECISION
        slot = _furthest(cloud, direction, level)
        if slot < 0:
            ceiling = level
            break
        if not _bring_in(basis, cloud, point, slot, 0.0):
            break
    proof.normal[width] = ceiling
    return distance / SQRT2


@inner
def _furthest(cloud: Cloud, direction: Floats, level: float) -> int:
    """The slot whose forecast has the largest product with `direction` above `level`, or -1."""
    width = len(direction)
    leaves = (len(cloud.boxes) // (2 * width) + 1) // 2
    span = len(cloud.starts) // leaves
    # Forecasts sum to 1, so a constant may be taken out of the direction. Its median leaves the
    # least for a box's corner to exaggerate.
    shift = _median(direction) if leaves > 1 else 0.0
    found, node = -1, 1  # nodes are numbered from 1, so the children of n are 2n and 2n + 1
    while node:
        box = cloud.boxes[(node - 1) * 2 * width :]
        reach = shift
        for j in range(width):
            reach += (direction[j] - shift) * (box[width + j] if direction[j] > shift else box[j])
        if box[0] <= box[width] and reach > level:
            if node < leaves:
                node *= 2
                continue
            for slot in range((node - leaves) * span, (node - leaves + 1) * span):
                if cloud.starts[slot] >= 0:
                    product = dot(direction, cloud.numbers[cloud.starts[slot] :])
                    if product > level:
                        found, level = slot, product
        while node % 2:  # climb to the next subtree on the right
            node //= 2
        node += node > 0
    return found


@inner
def _median(values: Floats) -> float:
    """The largest value that at most half of the values lie below."""
    median = -math.inf
    for i in range(len(values)):
        below = 0
        for j in range(len(values)):
            below += values[j] < values[i]
        if 2 * below <= len(values):
            median = max(median, values[i])
    return median


@inner
def _orthogonalise(basis: _Basis, vector: Floats, removed: Floats) -> None:
    """Remove what the support spans from a vector. A second pass removes the first's rounding."""
    fill(removed, 0.0)
    for _ in range(2):
        for i in range(basis.support[0]):
            column = basis.q[i * basis.size :]
            along = dot(vector, column)
            removed[i] += along
            subtract(along, column, vector)


@inner
def _bring_in(basis: _Basis, cloud: Cloud, point: Floats, slot: int, share: float) -> bool:
    """Add a forecast to the support, unless the support already spans it."""
    size, count = basis.size, basis.support[0]
    if count == size:
        return False
    column = basis.q[count * size : (count + 1) * size]
    forecast = cloud.numbers[cloud.starts[slot] :]
    for j in range(size - 1):
        column[j] = forecast[j] - point[j]
    column[size - 1] = 1.0
    _orthogonalise(basis, column, basis.r[count * size : (count + 1) * size])
    length = math.sqrt(dot(column, column))
    if length < PRECISION / 2:
        return False
    for j in range(size):
        column[j] /= length
    basis.r[count * size + count] = length
    basis.mix[count] = share
    basis.support[count + 1] = slot
    basis.support[0] = count + 1
    return True


@inner
def _settle(basis: _Basis, trial: Floats) -> None:
    """Move the mix to the support's best, dropping each forecast whose share reaches 0."""
    size, mix = basis.size, basis.mix
    while True:
        count = basis.support[0]
        for i in range(count):
            trial[i] = basis.q[i * size + size - 1]  # Qᵀe
        for i in range(count - 1, -1, -1):
            trial[i] /= basis.r[i * size + i]
            subtract(trial[i], basis.r[i * size :], trial[:i])
        step, first = math.inf, -1
        for i in range(count):
            if trial[i] < 0 and mix[i] / (mix[i] - trial[i]) < step:
                step, first = mix[i] / (mix[i] - trial[i]), i
        if first < 0:
            copy(trial[:count], mix)
            return
        for i in range(count):
            mix[i] = max(mix[i] + step * (trial[i] - mix[i]), 0.0)
        _drop(basis, first)


@inner
def _drop(basis: _Basis, position: int) -> None:
    """Take a forecast out of the support, and restore R's shape by Givens rotations."""
    size, q, r = basis.size, basis.q, basis.r
    count = basis.support[0] - 1
    basis.support[0] = count
    for i in range(position, count):
        basis.support[i + 1], basis.mix[i] = basis.support[i + 2], basis.mix[i + 1]
        copy(r[(i + 1) * size : (i + 1) * size + i + 2], r[i * size :])
    for i in range(position, count):
        length = math.hypot(r[i * size + i], r[i * size + i + 1])
        cos, sin = r[i * size + i] / length, r[i * size + i + 1] / length
        for k in range(i * size + i, count * size, size):
            r[k], r[k + 1] = cos * r[k] + sin * r[k + 1], cos * r[k + 1] - sin * r[k]
        for k in range(i * size, (i + 1) * size):
            q[k], q[k + size] = cos * q[k] + sin * q[k + size], cos * q[k + size] - sin * q[k]
