"""All that is served, in memory: built from the records of three topics, with no I/O of its own.

The topics are read apart, so one commit's records come in any order. The aggregates decide what
shows: a question goes with its tombstone, and its days and alerts show only up to its aggregate's
version, and not at all under an embargo. If an erased id is used again, the old life stays hidden
by its last version; or, if 0.1.0 erased it, by the erasure's time.
"""

import logging
import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import dropwhile, islice, takewhile

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch.engine import Histories, digest
from hullwatch.records import Aggregate, Day
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web import shapes
from hullwatch_worker.web.episodes import NO_QUESTION, Episodes, read_alert_heading
from hullwatch_worker.web.questions import Questions, read_heading
from hullwatch_worker.web.removals import RecentRemovals, StoredErasures
from hullwatch_worker.web.shapes import as_published
from hullwatch_worker.web.table import page_of
from hullwatch_worker.web.trails import comparable

MOST_DAYS, MOST_DAY_OUTCOMES = 1000, 10_000  # in one reply: days, and days times outcomes or levels
log = logging.getLogger("hullwatch")
_OPEN = shapes.AlertsQuery(state="open")
_read_aggregate = msgspec.json.Decoder(Aggregate).decode


class View:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.run, self.revision = secrets.token_hex(4), 0  # a revision is of one run only
        self.questions, self.episodes = Questions(settings.alert_crowd), Episodes()
        self.removals = RecentRemovals()
        self._erasures = StoredErasures()
        self._histories = defaultdict[int, Histories](Histories)  # by partition
        self._earliest = 0  # the revision that a stream may resume from
        self._swept = 0  # the revision at the last sweep
        self._warned_of_rules = False

    def take_aggregate(
        self, partition: int, key: bytes, value: bytes, *, retired: bool = False
    ) -> None:
        """Like `take_alert`, this raises ValueError on a record that no worker wrote."""
        self.revision += 1
        if value:
            head = read_heading(value)
            owner = digest(head.question_id, "")
            row = self.questions.put(owner, head, _one_line(value), partition, self.revision)
            if self.questions.columns["arrived"][row] == self.revision:
                self.episodes.attach(owner, row)
        elif (found := self.questions.find(question_id := key.decode())) is not None:
            owner, version = digest(question_id, ""), int(self.questions.columns["version"][found])
            self.questions.remove(owner)
            self.episodes.erase(owner, version=version)
            self.episodes.attach(owner, NO_QUESTION)  # any of its next life, which came early
            self.removals.add(self.revision, question_id, owner, version, retired)

    def take_alert(self, partition: int, key: bytes, value: bytes) -> None:
        head = read_alert_heading(value)
        owner = digest(head.question_id, "")
        self.revision += 1
        if head.reason == "erased":
            self.episodes.erase(owner, version=head.version)
        elif head.state == "closed":
            self.episodes.close(owner, head, _one_line(value), self.revision)
        elif head.version > self._gone_up_to(owner) and (
            head.microseconds > self._erasures.times[owner]
        ):
            question = self.questions.rows.get(owner, NO_QUESTION)
            self.episodes.open(owner, head, _one_line(value), question, self.revision)

    def take_stored(self, partition: int, key: bytes, value: bytes) -> None:
        erasures = self._erasures
        for owner in erasures.replace(
            (partition, key), self._histories[partition].take(key, value)
        ):
            version, ts = erasures.versions[owner], erasures.times[owner]
            self.revision += self.episodes.erase(owner, version=version, ts=ts)

    def _gone_up_to(self, owner: bytes) -> int:
        return max(self._erasures.versions[owner], self.removals.version(owner))

    def sweep(self) -> None:
        """Drop alerts that have had no question since the last sweep. Only when up to date."""
        self.episodes.drop_orphans(self._swept)
        self._swept = self.revision

    def open_to_streams(self) -> None:
        """What was read while loading is nobody's news, and may name the long since erased."""
        self._earliest = self.revision

    def remembers_since(self, revision: int) -> bool:
        """Whether all that has happened after this revision can still be told."""
        self.removals.expire()
        earliest = max(self._earliest, self.removals.forgotten, self.episodes.forgotten)
        return earliest <= revision <= self.revision

    def embargoed_alerts(self) -> Flags:
        """By their rows."""
        questions = self.episodes.columns["question"]
        embargoed = (self.episodes.columns["opened"] > 0) & (questions != NO_QUESTION)
        embargoed[embargoed] = self.questions.columns["embargoed"][questions[embargoed]]
        return np.asarray(embargoed)

    def _shown_alerts(self, query: shapes.AlertsQuery, question: int | None = None) -> Integers:
        rows = self.episodes.select(query, question)
        alerts, questions = self.episodes.columns, self.questions.columns
        theirs = alerts["question"][rows]
        published = alerts["version"][rows] <= questions["version"][theirs]
        rows = rows.compress(published & ~questions["embargoed"][theirs])
        return rows if query.tag is None else rows[self.tagged_alerts(rows, query.tag)]

    def tagged_alerts(self, rows: Integers, tag: str) -> Flags:
        """Whether each one's question has the tag now."""
        questions = self.episodes.columns["question"][rows]
        known = questions != NO_QUESTION
        known[known] = self.questions.tagged(questions[known], tag)
        return np.asarray(known)

    def tag_page(self, query: shapes.PageQuery) -> shapes.TagPage:
        tags = self.questions.tags
        page = tags.commonest(query.offset + query.limit)[query.offset :]
        return shapes.TagPage(len(tags), [shapes.TagCount(*one) for one in page])

    def select(self, wanted: shapes.QuestionFilter) -> tuple[Integers, np.ndarray]:
        """The questions' rows that match, and the keys that put them in order."""
        alerted = self.episodes.columns["question"][self._shown_alerts(_OPEN)]
        return self.questions.select(wanted, alerted)

    def question_page(self, query: shapes.QuestionsQuery) -> shapes.QuestionPage:
        rows, keys = self.select(query)
        page = page_of(rows, keys, query.offset, query.limit)
        questions = [as_published(self.questions.records[row]) for row in page]
        alerts = self._shown_alerts(_OPEN)
        alerts = alerts[np.isin(self.episodes.columns["question"][alerts], page)]
        openings = [as_published(self.episodes.openings[row]) for row in alerts.tolist()]
        return shapes.QuestionPage(len(rows), questions, openings)

    def aggregates(self, rows: list[int], chosen_at: int) -> list[Aggregate]:
        """Of rows chosen at that revision. Some may since have been freed, or given to others."""
        records, arrived = self.questions.records, self.questions.columns["arrived"]
        return [_read_aggregate(records[row]) for row in rows if 0 < arrived[row] <= chosen_at]

    def alert_page(
        self, query: shapes.AlertsQuery, kinds: Sequence[shapes.KindRecord] = ()
    ) -> shapes.AlertPage:
        """The newest first; or, given every kind in some order, the newest of each in turn."""
        question, episodes = None, self.episodes
        if query.question_id is not None:
            question = self.questions.find(query.question_id)
            if question is None:
                return shapes.AlertPage(0, [])
        rows, owners = self._shown_alerts(query, question), episodes.columns["question"]
        page = page_of(rows, episodes.keys(rows, kinds), query.offset, query.limit)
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
            for then in ([now] if now.embargoed else comparable(trail))
        ]
        levels = now.numeric.levels if now.numeric else []
        most = min(MOST_DAYS, MOST_DAY_OUTCOMES // max(len(now.outcomes or levels), 1))
        days = self._days(now, int(self.questions.columns["partition"][row]), before, most + 1)
        earlier = days[most - 1].day if len(days) > most else None
        days = days[:most][::-1]
        return shapes.History(now.question_id, now.outcomes, levels, days, earlier, moments)

    def _days(self, now: Aggregate, partition: int, before: date | None, most: int) -> list[Day]:
        if now.embargoed:
            return []
        histories = self._histories[partition]
        days = histories.days(
            now.question_id,
            now.outcomes,
            withhold_below=self._withhold_below(histories),
            before=before or date.max,
        )
        gone = self._gone_up_to(digest(now.question_id, ""))
        published = dropwhile(lambda day: day.version > now.version, days)
        return list(islice(takewhile(lambda day: day.version > gone, published), most))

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
