"""What the library hands back: lists of records that can become DataFrames, and receipts."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar, get_args, overload

from hullwatch.engine import Verdicts
from hullwatch.events import Reason
from hullwatch.ingest import parsing
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.logs import Chunk
from hullwatch.ingest.objects import packed
from hullwatch.records import Aggregate, Receipt, Result

R = TypeVar("R")
_RESULTS: tuple[Result, ...] = get_args(Result)


class DeadLetter(NamedTuple):
    line_number: int  # from 1: of a log's line, a DataFrame's row, or a dict among the others
    line: bytes
    reason: Reason
    detail: str


def dead_letters(chunk: Chunk, verdicts: Verdicts) -> list[DeadLetter]:
    numbers, lines = chunk.line_numbers, chunk.batch.values
    return [DeadLetter(int(numbers[i]), lines[i], why, how) for i, why, how in verdicts.refusals]


class _Tabular:
    def to_pandas(self) -> Any:
        """As a tidy pandas DataFrame."""
        return self._frame("pandas")

    def to_polars(self) -> Any:
        """As a tidy polars DataFrame."""
        return self._frame("polars")

    def _frame(self, library: str) -> Any:
        raise NotImplementedError


class Records(_Tabular, list[R], Generic[R]):
    """A list of records of one kind. `question` is the one that they are of, if they do not say."""

    def __init__(
        self, kind: type[R], records: Iterable[R] = (), question: Aggregate | None = None
    ) -> None:
        super().__init__(records)
        self._kind, self._question = kind, question

    def _frame(self, library: str) -> Any:
        from hullwatch.api import tidy  # so that the commands start without narwhals

        return tidy.frame(self, self._kind, self._question, library)


class _Part:
    """A batch's receipts, as columns that do not keep the batch alive."""

    def __init__(self, batch: Batch, verdicts: Verdicts) -> None:
        self._ids = packed(batch.event_ids), packed(batch.question_ids)
        self._results, self._versions = verdicts.results.astype("i1"), verdicts.versions.copy()
        self._refusals = {i: (reason, detail) for i, reason, detail in verdicts.refusals}
        # An event that was refused on sight has no ids in the columns.
        self._own_ids = {i: parsing.identify(batch.values[i]) for i in batch.unusable()}

    def receipts(self, start: int, stop: int) -> list[Receipt]:
        event_ids, question_ids = (ids.select(slice(start, stop)).texts() for ids in self._ids)
        ends = self._results[start:stop].tolist(), self._versions[start:stop].tolist()
        receipts = [
            Receipt(event_id, question_id or None, _RESULTS[result], version or None)
            for event_id, question_id, result, version in zip(
                event_ids, question_ids, *ends, strict=True
            )
        ]
        for i, receipt in enumerate(receipts, start) if self._refusals else ():
            receipt.reason, receipt.detail = self._refusals.get(i, (None, None))
            if ids := self._own_ids.get(i):
                receipt.event_id, receipt.question_id = ids[0], ids[1] or None
        return receipts


def lone_receipt(batch: Batch, verdicts: Verdicts) -> Receipt:
    """Of a batch of one event, which was not refused."""
    ids = batch.event_ids[0].decode(), batch.question_ids[0].decode() or None
    return Receipt(*ids, _RESULTS[verdicts.results.item(0)], verdicts.versions.item(0) or None)


class Receipts(_Tabular, Sequence[Receipt]):
    """One for each event, in order. They are made only when asked for."""

    def __init__(self) -> None:
        self.counts = Counter[Result]()
        self.dead_letters = Records(DeadLetter)
        self._parts: list[_Part] = []
        self._starts = [0]

    def _add(self, chunk: Chunk, verdicts: Verdicts) -> None:
        self._parts.append(_Part(chunk.batch, verdicts))
        self._starts.append(len(self) + len(chunk.batch))
        self.dead_letters += dead_letters(chunk, verdicts)
        for (_, result), count in verdicts.counts.items():
            self.counts[result] += count

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Receipt: ...
    @overload
    def __getitem__(self, index: slice) -> list[Receipt]: ...
    def __getitem__(self, index: int | slice) -> Receipt | list[Receipt]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        position = range(len(self))[index]
        part = bisect.bisect_right(self._starts, position) - 1
        position -= self._starts[part]
        return self._parts[part].receipts(position, position + 1)[0]

    def __iter__(self) -> Iterator[Receipt]:
        return chain.from_iterable(part.receipts(0, len(self)) for part in self._parts)

    def __repr__(self) -> str:
        return f"<Receipts: {', '.join(f'{self.counts[r]:,} {r}' for r in _RESULTS)}>"

    def _frame(self, library: str) -> Any:
        return Records(Receipt, self)._frame(library)
