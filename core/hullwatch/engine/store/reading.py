"""Fill an empty engine from stored records, of this format or an earlier one."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from hullwatch._native.allocator import release_freed_memory
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state.catalog import Description, Forecasters, Questions, index
from hullwatch.engine.state.factors import Factors
from hullwatch.engine.state.layout import KNOWN, OWN
from hullwatch.engine.state.stored_layout import PAGE_WORDS
from hullwatch.engine.state.tombstones import Erasures, Tombstones
from hullwatch.engine.store import format, format1, rebuilding
from hullwatch.engine.store.checksums import Checksums
from hullwatch.engine.store.format import FORMAT, MANIFEST, DamagedStateError, Manifest, StoredKey
from hullwatch.engine.store.writing import StateWriter
from hullwatch.learning.sums import CREDIT

PAGES_BETWEEN_RELEASES = 2048


class _Unchanged:
    def page(self, content: memoryview) -> memoryview:
        return content

    def added_pages(self) -> Iterator[memoryview]:
        return iter(())


_UPGRADES: dict[int, type[_Unchanged | format1.Upgrade]] = {1: format1.Upgrade, FORMAT: _Unchanged}


def restore(context: Context, writer: StateWriter, records: dict[bytes, bytes]) -> Manifest:
    """Empties `records` as it goes, so that the state is never in memory twice."""
    try:
        manifest = Manifest.parse(records.pop(MANIFEST))
        upgrade, checksums = _UPGRADES[manifest.format](), Checksums()
        keys, writer.leftovers = _sort_keys(records, manifest.format)

        def content(kind: bytes, number: int) -> memoryview:
            key = keys[kind].pop(number)
            return checksums.open(key, records.pop(key))

        if manifest.format != FORMAT:
            writer.leftovers.update(key for some in keys.values() for key in some.values())
        writer.sums = {(kind, n) for kind in (format.CREDITS, format.TOTALS) for n in keys[kind]}
        writer.sums |= {(format.SCORES, n) for n in keys[format.SCORES]}
        writer.scorebook.load({n: content(format.SCORES, n) for n in list(keys[format.SCORES])})
        _load_catalog(context, keys, content)
        context.memory.reserve(pages=len(keys[format.PAGE]))
        for n in range(len(keys[format.PAGE])):
            _load_page(context, upgrade.page(content(format.PAGE, n)))
        for page in upgrade.added_pages():
            _load_page(context, page)
        expected = Manifest.of(manifest.rules, manifest.numbers, checksums.summary, manifest.format)
        if manifest != expected or any(keys.values()):
            raise DamagedStateError("the stored records do not add up to their manifest")
        records.clear()
        context.memory.reserve()
        rebuilding.rebuild(context)
    except (KeyError, ValueError, msgspec.DecodeError) as error:
        raise DamagedStateError(f"a stored record is missing or unreadable: {error}") from None
    questions = context.question_table
    if manifest.format == 1:  # which did not store these
        context.erasures.note_unmarked()
        had_alert = questions["alerts"]["had_first"].any(axis=1)
        reached = had_alert | (questions["crowd"] >= context.rules.alert_crowd)
        context.memory.set_stored_flag("reached", np.flatnonzero(reached))
    context.count_reached(np.arange(len(questions)), [KNOWN, OWN], 1)
    writer.stored_format = manifest.format
    if manifest.format == FORMAT:
        writer.checksums = checksums
    else:
        writer.unsave_everything()
    return manifest


Keys = dict[bytes, dict[int, bytes]]  # by kind and number


def _sort_keys(records: dict[bytes, bytes], version: int) -> tuple[Keys, set[bytes]]:
    """This format's keys, and those that a conversion to or from another has left."""
    keys: Keys = defaultdict(dict)
    leftovers = set()
    for key, value in records.items():
        if not (parsed := StoredKey.parse(key)):
            raise ValueError(f"{key!r} is no key of ours")
        if value and parsed.format == version:
            keys[parsed.kind][parsed.number] = key
        elif value:
            leftovers.add(key)
    return keys, leftovers


def _load_catalog(
    context: Context, keys: Keys, content: Callable[[bytes, int], memoryview]
) -> None:
    descriptions, apart = list[Description](), set[int]()
    for block in range(len(keys[format.DESCRIPTIONS])):
        if not (some := format.read_descriptions(content(format.DESCRIPTIONS, block))):
            members = range(len(descriptions), len(descriptions) + Questions.BLOCK)
            stored = [n for n in members if n in keys[format.DESCRIPTION]]
            some = [format.read_description(content(format.DESCRIPTION, n)) for n in stored]
            apart.add(block)
        for description in some:  # share the tuples of outcomes again
            shared = index(description.outcomes).outcomes
            msgspec.structs.force_setattr(description, "outcomes", shared)
        descriptions += some
    context.questions = Questions(descriptions, apart)
    blocks = (content(format.FORECASTERS, n) for n in range(len(keys[format.FORECASTERS])))
    context.forecasters = Forecasters(name for b in blocks for name in format.read_forecasters(b))
    erased, retired = (
        {n: format.read_tombstones(content(kind, n)) for n in list(keys[kind])}
        for kind in (format.ERASURES, format.RETIREMENTS)
    )
    context.erasures, context.retirements = Erasures(erased), Tombstones(retired)
    context.factors = Factors(
        {n: format.read_factors(content(format.FACTORS, n)) for n in list(keys[format.FACTORS])}
    )
    context.fit()
    memory = context.memory
    for n in list(keys[format.TOTALS]):
        memory.totals[:] = np.frombuffer(content(format.TOTALS, n), "<i8")
    for n in list(keys[format.CREDITS]):
        credits = np.frombuffer(content(format.CREDITS, n), "<i8").reshape(-1, 1, CREDIT)
        memory.credits[n * Forecasters.BLOCK :][: len(credits)] = credits


def _load_page(context: Context, content: memoryview) -> None:
    memory, words = context.memory, np.frombuffer(content, np.int64)
    n = memory.control.pages
    if n >= len(memory.pages):
        memory.reserve()
    memory.heap[n * PAGE_WORDS :][:PAGE_WORDS][: len(words)] = words
    memory.pages[n].used, memory.control.pages = len(words), n + 1
    if n % PAGES_BETWEEN_RELEASES == PAGES_BETWEEN_RELEASES - 1:
        release_freed_memory()
