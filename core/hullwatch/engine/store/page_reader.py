"""Find the rows in a stored page."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.compiled import kernel
from hullwatch._native.structs import Structs
from hullwatch.engine.state.layout import NONE
from hullwatch.engine.state.stored_layout import HEADER, PAGE_WORDS, Row

_SIZE_AT = Row.DTYPE.fields["size"][1] // 2 if Row.DTYPE.fields else 0  # in 16-bit numbers


class StoredPage(NamedTuple):
    words: Integers
    starts: Integers  # of its rows, in words
    headers: Structs[Row]  # a copy of theirs

    def rows(self, wanted: Flags) -> Integers:
        """The words of some of its rows, end to end."""
        return self.words[wanted.repeat(self.headers["size"])]


def read(content: bytes | memoryview) -> StoredPage:
    """ValueError unless it is made of whole rows."""
    words, starts = np.frombuffer(content, np.int64), np.empty(PAGE_WORDS // HEADER, np.int64)
    if len(words) > PAGE_WORDS or (count := _find_rows(words.view(np.uint16), starts)) < 0:
        raise ValueError("a page is not well formed")
    headers: Any = words[starts[:count, None] + np.arange(HEADER)].ravel().view(Row.DTYPE)
    return StoredPage(words, starts[:count], headers)


@kernel
def _find_rows(halves: NDArray[np.uint16], starts: Integers) -> int:
    row = count = 0
    while 4 * (row + HEADER) <= len(halves) and halves[4 * row + _SIZE_AT] >= HEADER:
        starts[count], count = row, count + 1
        row += int(halves[4 * row + _SIZE_AT])
    return count if 4 * row == len(halves) else NONE
