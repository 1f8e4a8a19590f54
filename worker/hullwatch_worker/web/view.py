"""All that is served, in memory: built from the records of three topics, with no I/O of its own.

The topics are read apart, so one commit's records come in any order. An erased question is hidden
by the first word of it on the aggregates topic. If its id is used again, the old life stays hidden
by its last version, which the changelog keeps; or, if 0.1.0 erased it, by the erasure's time.
"""

import logging
import secrets
import time
from collections import defaultdict, deque
from datetime import date
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch.engine import Histories, digest
from hullwatch.records import Aggregate, Day
from hullwatch.times import NO_TIME
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web import shapes
from hullwatch_worker.web.episodes import Episodes, read_alert_heading
from hullwatch_worker.web.questions import Questions, read_heading
from hullwatch_worker.web.shapes import as_published
from hullwatch_worker.web.table import page_of

MOST_DAYS, MOST_DAY_OUTCOMES = 1000, 10_000  # in one reply: days, and days times outcomes
ERASED_ID_SECONDS = 60  # for which an erased question's id is kept, for streams to be told it
log = logging.getLogger("hullwatch")
_read_aggregate = msgspec.json.Decoder(Aggregate).decode


class RecentErasure(NamedTuple):
    revision: int
    expires: float
    question_id: str


class View:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.run, self.revision = secrets.token_hex(4), 0  # a revision is of one run only
        self.questions, self.episodes = Questions(settings.alert_crowd), Episodes()
        self._histories = defaultdict[int, Histories](Histories)  # by partition
        self._erased_version: dict[bytes, int] = {}  # by digest
        self._erased_at: dict[bytes, int] = {}
        self._recent_erasures = deque[RecentErasure]()
        self._earliest = 0  # the revision that a stream may resume from
        self._warned_of_rules = False

    def take_aggregate(self, partition: int, key: bytes, value: bytes) -> None:
        """Like `take_alert`, this raises ValueError on a record that no worker wrote."""
        self.revision += 1
        if value:
            self.questions.put(read_heading(value), _one_line(value), partition, self.revision)
        elif (row := self.questions.find(question_id := key.decode())) is not None:
            self._erase_up_to(digest(question_id, ""), int(self.questions.columns["version"][row]))
            self.questions.erase(row)
            expires = time.monotonic() + ERASED_ID_SECONDS
            self.recent_erasures().append(RecentErasure(self.revision, expires, question_id))

    def take_alert(self, partition: int, key: bytes, value: bytes) -> None:
        head = read_alert_heading(value)
        owner = digest(head.question_id, "")
        self.revision += 1
        if head.reason == "erased":
            self._erase_up_to(owner, head.version)
        elif head.state == "closed":
            self.episodes.close(owner, head, _one_line(value), self.revision)
        elif head.version > self._erased_version.get(owner, 0) and (
            head.microseconds > self._erased_at.get(owner, NO_TIME)
        ):
            question = self.questions.row_for(head.question_id)
            self.episodes.open(owner, head, _one_line(value), question, self.revision)

    def take_stored(self, partition: int, key: bytes, value: bytes) -> None:
        for owner, (version, ts) in self._histories[partition].take(key, value).items():
            if version > self._erased_version.get(owner, 0):
                self.revision += self._erase_up_to(owner, version)
            if ts > self._erased_at.get(owner, NO_TIME):
                self._erased_at[owner] = ts
                self.revision += self.episodes.erase(owner, ts=ts)

    def _erase_up_to(self, owner: bytes, version: int) -> bool:
        self._erased_version[owner] = max(version, self._erased_version.get(owner, 0))
        return self.episodes.erase(owner, version=version)

    def open_to_streams(self) -> None:
        """What was read while loading is nobody's news, and may name the long since erased."""
        self._recent_erasures.clear()
        self._earliest = self.revision

    def recent_erasures(self) -> deque[RecentErasure]:
        """Asking also forgets those that have expired."""
        while self._recent_erasures and self._recent_erasures[0].expires <= time.monotonic():
            self._earliest = self._recent_erasures.popleft().revision
        return self._recent_erasures

    def remembers_since(self, revision: int) -> bool:
        """Whether all that has happened after this revision can still be told."""
        self.recent_erasures()
        return max(self._earliest, self.episodes.forgotten) <= revision <= self.revision

    def question_page(self, query: shapes.QuestionsQuery) -> shapes.QuestionPage:
        rows, keys = self.questions.select(query)
        page = page_of(rows, keys, query.offset, query.limit)
        questions = [as_published(self.questions.records[row]) for row in page]
        alerts = list(map(as_published, self.episodes.open_on(page)))
        return shapes.QuestionPage(len(rows), questions, alerts)

    def aggregates(self, rows: list[int]) -> list[Aggregate]:
        records = self.questions.records
        return [_read_aggregate(records[row]) for row in rows if records[row]]

    def alert_page(self, query: shapes.AlertsQuery) -> shapes.AlertPage:
        question, episodes = None, self.episodes
        if query.question_id is not None:
            question = self.questions.find(query.question_id)
            if question is None:
                return shapes.AlertPage(0, [])
        rows = episodes.select(query, question)
        owners = episodes.columns["question"]
        rows = rows[self.questions.columns["status"][owners[rows]] > 0]
        page = page_of(rows, -episodes.columns["ts"][rows], query.offset, query.limit)
        alerts = [
            shapes.Episode(
                as_published(episodes.openings[row]),
                as_published(episodes.closings.get(row, b"null")),
                as_published(self.questions.records[owners[row]]),
            )
            for row in page
        ]
        return shapes.AlertPage(len(rows), alerts)

    def history(self, row: int, before: date | None) -> shapes.History:
        trail = list(map(_read_aggregate, self.questions.trail(row)))
        now = trail[-1]
        moments = [
            msgspec.convert(then, shapes.Moment, from_attributes=True)
            for then in trail
            if (then.outcomes, then.settings) == (now.outcomes, now.settings)
        ]
        most = min(MOST_DAYS, MOST_DAY_OUTCOMES // len(now.outcomes))
        days = self._days(now, int(self.questions.columns["partition"][row]), before, most + 1)
        earlier = days[most - 1].day if len(days) > most else None
        return shapes.History(now.question_id, now.outcomes, days[:most][::-1], earlier, moments)

    def _days(self, now: Aggregate, partition: int, before: date | None, most: int) -> list[Day]:
        histories = self._histories[partition]
        days = histories.days(
            now.question_id,
            now.outcomes,
            withhold_below=self._withhold_below(histories),
            before=before or date.max,
        )
        erased = self._erased_version.get(digest(now.question_id, ""), 0)
        return list(islice(takewhile(lambda day: day.version > erased, days), most))

    def _withhold_below(self, histories: Histories) -> int:
        """Days are stored with nothing withheld, and the worker's rules only as fingerprints.

        If ours differ, show no crowd smaller than one that the worker itself has shown.
        """
        stored = histories.manifest
        if stored and stored.numbers == self.settings.numbers_fingerprint:
            return self.settings.withhold_below
        if stored and not self._warned_of_rules:
            self._warned_of_rules = True
            log.warning(
                "the workers have other weights or another withhold_below: "
                "past days with small crowds may be left blank until serve has the same"
            )
        hide_all = int(np.iinfo(np.int32).max)
        return self.questions.smallest_shown.get(stored.rules, hide_all) if stored else hide_all


def _one_line(record: bytes) -> bytes:
    """In valid JSON a line break is only ever white space."""
    return record.replace(b"\n", b" ").replace(b"\r", b" ")
