"""Sorts for compiled code, which cannot call NumPy's."""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import inner, whole


@inner
def heapsort(array: Floats, step: int, width: int) -> None:
    """Sort every `step`th number in place. Each takes the `width` − 1 that follow it along."""
    size = (len(array) + step - 1) // step
    rising = True
    for i in range(1, size):
        rising &= array[(i - 1) * step] <= array[i * step]
    if rising:
        return
    unheaped = size // 2
    while size > 1:
        if unheaped > 0:
            unheaped -= 1
        else:
            size -= 1
            _swap(array, whole(0), size * step, width)
        parent, child = unheaped, 2 * unheaped + 1
        while child < size:
            if child + 1 < size:
                child += whole(array[child * step] < array[(child + 1) * step])
            if array[parent * step] >= array[child * step]:
                break
            _swap(array, parent * step, child * step, width)
            parent, child = child, 2 * child + 1


@inner
def _swap(array: Floats, a: int, b: int, width: int) -> None:
    for j in range(width):
        array[a + j], array[b + j] = array[b + j], array[a + j]


@inner
def median(values: Floats) -> float:
    """It leaves them sorted."""
    heapsort(values, whole(1), whole(1))
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
