"""Turn an engine's state into the records that `format` lists."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hullwatch.engine.apply import scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state.catalog import Forecasters, Questions
from hullwatch.engine.state.factors import Factors
from hullwatch.engine.state.layout import RETIRED
from hullwatch.engine.state.stored_layout import PAGE_WORDS
from hullwatch.engine.state.tombstones import Tombstones
from hullwatch.engine.store import compaction, format
from hullwatch.engine.store.checksums import Checksums, Content, Summary
from hullwatch.engine.store.format import FORMAT, MANIFEST, Manifest, encode, key
from hullwatch.engine.store.scorebook import StoredScorebook

LARGEST_BLOCK = 128 << 10  # bytes, of descriptions


class StateWriter:
    """Knows what has been stored so far, and gives what is to be stored next."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._fingerprints = context.rules.fingerprint, context.rules.numbers_fingerprint
        self.checksums = Checksums()
        self.scorebook = StoredScorebook(context.scorebook)
        self.stored_format = FORMAT
        self.sums: set[tuple[bytes, int]] = set()  # the kinds and numbers of their records
        self._unsaved_sums: set[tuple[bytes, int]] = set()
        self.leftovers: set[bytes] = set()  # keys that hold something, but not of this state

    def take_changes(self) -> dict[bytes, bytes]:
        records = self._take(math.inf)
        emptied = dict.fromkeys(self.leftovers - records.keys(), b"")
        self.leftovers, self.stored_format = set(), FORMAT
        return records | emptied | self._manifest(self.checksums.summary)

    def take_conversion(self, most_bytes: int) -> dict[bytes, bytes]:
        if self.stored_format == FORMAT:
            return {}
        records = self._take(most_bytes)
        self.leftovers -= records.keys()
        return records

    def dump(self) -> dict[bytes, bytes]:
        self._prepare()
        contents = self._contents(self._everything())
        records, summary = self.checksums.sign_dump(pair for c in contents for pair in c.items())
        return records | self._manifest(summary)

    def unsave_everything(self) -> None:
        context, everything = self._context, self._everything()
        context.memory.pages["dirty"][everything.pages] = True
        context.questions.unsaved |= everything.questions
        context.forecasters.unsaved |= everything.forecaster_blocks
        context.erasures.unsaved |= everything.hashed_blocks[format.ERASURES]

    def _take(self, most_bytes: float) -> dict[bytes, bytes]:
        context, records, size = self._context, {}, 0
        self._prepare()
        dirty = context.memory.pages["dirty"]
        due = _Due(
            dirty[: context.memory.control.pages].nonzero()[0][::-1].tolist(),
            context.questions.unsaved,
            context.forecasters.unsaved,
            {kind: hashed.unsaved for kind, hashed in self._hashed().items()},
            self._unsaved_sums,
        )
        dirty[due.pages] = False
        for contents in self._contents(due):
            for name, content in contents.items():
                records[name] = self.checksums.sign_change(name, content)
                size += len(records[name])
            if size >= most_bytes:
                break
        if due.pages:
            dirty[due.pages] = True
        return records

    def _prepare(self) -> None:
        compaction.complete(self._context)
        compaction.tidy(self._context)
        if self._context.questions.unsaved:
            _part_long_blocks(self._context.questions)
        memory = self._context.memory
        if memory.control.unsaved:
            changed = np.flatnonzero(memory.forecasters["unsaved"])
            memory.forecasters["unsaved"][changed] = memory.control.unsaved = False
            blocks = np.unique(changed // Forecasters.BLOCK).tolist()
            self._unsaved_sums |= {(format.TOTALS, 0), *((format.CREDITS, n) for n in blocks)}
        scorekeeping.settle(self._context)
        self._unsaved_sums |= {(format.SCORES, n) for n in self.scorebook.take_changed()}
        self.sums |= self._unsaved_sums

    def _hashed(self) -> dict[bytes, Tombstones | Factors]:
        """What is kept in blocks by a hash of ids, by its kind of record."""
        context = self._context
        return {
            format.ERASURES: context.erasures,
            format.RETIREMENTS: context.retirements,
            format.FACTORS: context.factors,
        }

    def _everything(self) -> "_Due":
        context = self._context
        return _Due(
            list(range(context.memory.control.pages)),
            set(range(len(context.questions.descriptions))),
            set(range(context.forecasters.blocks)),
            {kind: set(hashed.blocks) for kind, hashed in self._hashed().items()},
            set(self.sums),
        )

    def _contents(self, due: "_Due") -> Iterator[dict[bytes, Content]]:
        """Each thing leaves `due` as its records are given, so the caller may stop after any."""
        context, questions = self._context, self._context.questions
        heap, used = context.memory.heap.data, context.memory.pages["used"]
        while due.pages:
            n = due.pages.pop()
            yield {key(format.PAGE, n): heap[n * PAGE_WORDS :][: used.item(n)]}
        blocks: dict[int, list[int]] = defaultdict(list)
        for n in due.questions:
            blocks[n // Questions.BLOCK].append(n)
        for block, numbers in blocks.items():
            due.questions.difference_update(numbers)
            apart = block in questions.apart
            own: dict[bytes, Content] = {
                key(format.DESCRIPTION, n): encode(questions.descriptions[n])
                for n in numbers
                if apart
            }
            yield own | {
                key(format.DESCRIPTIONS, block): encode([] if apart else questions.in_block(block))
            }
        while due.forecaster_blocks:
            n = due.forecaster_blocks.pop()
            ids = context.forecasters.ids[n * Forecasters.BLOCK : (n + 1) * Forecasters.BLOCK]
            yield {key(format.FORECASTERS, n): encode(ids)}
        for kind, hashed in self._hashed().items():
            while due.hashed_blocks[kind]:
                n = due.hashed_blocks[kind].pop()
                yield {key(kind, n): encode(hashed.blocks[n])}
        credits = context.memory.credits[: len(context.forecasters.ids), RETIRED]
        while due.sums:
            kind, n = due.sums.pop()
            if kind == format.SCORES:
                yield {key(kind, n): self.scorebook.content(n)}
                continue
            some = credits[n * Forecasters.BLOCK :][: Forecasters.BLOCK]
            words = context.memory.totals[RETIRED] if kind == format.TOTALS else some
            yield {key(kind, n): words.tobytes()}

    def _manifest(self, summary: Summary) -> dict[bytes, bytes]:
        return {MANIFEST: encode(Manifest.of(*self._fingerprints, summary))}


class _Due(NamedTuple):
    pages: list[int]
    questions: set[int]
    forecaster_blocks: set[int]
    hashed_blocks: dict[bytes, set[int]]  # by kind
    sums: set[tuple[bytes, int]]


def _part_long_blocks(questions: Questions) -> None:
    """For good, so that no question's own record is ever left behind to go stale."""
    for block in {number // Questions.BLOCK for number in questions.unsaved} - questions.apart:
        members = questions.in_block(block)
        if len(encode(members)) > LARGEST_BLOCK:
            questions.apart.add(block)
            questions.unsaved.update(block * Questions.BLOCK + i for i in range(len(members)))
