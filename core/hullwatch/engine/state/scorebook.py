"""What an engine keeps of forecasters' own scores. `apply.scorekeeping` keeps it up."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hullwatch.learning.ranking import Answers, Tables

Key = tuple[str, str]  # a question's id and a forecaster's


class Scored(NamedTuple):
    """A resolved question as it was last scored, so that just that can be taken out again."""

    resolution: tuple[int, str | None, float | None]  # its time, and its outcome or value
    answers: Answers


class RetiredKeys:
    """The published scores of retired questions, which an erasure still has to find."""

    BLOCK = 64  # ids a stored record, each of which may come with a question's

    def __init__(self) -> None:
        self.blocks: list[dict[str, list[str]]] = []  # forecasters' ids by question's
        self.unsaved: set[int] = set()

    def add(self, question_id: str, forecaster_ids: Iterable[str]) -> None:
        room = self.BLOCK - sum(map(len, self.blocks[-1].values())) if self.blocks else 0
        for name in forecaster_ids:
            if not room:
                self.blocks.append({})
                room = self.BLOCK
            self.blocks[-1].setdefault(question_id, []).append(sys.intern(name))
            self.unsaved.add(len(self.blocks) - 1)
            room -= 1

    def remove(self, erasures: set[Key]) -> Iterator[Key]:
        """Give the keys that these cover, in one pass. An id that one does not name is ""."""
        questions = {question_id for question_id, _ in erasures}
        everywhere = {name for question_id, name in erasures if not question_id}
        for number, block in enumerate(self.blocks):
            for question_id, ids in list(block.items()):
                if question_id not in questions and everywhere.isdisjoint(ids):
                    continue
                for name in list(ids):
                    if name in everywhere or {(question_id, name), (question_id, "")} & erasures:
                        ids.remove(name)
                        self.unsaved.add(number)
                        yield question_id, name
                if not ids:
                    del block[question_id]


class Scorebook:
    def __init__(self, published_under: str | None) -> None:
        self.own = Tables.empty()
        self.retired = Tables.empty()  # of questions that have no rows left, and so stored
        self.hidden: set[str] = set()  # the banned, whose retired sums are out of `own`
        self.scored: dict[str, Scored] = {}
        self.retired_keys = RetiredKeys()
        self.erasures: set[Key] = set()  # that those have yet to be searched for
        self.outbox: dict[bytes, bytes | None] = {}
        self.outbox_bytes = 0
        self.owed: set[int] = set()  # questions to publish though nothing has changed
        # The fingerprint of the rules that the published scores follow; "" while some are owed,
        # and None if none are published.
        self.published_under = published_under
