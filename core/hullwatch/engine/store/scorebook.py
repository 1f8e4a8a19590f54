"""The stored part of the scorebook. All else in it is worked out again from the pages.

Record 0 is the Header. Then the blocks of the retired tables and of the retired keys take turns.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from hullwatch.engine.state.scorebook import Scorebook
from hullwatch.engine.store.format import encode
from hullwatch.learning.pairs import Pairs

_TURNS, _KEYS = 3, 2


class Header(msgspec.Struct, array_like=True, frozen=True):
    published_under: str | None = None
    # Of each table. A restored engine posts as many again, so that none is left to go stale.
    posted_blocks: tuple[int, ...] = (0, 0)


_read_header = msgspec.msgpack.Decoder(Header).decode
_read_pairs = msgspec.msgpack.Decoder(tuple[list[str], list[str], bytes]).decode
_read_keys = msgspec.msgpack.Decoder(dict[str, list[str]]).decode


class StoredScorebook:
    def __init__(self, book: Scorebook) -> None:
        self._book, self._header = book, Header()

    def take_changed(self) -> set[int]:
        """The numbers of the records that have changed since the last call."""
        book = self._book
        turns = [*(table.take_changed() for table in book.retired), book.retired_keys.unsaved]
        changed = {1 + _TURNS * n + turn for turn, blocks in enumerate(turns) for n in blocks}
        book.retired_keys.unsaved = set()
        header = Header(book.published_under, tuple(table.blocks for table in book.own))
        if header != self._header:
            self._header = header
            changed.add(0)
        return changed

    def content(self, number: int) -> bytes:
        if not number:
            return encode(self._header)
        n, turn = divmod(number - 1, _TURNS)
        if turn == _KEYS:
            return encode(self._book.retired_keys.blocks[n])
        labels, ids, sums = self._book.retired[turn].block(n)
        return encode((labels, ids, sums.astype("<i8").tobytes()))

    def load(self, contents: Mapping[int, memoryview]) -> None:
        book = self._book
        for number, content in sorted(contents.items()):
            if not number:
                self._header = _read_header(content)
            elif (turn := (number - 1) % _TURNS) == _KEYS:
                book.retired_keys.blocks.append(_read_keys(content))
            else:
                table, (labels, ids, words) = book.retired[turn], _read_pairs(content)
                pairs = Pairs(labels, ids, np.frombuffer(words, "<i8").reshape(-1, table.width))
                table.append_block(pairs)
                book.own[turn].add(pairs, 1)
        book.published_under = self._header.published_under
        for own, retired, blocks in zip(
            book.own, book.retired, self._header.posted_blocks, strict=True
        ):
            own.hold(blocks)
            retired.take_changed()
