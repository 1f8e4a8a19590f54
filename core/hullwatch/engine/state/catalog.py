"""The text behind the engine's numbers: questions and forecasters."""

import functools
import hashlib
from array import array
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from hullwatch.engine.state.id_cache import IdCache
from hullwatch.events import AFFIRMATIVE, width_of
from hullwatch.records import Kind, Scale

# Who named a question's outcomes: a question event, or its first forecast, by name or by position.
Naming = Literal["declared", "named", "numbered"]


class Axis(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a numeric question has in place of outcomes."""

    min: float | None = None
    max: float | None = None
    scale: Scale = "linear"
    unit: str | None = None
    thresholds: tuple[float, ...] = ()  # rising


class Description(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A question's text. Of an erased one there is only the hash of its id."""

    question_id: str
    outcomes: tuple[str, ...]
    title: str | None = None
    ordered: bool = False
    kind: Kind | None = None
    naming: Naming = "declared"
    erased: bytes = b""
    erased_version: int = 0  # the last version to have been erased, even if the id is back in use
    tags: tuple[str, ...] = ()
    numeric: Axis | None = None

    @property
    def forms(self) -> "Forms":
        return index(self.outcomes).forms[self.naming]


class Forms(NamedTuple):
    """Which forms of estimate a question can take without a guess."""

    affirmative: int  # the outcome that `probability` belongs to, or -1
    takes_lists: bool  # its outcomes' order is known, and not just that of some forecast's names


_FREE = Description("", ())


class Index(NamedTuple):
    outcomes: tuple[str, ...]  # one copy, for all the questions that have these outcomes
    positions: dict[str, int]
    affirmative: int  # the one of two that is called yes, true or 1; or -1
    forms: dict[Naming, Forms]
    length: int  # in characters


@functools.lru_cache(maxsize=4096)
def index(outcomes: tuple[str, ...]) -> Index:
    found = [j for j, name in enumerate(outcomes) if name.lower() in AFFIRMATIVE]
    affirmative = found[0] if len(outcomes) == 2 and len(found) == 1 else -1
    positions = {name: j for j, name in enumerate(outcomes)}
    are_positions = all(name == str(j) for name, j in positions.items())
    forms: dict[Naming, Forms] = {
        "declared": Forms(affirmative, True),
        "named": Forms(affirmative, are_positions),
        "numbered": Forms(-1, True),
    }
    return Index(outcomes, positions, affirmative, forms, sum(map(len, outcomes)))


def digest(question_id: str, forecaster_id: str) -> bytes:
    """What an erasure is remembered by. An id that it does not name is ""."""
    both = msgspec.msgpack.encode((question_id, forecaster_id))
    return hashlib.blake2b(both, digest_size=16).digest()


def group_hash(name: str) -> float:
    """A group's name as a whole number that a float holds exactly, and never 0."""
    return float(int.from_bytes(hashlib.blake2b(name.encode(), digest_size=6).digest()) + 1)


class Questions:
    """A question keeps its number and version through erasure. Retirement frees the number."""

    BLOCK = 64  # descriptions a stored record

    def __init__(self, descriptions: Iterable[Description] = (), apart: Iterable[int] = ()) -> None:
        self.descriptions = list(descriptions)
        self.apart = set(apart)  # blocks whose descriptions each have a record
        numbered = list(enumerate(self.descriptions))
        self.numbers = {d.question_id: number for number, d in numbered if d.question_id}
        self._free = [number for number, d in reversed(numbered) if d == _FREE]
        self._erased = {d.erased: number for number, d in numbered if d.erased}
        self.id_cache = IdCache(self.numbers)
        # By number, so that a whole batch can be checked at once.
        self.affirmatives, self.take_lists = (array("b", bytes(len(numbered))) for _ in range(2))
        self.widest = self.longest = 0  # in outcomes, and in characters of text
        for number, description in numbered:
            self._index(number, index(description.outcomes))
        self.unsaved: set[int] = set()

    def get(self, question_id: str) -> Description | None:
        number = self.numbers.get(question_id)
        return None if number is None else self.descriptions[number]

    def in_block(self, block: int) -> list[Description]:
        return self.descriptions[block * self.BLOCK : (block + 1) * self.BLOCK]

    def put(self, description: Description) -> None:
        question_id, indexed = description.question_id, index(description.outcomes)
        number = self.numbers.get(question_id)
        if number is None and self._erased:
            number = self._erased.pop(digest(question_id, ""), None)
        if number is None and self._free:
            number = self._free.pop()
        if number is None:
            number = len(self.descriptions)
            self.descriptions.append(description)
            self.affirmatives.append(0)
            self.take_lists.append(0)
        elif version := self.descriptions[number].erased_version:
            description = msgspec.structs.replace(description, erased_version=version)
        self.descriptions[number], self.numbers[question_id] = description, number
        self._index(number, indexed)
        self.unsaved.add(number)

    def _index(self, number: int, indexed: Index) -> None:
        text = self.descriptions[number]
        self.affirmatives[number], self.take_lists[number] = indexed.forms[text.naming]
        length = len(text.question_id) + len(text.title or "") + indexed.length
        width = len(text.outcomes)
        if text.tags or text.numeric:
            axis = text.numeric or Axis()
            length += sum(map(len, text.tags)) + len(axis.unit or "")
            width = width_of(text.outcomes, axis.thresholds)
        if length > self.longest or width > self.widest:
            self.longest, self.widest = max(self.longest, length), max(self.widest, width)

    def erase(self, question_id: str, version: int) -> None:
        number, hashed = self.numbers.pop(question_id), digest(question_id, "")
        self.id_cache.forget([question_id])
        self._erased[hashed] = number
        self.descriptions[number] = Description("", (), erased=hashed, erased_version=version)
        self.unsaved.add(number)

    def retire(self, numbers: list[int]) -> list[str]:
        """Return their ids."""
        ids = [self.descriptions[number].question_id for number in numbers]
        self.id_cache.forget(ids)
        self._release([self.numbers.pop(question_id) for question_id in ids])
        return ids

    def forget_erased(self, digests: list[bytes]) -> list[int]:
        """Return the numbers that this frees."""
        self._release(numbers := [self._erased.pop(d) for d in digests if d in self._erased])
        return numbers

    def _release(self, numbers: list[int]) -> None:
        for number in numbers:
            self.descriptions[number] = _FREE
        self._free += numbers
        self.unsaved.update(numbers)


class Forecasters:
    """A forecaster has a number while they have a seat or a record. Number 0 is nobody."""

    BLOCK = 128  # ids a stored record

    def __init__(self, ids: Iterable[str] = ("",)) -> None:
        self.ids = list(ids)
        self.numbers = {name: number for number, name in enumerate(self.ids)} | {"": 0}
        self.id_cache = IdCache(self.numbers)
        self._free = [number for number, name in enumerate(self.ids) if number and not name]
        self.unsaved: set[int] = {0} if len(self.ids) == 1 else set()

    @property
    def blocks(self) -> int:
        return -(-len(self.ids) // self.BLOCK)

    def add(self, forecaster_id: str) -> int:
        if self._free:
            number = self._free.pop()
            self.ids[number] = forecaster_id
        else:
            number = len(self.ids)
            self.ids.append(forecaster_id)
        self.numbers[forecaster_id] = number
        self.unsaved.add(number // self.BLOCK)
        return number

    def release(self, numbers: list[int]) -> None:
        self.id_cache.forget([self.ids[number] for number in numbers])
        for number in numbers:
            del self.numbers[self.ids[number]]
            self.ids[number] = ""
            self._free.append(number)
            self.unsaved.add(number // self.BLOCK)

    def trim(self, stored: int) -> None:
        """Take back the free numbers at the end, down to as many as may have been stored."""
        if len(self.ids) > stored and not self.ids[-1]:
            blocks = self.blocks
            while len(self.ids) > stored and not self.ids[-1]:
                self.ids.pop()
            self._free = [number for number in self._free if number < len(self.ids)]
            self.unsaved.difference_update(range(self.blocks, blocks))
