"""The stored format: an engine's state as keyed records, each small enough for Kafka.

    format   the Manifest
    p<n>     page n's rows as they lie in memory (see `layout`); empty if the page is free
    d<n>     the Descriptions of the nth block of questions; none once they have been too large
    q<n>     question n's Description, in that case
    f<n>     the ids of the nth block of forecaster numbers; "" where a number is free
    e<n>     the nth block of erasures: digest -> time

All but the pages are MessagePack, and all but the manifest end in `checksums`. A key is overwritten
and never deleted, so the latest value of every key is the whole state, and no reader depends on
having seen a tombstone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from zlib import crc32

import msgspec
import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.engine.apply import rewrite
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import blocks, layout
from hullwatch.engine.state.catalog import Description, Erasures, Forecasters, Questions, index
from hullwatch.engine.state.layout import PAGE_ROOM, PAGE_WORDS
from hullwatch.engine.state.memory import Memory
from hullwatch.engine.store import compaction
from hullwatch.engine.store.checksums import Contents, Summary

FORMAT = 1
MANIFEST = b"format"
LARGEST_BLOCK = 128 << 10  # bytes, of descriptions
LIVE_TO_DEAD = 3  # words of rows; below this ratio, pages are cleaned
MOST_WASTE = 8  # one block word in so many may be released before they are compacted
_encode = msgspec.msgpack.Encoder().encode
read_description = msgspec.msgpack.Decoder(Description).decode
read_descriptions = msgspec.msgpack.Decoder(list[Description]).decode


class DamagedStateError(Exception):
    """Stored records are missing, or are not what was written."""


class NewerFormatError(Exception):
    """A later release wrote the stored records."""


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    rules: str  # the fingerprints of the rules that the published aggregates follow
    numbers: str
    checksum: int  # of the fields above, and of the other records' summary


def _manifest(rules: str, numbers: str, summary: Summary) -> Manifest:
    return Manifest(FORMAT, rules, numbers, crc32(_encode((rules, numbers, summary))))


def tidy(context: Context) -> None:
    """Bring the pages up to date, and free those that are mostly dead, and released blocks."""
    memory, questions = context.memory, context.question_table
    if len(unsaved := memory.take_flagged("unsaved")):
        memory.reserve(pages=len(unsaved) // (PAGE_ROOM // (layout.HEADER + layout.STORED_WORDS)))
        compaction.save_questions(memory.state, unsaved, memory.question_words(), memory.heap)
        if questions["tainted"][unsaved].any():
            rewrite.scrub(memory.state)
            questions["tainted"] = False
    if len(sparse := _worth_cleaning(memory)):
        memory.run(compaction.clean, len(sparse), sparse)
    if memory.control["released_words"] > memory.control["block_words"] // MOST_WASTE:
        blocks.compact(memory.state)


def _worth_cleaning(memory: Memory) -> Integers:
    """The emptiest pages, until few enough rows are dead. Others may yet empty by themselves."""
    used, live = (memory.pages[field][: memory.control["pages"]] for field in ("used", "live"))
    sparse = np.flatnonzero(2 * live < used)
    if len(sparse := sparse.compress(sparse != memory.control["tail"])):
        sparse, dead = sparse.take(live[sparse].argsort()), used - live
        excess = dead.sum() - live.sum() // LIVE_TO_DEAD
        sparse = sparse.compress(dead[sparse].cumsum() - dead[sparse] < excess)
    return sparse


def take_changes(context: Context) -> dict[bytes, bytes]:
    """The records that changed since the last call."""
    tidy(context)
    _part_long_blocks(context.questions)
    dirty = context.memory.pages["dirty"][: context.memory.control["pages"]]
    unsaved = context.questions.unsaved, context.forecasters.unsaved, context.erasures.unsaved
    contents = _contents(context, np.flatnonzero(dirty).tolist(), *unsaved)
    dirty[:] = False
    for numbers in unsaved:
        numbers.clear()
    return _with_manifest(context, *context.checksums.sign_changes(contents))


def dump(context: Context) -> dict[bytes, bytes]:
    """Every record."""
    tidy(context)
    _part_long_blocks(context.questions)
    contents = _contents(
        context,
        range(context.memory.control["pages"]),
        range(len(context.questions.descriptions)),
        range(context.forecasters.blocks),
        context.erasures.blocks,
    )
    return _with_manifest(context, *context.checksums.sign_dump(contents))


def _with_manifest(
    context: Context, records: dict[bytes, bytes], summary: Summary
) -> dict[bytes, bytes]:
    records[MANIFEST] = _encode(_manifest(*context.renderer.fingerprints, summary))
    return records


def _contents(
    context: Context,
    pages: Iterable[int],
    questions: Collection[int],
    forecaster_blocks: Iterable[int],
    erasure_blocks: Iterable[int],
) -> Contents:
    heap, used = context.memory.heap.data, context.memory.pages["used"]
    ids, block = context.forecasters.ids, Forecasters.BLOCK
    return {
        **{b"p%d" % n: heap[n * PAGE_WORDS :][: used.item(n)] for n in pages},
        **_described(context.questions, questions),
        **{b"f%d" % n: _encode(ids[n * block : (n + 1) * block]) for n in forecaster_blocks},
        **{b"e%d" % n: _encode(context.erasures.blocks[n]) for n in erasure_blocks},
    }


def _part_long_blocks(questions: Questions) -> None:
    """For good, so that no question's own record is ever left behind to go stale."""
    for block in {number // Questions.BLOCK for number in questions.unsaved} - questions.apart:
        members = questions.in_block(block)
        if len(_encode(members)) > LARGEST_BLOCK:
            questions.apart.add(block)
            questions.unsaved.update(block * Questions.BLOCK + i for i in range(len(members)))


def _described(questions: Questions, numbers: Collection[int]) -> dict[bytes, bytes]:
    size, apart, texts = Questions.BLOCK, questions.apart, questions.descriptions
    return {
        **{b"q%d" % n: _encode(texts[n]) for n in numbers if n // size in apart},
        **{
            b"d%d" % block: _encode([] if block in apart else questions.in_block(block))
            for block in {n // size for n in numbers}
        },
    }


def restore(context: Context, records: Mapping[bytes, bytes]) -> Manifest:
    """Fill an empty context."""
    try:
        found = msgspec.msgpack.decode(records[MANIFEST], type=_Versioned).format
        if found > FORMAT:
            raise NewerFormatError(
                f"the stored state has format {found}, and this release reads up to {FORMAT}: "
                "upgrade hullwatch"
            )
        manifest = msgspec.msgpack.decode(records[MANIFEST], type=Manifest)
        others = {key: value for key, value in records.items() if key != MANIFEST}
        contents, summary = context.checksums.verify(others)
        if manifest != _manifest(manifest.rules, manifest.numbers, summary):
            raise DamagedStateError("the stored records do not add up to their manifest")
        _load(context, contents)
    except (KeyError, ValueError, msgspec.DecodeError) as error:
        raise DamagedStateError(f"a stored record is missing or unreadable: {error}") from None
    _rebuild(context)
    return manifest


def _load(context: Context, contents: Mapping[bytes, memoryview]) -> None:
    kinds: dict[bytes, dict[int, memoryview]] = defaultdict(dict)
    for key, content in contents.items():
        kinds[key[:1]][int(key[1:])] = content

    def in_order(kind: bytes) -> list[memoryview]:
        return [kinds[kind][n] for n in range(len(kinds[kind]))]

    descriptions, apart = list[Description](), set[int]()
    for block, content in enumerate(in_order(b"d")):
        if not (some := read_descriptions(content)):
            members = range(len(descriptions), len(descriptions) + Questions.BLOCK)
            some = [read_description(kinds[b"q"][n]) for n in members if n in kinds[b"q"]]
            apart.add(block)
        descriptions += some
    for description in descriptions:  # share the tuples of outcomes again
        shared = index(description.outcomes).outcomes
        msgspec.structs.force_setattr(description, "outcomes", shared)
    context.questions = Questions(descriptions, apart)
    ids = map(msgspec.msgpack.Decoder(list[str]).decode, in_order(b"f"))
    context.forecasters = Forecasters(name for block in ids for name in block)
    decode = msgspec.msgpack.Decoder(dict[bytes, int]).decode
    context.erasures = Erasures({n: decode(block) for n, block in kinds[b"e"].items()})

    memory, pages = context.memory, in_order(b"p")
    memory.reserve(pages=len(pages))
    memory.control["pages"] = len(pages)
    for n, page in enumerate(pages):
        words = np.frombuffer(page, np.int64)
        memory.heap[n * PAGE_WORDS :][:PAGE_WORDS][: len(words)] = words
        memory.pages["used"][n] = len(words)


def _rebuild(context: Context) -> None:
    memory, total = context.memory, len(context.questions.descriptions)
    context.fit()
    context.weigh(list(range(len(context.forecasters.ids))))
    if not compaction.survey(memory.state, memory.question_words()[:total], memory.heap):
        raise DamagedStateError("a stored page is not well formed")
    memory.run(compaction.set_tables, total, total)
    compaction.seat_everyone(memory.state)
    memory.run(compaction.count_crowds, total, total)

    used = memory.pages["used"][: memory.control["pages"]]
    free = np.flatnonzero(used == 0)
    memory.state.free_pages[: len(free)], memory.control["free_pages"] = free, len(free)
    if used.any():  # go on filling the emptiest page, or each restart would strand one
        memory.control["tail"] = np.where(used > 0, used, PAGE_WORDS + 1).argmin()
