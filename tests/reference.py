"""A plain, slow hullwatch, written from the rules alone, for the engine to be compared with.

It shares no code with the engine and keeps no running figures: every number is worked out from
the rows after each event. Events are dicts of the right shape, and times are Unix seconds.
"""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import nnls

TIE = 1e-9
DAY = 86_400
ROWS_KEPT = 8
KINDS = "escape", "shift", "move"
CERTAINTY_FLOOR = 0.01
NO_NUMBERS = {
    "average": None,
    "vote": None,
    "borda": None,
    "spread": None,
    "entropy_gap": None,
    "disagree": False,
    "hull": None,
}


class RefusedError(Exception):
    """Its argument is the reason."""


class StaleError(Exception):
    pass


def favourites(shares):
    top = max(shares)
    return [j for j, share in enumerate(shares) if top - share < TIE]


def ballot(forecast):
    best = favourites(forecast)
    return [(j in best) / len(best) for j in range(len(forecast))]


def borda_shares(forecast):
    gaps = np.subtract.outer(forecast, forecast)
    ranks = (gaps >= TIE).sum(axis=1) + ((abs(gaps) < TIE).sum(axis=1) - 1) / 2
    return ranks / ranks.sum()


def entropy(shares):
    return -sum(share * math.log2(share) for share in shares if share > 0)


def hull_distance(point, corners):
    """The nearest mixture of the corners, as a non-negative least-squares problem."""
    offsets = (np.array(corners) - point).T
    system = np.vstack([offsets, np.ones(len(corners))])
    mixture, _ = nnls(system, np.eye(len(system))[-1], maxiter=100_000)
    distance = float(np.linalg.norm(offsets @ mixture / mixture.sum())) / math.sqrt(2)
    return distance if distance >= TIE else 0.0


def score(shares, happened, ordered):
    size = len(shares)
    errors = np.array(shares) - np.eye(size)[happened]
    brier, uniform = float(errors @ errors), (size - 1) / size
    if brier <= uniform:
        accuracy = (uniform - brier / 2) / uniform
    else:
        accuracy = (brier - 2) / (2 * uniform - 4)
    rps = float((errors.cumsum() ** 2).sum()) if ordered else None
    return {"brier": brier, "accuracy": accuracy, "rps": rps}


def affirmative(outcomes):
    found = [name for name in outcomes if name.lower() in ("yes", "true", "1")]
    return found[0] if len(outcomes) == 2 and len(found) == 1 else None


@dataclass
class Row:
    """A forecast, or with no shares a withdrawal."""

    ts: float
    shares: dict | None = None
    weight: float = 1.0
    group: str | None = None
    expires_at: float = math.inf
    version: int = 0
    earlier: int = 0  # rows of its day in the archive


@dataclass
class Question:
    outcomes: list
    named_by: str  # "question", or the form of the first forecast
    opened: float
    version: int
    ts: float
    details: dict = field(default_factory=dict)
    seats: dict = field(default_factory=dict)
    status: str = "open"
    outcome: str | None = None
    resolved_at: float | None = None
    alerts: dict = field(default_factory=dict)  # by kind: the open one's id and outcome
    first_forecast: float = math.inf
    runs: dict = field(default_factory=dict)  # by outcome: its value, and the version at its start
    shifted: str | None = None  # the outcome whose run this event has completed
    base: tuple | None = None  # the average by outcome, and its time
    move: dict | None = None
    day: int | None = None
    sealed: list = field(default_factory=list)
    archives: dict = field(default_factory=dict)
    closes_by_rule: float | None = None
    closed: bool = False
    embargoed: bool = False
    passed: float = -math.inf  # the last deadline
    final: bool = False

    @property
    def closes_at(self):
        own = self.details.get("closes_at")
        return self.closes_by_rule if own is None else own

    def has_passed(self, time):
        return time < self.ts or time <= self.passed

    @property
    def cutoff(self):
        times = self.closes_at, self.resolved_at
        return min((time for time in times if time is not None), default=math.inf)

    def latest(self, forecaster):
        rows = self.seats.get(forecaster, []) + self.archives.get(forecaster, [])
        return max((row for row in rows if row.ts <= self.cutoff), key=in_time, default=None)

    def expiry(self, row):
        return row.expires_at if row.shares and row.expires_at < self.cutoff else math.inf


def in_time(row):
    return row.ts, row.version


class Reference:
    """Unless `watching`, it takes no alerts or aggregates as it goes, for longer streams."""

    def __init__(self, rules, watching=True):
        self.rules, self.watching = rules, watching
        self.questions = {}
        self.erased_at = {}  # by (question or None, forecaster or None)
        self.erased_versions = {}
        self.factors = {}  # by forecaster: the time of the event that set it, and it
        self.retired = {}  # each one's last time
        self.durations = {name: time / 1e6 for name, time in rules.durations().items()}
        self.alerts = []
        self.aggregates = []  # one after each change
        self.daily = []  # one for each sealed day

    def apply(self, event, received):
        """Return "accepted", "stale" or the reason for refusing."""
        ts = event.get("ts", received)
        try:
            if self.rules.strict and "comment" in event:  # the one unknown field of the streams
                raise RefusedError("invalid_field")
            if event.get("type") == "forecaster":
                self.set_factor(event["forecaster_id"], event["factor"], ts)
            elif event.get("type") == "erase":
                self.erase(event.get("question_id"), event.get("forecaster_id"), ts)
            elif event.get("type") == "tick":
                for name in list(self.questions):
                    if event.get("question_id") in (None, name):
                        self.pass_deadlines(name, lambda due: due <= ts)
            else:
                self.change(event, ts)
        except RefusedError as refusal:
            return refusal.args[0]
        except StaleError:
            return "stale"
        return "accepted"

    def change(self, event, ts):
        name, forecaster = event["question_id"], event.get("forecaster_id")
        kind = event.get("type", "forecast")
        for scope in (name, None), (None, forecaster), (name, forecaster):
            if ts <= self.erased_at.get(scope, -math.inf):
                raise StaleError
        self.pass_deadlines(name, lambda due: due < ts)
        if name in self.retired:
            raise StaleError if ts <= self.retired[name] else RefusedError("retired")
        if self.rules.strict and name not in self.questions and kind != "question":
            raise RefusedError("unknown_question")
        question = self.questions.get(name) or self.first(name, event, ts)
        # Each of these refuses or returns the change, so that the day is sealed in between.
        change = getattr(self, f"plan_{kind}")(question, event, ts)
        self.questions[name] = question
        self.advance(name, ts, change, starts_clock=kind == "forecast")

    def first(self, name, event, ts):
        given = event.get("probabilities")
        if "outcomes" in event:
            outcomes, named_by = event["outcomes"], "question"
        elif "probability" in event:
            outcomes, named_by = ["yes", "no"], "probability"
        elif isinstance(given, list):
            outcomes, named_by = map(str, range(len(given))), "list"
        elif given and len(given) > 1:
            outcomes, named_by = given, "object"
        else:
            raise RefusedError("unknown_question")
        question = Question(list(outcomes), named_by, ts, self.erased_versions.get(name, 0), ts)
        self.apply_close_after(question)
        return question

    def apply_close_after(self, question):
        after = self.durations.get("close_after")
        question.closes_by_rule = after and question.opened + after

    def pass_deadlines(self, name, reached):
        while question := self.questions.get(name):
            changes = [question.expiry(row) for row in self.standing(question).values()]
            if question.status == "open" and not question.closed and question.closes_at is not None:
                changes.append(question.closes_at)
            if question.embargoed:
                changes.append(question.details["reveal_at"])
            due, retirement = min(changes, default=math.inf), math.inf
            if (question.status != "open" or question.closed) and not question.embargoed:
                retirement = question.ts + self.durations.get("retire_after", math.inf)
            finality = question.cutoff + self.durations.get("late_after", math.inf)
            question.final |= reached(finality)
            if not reached(min(due, retirement)):
                return
            if retirement < due:
                self.retired[name] = question.ts
                if self.watching and question.day is not None:
                    self.daily.append(self.aggregate(name) | {"day": question.day})
                question.version, question.ts = question.version + 1, retirement
                self.close_alerts(name, "retired")
                del self.questions[name]
                return

            def change(question=question, due=due):
                question.passed = max(question.passed, due)
                question.closed |= question.closes_at is not None and question.closes_at <= due
                question.embargoed = question.embargoed and question.details["reveal_at"] > due

            self.advance(name, due, change)

    def close_alerts(self, name, reason):
        for kind in KINDS:
            if kind in self.questions[name].alerts:
                self.announce(name, kind, "closed", reason)

    def seal(self, name, ts):
        question, today = self.questions[name], int(ts // DAY)
        if question.day is not None and today > question.day:
            question.sealed.append(self.today(question))
            if self.watching:
                self.daily.append(self.aggregate(name) | {"day": question.day})
            question.day = today

    def advance(self, name, ts, change, starts_clock=False):
        self.seal(name, ts)
        question = self.questions[name]
        if starts_clock and question.day is None:
            question.day = int(ts // DAY)
        question.version += 1
        question.ts, cutoff = max(question.ts, ts), question.cutoff
        change()
        question.final &= question.cutoff <= cutoff
        if self.watching:
            self.review(name)
            self.aggregates.append(self.aggregate(name))

    def plan_question(self, question, event, ts):
        is_first = event["question_id"] not in self.questions  # so there is nothing to change
        new, successors = new_outcomes(
            question, {"outcomes": event["outcomes"]} if is_first else event
        )

        def change():
            rename(question, successors, new)
            changed = event.keys() & {"renames", "removes"}
            if "outcomes" in event or (changed and question.named_by == "list"):
                question.named_by = "question"
            before = question.closes_at
            if question.details.get("closes_at") is not None:
                self.apply_close_after(question)
            for key in event.keys() & {
                "title",
                "ordered",
                "closes_at",
                "reveal_at",
                "kind",
                "tags",
            }:
                question.details[key] = event[key]
            if question.closes_at is None or before is None or question.closes_at > before:
                question.closed = False
            if "reveal_at" in event:
                reveal_at = event["reveal_at"]
                question.embargoed = reveal_at is not None and not question.has_passed(reveal_at)
            note_closing(question)

        return change

    def plan_forecast(self, question, event, ts):
        if question.named_by == "list" and "probability" in event:
            raise RefusedError("invalid_estimate")  # which of "0" and "1" is yes?
        in_order = question.named_by == "question" or all(
            name == str(j) for j, name in enumerate(question.outcomes)
        )
        if isinstance(event.get("probabilities"), list) and not in_order:
            raise RefusedError("invalid_estimate")
        shares = read_estimate(event, question.outcomes)
        row = Row(ts, shares, event.get("weight", 1.0), event.get("group"))
        row.expires_at = event.get("expires_at", ts + self.durations.get("expire_after", math.inf))
        return self.plan_row(question, event["forecaster_id"], row)

    def plan_withdraw(self, question, event, ts):
        return self.plan_row(question, event["forecaster_id"], Row(ts))

    def plan_row(self, question, forecaster, row):
        if row.ts > question.cutoff:
            raise RefusedError("too_late")
        if question.final or row.ts < question.ts - self.durations.get("late_after", math.inf):
            raise RefusedError("too_late")
        latest = question.latest(forecaster)
        if latest and row.ts < latest.ts:
            raise StaleError

        def change():
            kept, row.version = question.seats.get(forecaster, []), question.version
            if row.shares:
                self.observe(question, forecaster, row)
            if len(kept) == ROWS_KEPT:
                rows = question.archives.setdefault(forecaster, [])
                archive(rows, kept.pop(0), kept[0], question.first_forecast)
            question.seats[forecaster] = sorted([*kept, row], key=in_time)
            by_rule = question.details.get("closes_at") is None and question.status == "open"
            full = len(self.standing(question)) >= (self.rules.close_at_crowd or math.inf)
            if by_rule and full and not question.closed:
                question.closes_by_rule = min(question.closes_by_rule or math.inf, question.ts)
                question.closed = True

        return change

    def plan_resolve(self, question, event, ts):
        outcome = event["outcome"]
        if isinstance(outcome, int):
            outcome = spelled(outcome, question)
        if outcome is not None and outcome not in question.outcomes:
            raise RefusedError("unknown_outcome")

        def change():
            if "ts" in event or question.resolved_at is None:
                question.resolved_at = ts
            question.status = "annulled" if outcome is None else "resolved"
            question.outcome = outcome
            note_closing(question)

        return change

    def plan_reopen(self, question, event, ts):
        def change():
            question.status, question.outcome, question.resolved_at = "open", None, None
            note_closing(question)

        return change

    def set_factor(self, forecaster, factor, ts):
        if ts < self.factors.get(forecaster, [ts])[0]:
            raise StaleError
        if self.factor(forecaster, factor) == self.factor(forecaster):
            self.factors[forecaster] = ts, factor
            return
        seated = [name for name, question in self.questions.items() if forecaster in question.seats]
        for name in seated:
            self.pass_deadlines(name, lambda due: due < ts)
        seated = [name for name in seated if name in self.questions]
        for name in seated:
            self.seal(name, ts)
        self.factors[forecaster] = ts, factor
        for name in seated:
            self.advance(name, ts, functools.partial(self.forget_base, name))

    def forget_base(self, name):
        self.questions[name].base = None

    def factor(self, forecaster, *given):
        """With the event's factor that stands, or else with the one given."""
        factor = given[0] if given else self.factors.get(forecaster, [0, None])[1]
        return self.rules.weights.forecasters.get(forecaster, 1) if factor is None else factor

    def erase(self, name, forecaster, ts):
        scope = name, forecaster
        self.erased_at[scope] = max(ts, self.erased_at.get(scope, ts))
        for other, question in list(self.questions.items()):
            if name not in (None, other):
                continue
            if forecaster is None or forecaster in question.seats:
                self.pass_deadlines(other, lambda due: due < ts)
            if other not in self.questions:
                continue
            if forecaster is None:
                question.version = self.erased_versions[name] = question.version + 1
                question.ts = max(question.ts, ts)
                question.seats, question.details = {}, {"tags": question.details.get("tags")}
                self.close_alerts(name, "erased")
                del self.questions[name]
            elif forecaster in question.seats:
                self.advance(other, ts, functools.partial(unseat, question, forecaster))

    def weight(self, question, forecaster, row):
        weights = self.rules.weights
        weight = self.factor(forecaster) * weights.groups.get(row.group, 1)
        if weights.certainty:
            certainty = 1 - entropy(row.shares.values()) / math.log2(len(question.outcomes))
            weight *= max(certainty, CERTAINTY_FLOOR)
        if weights.recency:
            weight *= max(row.ts - question.opened, 1)
        return weight * row.weight

    def standing(self, question):
        rows = {forecaster: question.latest(forecaster) for forecaster in question.seats}
        return {
            forecaster: row
            for forecaster, row in rows.items()
            if row and row.shares and self.weight(question, forecaster, row)
            if not question.has_passed(question.expiry(row))
        }

    def shown(self, question):
        numbers = self.numbers(question)
        return numbers | NO_NUMBERS if question.embargoed else numbers

    def numbers(self, question):
        forecasts, weights = [], []
        for forecaster, row in self.standing(question).items():
            forecasts.append([row.shares.get(name, 0.0) for name in question.outcomes])
            weights.append(self.weight(question, forecaster, row))
        if len(forecasts) < max(self.rules.withhold_below, 1):
            return {"forecasters": len(forecasts)} | NO_NUMBERS
        average, vote, borda = (
            np.average([share(row) for row in forecasts], axis=0, weights=weights).tolist()
            for share in (list, ballot, borda_shares)
        )
        distance, deviations = hull_distance(vote, forecasts), np.subtract(forecasts, average)
        return {
            "forecasters": len(forecasts),
            "average": average,
            "vote": vote,
            "borda": borda,
            "spread": np.sqrt(np.average(deviations**2, axis=0, weights=weights)).tolist(),
            "entropy_gap": entropy(vote) - entropy(average),
            "disagree": not set(favourites(vote)) & set(favourites(average)),
            "hull": {
                "outside": distance > 0,
                "distance": distance,
                "low": np.min(forecasts, axis=0).tolist(),
                "high": np.max(forecasts, axis=0).tolist(),
            },
        }

    def observe(self, question, forecaster, row):
        """Add a forecast to the shifts' runs, before it stands."""
        question.first_forecast = first = min(question.first_forecast, row.ts)
        crowd = self.standing(question)
        rows = list(crowd.values())
        earlier = [one for one in question.seats.get(forecaster, []) if one.shares]
        heard = earlier[-1].version if earlier else 0
        if not rows or question.status != "open" or "shift" not in self.rules.alert_kinds:
            return
        then, size = np.mean([one.ts for one in rows]), len(rows)
        if row.ts - then < 3600 or heard > np.mean([one.version for one in rows]):
            return
        if not self.weight(question, forecaster, row):
            return
        fresh = min(2 * (then - first) / max(row.ts - first, 1), 1)
        bar = 0.6 + math.sqrt(len({*crowd, forecaster})) / 8 + 4.5 * fresh**2
        best = 1
        for name in question.outcomes:
            said = sorted(one.shares.get(name, 0) for one in rows)
            said = said[1:-1] if size > 2 else said
            gap = (row.shares[name] - np.mean(said)) / math.sqrt(np.var(said) + 0.04 + 0.1 / size)
            if earlier:
                gap += row.shares[name] - earlier[-1].shares.get(name, 0)
            step = (min(max(gap, -1), 1) - 0.3) / bar
            run, start = question.runs.pop(name, (0, 0))
            if run and heard >= start:
                if step > run + TIE and question.alerts.get("shift", [0, None])[1] != name:
                    run = 0
                else:
                    step = min(step, 0)
            start = start if run else question.version
            run = min(run + step, 0.35) if size < 3 else run + step
            if step > TIE and run > best + TIE:
                question.shifted, best = name, run
            if run >= TIE:
                question.runs[name] = min(run, 2), start

    def review(self, name):
        question, rules = self.questions[name], self.rules
        numbers = self.numbers(question)
        enough = numbers["forecasters"] >= max(rules.min_crowd, rules.withhold_below)
        for kind in KINDS:
            bars = {
                question.status: question.status != "open",
                "withheld": question.embargoed,
                "crowd": not enough,
                "disabled": kind not in rules.alert_kinds,
            }
            barred = next((reason for reason, holds in bars.items() if holds), None)
            if kind in question.alerts:
                outcome = question.alerts[kind][1]
                reason = barred or getattr(self, f"{kind}_ends")(question, numbers, outcome)
                if not reason:
                    continue
                self.announce(name, kind, "closed", reason)
            if not barred and (outcome := getattr(self, f"{kind}_begins")(question, numbers)):
                suffix = "" if kind == "escape" else f":{kind}"
                question.alerts[kind] = f"{name}:{question.version}{suffix}", outcome
                self.announce(name, kind, "opened")
        question.shifted = None

    def escape_begins(self, question, numbers):
        best = favourites(numbers["vote"])
        beyond = numbers["hull"]["distance"] - self.rules.margin >= TIE
        return question.outcomes[best[0]] if beyond and len(best) == 1 else None

    def escape_ends(self, question, numbers, outcome):
        if not numbers["hull"]["outside"]:
            return "returned"
        return (
            None if question.outcomes.index(outcome) in favourites(numbers["vote"]) else "switched"
        )

    def shift_begins(self, question, numbers):
        if question.shifted:
            question.runs[question.shifted] = 2, question.runs[question.shifted][1]
        return question.shifted

    def shift_ends(self, question, numbers, outcome):
        return None if outcome in question.runs else "settled"

    def move_begins(self, question, numbers):
        now = dict(zip(question.outcomes, numbers["average"], strict=True))
        outcome = question.base and risen(question.base[0], now, self.rules.move)
        if outcome:
            start, since = question.base[0].get(outcome, 0.0), question.base[1]
            question.move = {"start": start, "since": since, "at": question.ts}
        if outcome or not question.base:
            question.base = now, question.ts
        return outcome

    def move_ends(self, question, numbers, outcome):
        if question.ts - question.move["at"] >= 3600:
            return "settled"
        now = dict(zip(question.outcomes, numbers["average"], strict=True))
        if not question.base or now[outcome] > question.base[0][outcome] + TIE:
            question.base = now, question.ts
        return risen(question.base[0], now, 2 * self.rules.move) and "switched"

    def announce(self, name, kind, state, reason=None):
        question = self.questions[name]
        (alert_id, outcome), numbers = question.alerts[kind], self.shown(question)
        hull, j = numbers["hull"], question.outcomes.index(outcome)
        alert = {key: numbers[key] for key in ("forecasters", "average", "vote")}
        alert |= self.heading(name) | {"alert_id": alert_id, "state": state, "outcome": outcome}
        alert["distance"] = hull and hull["distance"]
        alert["lead"] = hull and numbers["vote"][j] - hull["high"][j]
        alert["kind"], alert["reason"] = kind, reason
        alert["right"] = outcome == question.outcome if reason == "resolved" else None
        for key in "start", "since":
            alert[key] = question.move[key] if kind == "move" and hull else None
        self.alerts.append(alert | {"threshold": None, "unit": None})
        if state == "closed":
            del question.alerts[kind]

    def heading(self, name):
        question = self.questions[name]
        return {
            "question_id": name,
            "version": question.version,
            "ts": question.ts,
            "title": question.details.get("title"),
            "outcomes": list(question.outcomes),
            "tags": question.details.get("tags") or [],
        }

    def aggregate(self, name):
        question = self.questions[name]
        numbers = self.shown(question)
        rest = {
            "status": question.status,
            "alert_id": question.alerts.get("escape", [None])[0],
            "ordered": bool(question.details.get("ordered")),
            "kind": question.details.get("kind"),
            "closes_at": question.closes_at,
            "closed": question.closed and question.status == "open",
            "reveal_at": question.details.get("reveal_at"),
            "embargoed": question.embargoed,
            "resolved_at": question.resolved_at,
            "outcome": question.outcome,
            "scores": self.scores(question, numbers),
            "numeric": None,
            "pools": {},
            "by_group": {},
            "withheld": question.embargoed
            or 0 < numbers["forecasters"] < self.rules.withhold_below,
        }
        return self.heading(name) | numbers | rest

    def today(self, question):
        when = {"day": question.day, "version": question.version}
        return when | self.numbers(question) | {"outcomes": list(question.outcomes)}

    def history(self, name):
        question = self.questions[name]
        days = [] if question.day is None else [*question.sealed, self.today(question)]
        return [
            in_order(day | NO_NUMBERS if question.embargoed else day, question.outcomes)
            for day in days
        ]

    def scores(self, question, final):
        if question.status != "resolved" or final["average"] is None:
            return None
        sealed = [in_order(day, question.outcomes) for day in question.sealed]
        first = sealed[0]["day"] if sealed else question.day
        final_from = min(int(question.cutoff // DAY), question.day)
        pictures = []
        for day in range(min(first, final_from), int(question.resolved_at // DAY) + 1):
            if day >= final_from:
                pictures.append(final)
            else:
                pictures.append([past for past in sealed if past["day"] <= day][-1])
        pictures = [picture for picture in pictures if picture["average"]]
        happened = question.outcomes.index(question.outcome)
        ordered = question.details.get("ordered")
        scores = {"days": len(pictures)}
        for pool in "average", "vote", "borda":
            at_end = score(final[pool], happened, ordered)
            each = [score(picture[pool], happened, ordered) for picture in pictures]
            daily = {
                key: None if value is None else float(np.mean([one[key] for one in each]))
                for key, value in at_end.items()
            }
            scores[pool] = {"final": at_end, "daily": daily}
        return scores


def risen(base, now, least):
    rises = {name: share - base.get(name, 0) for name, share in now.items()}
    most = max(rises.values())
    return (
        next(n for n, rise in rises.items() if most - rise <= TIE) if most > least - TIE else None
    )


def note_closing(question):
    question.closed |= question.closes_at is not None and question.has_passed(question.closes_at)


def unseat(question, forecaster):
    del question.seats[forecaster]
    question.archives.pop(forecaster, None)
    question.base = None


def archive(rows, dropped, successor, first_forecast):
    """Keep each step's last row, and up to nine a day by which the forecaster comes or goes."""
    latest, day = max(rows, key=in_time, default=None), dropped.ts // DAY
    covered = latest and latest.shares and latest.expires_at == math.inf
    stays = dropped.shares and successor.ts <= dropped.expires_at
    changes, earlier = bool(not stays if covered else dropped.shares), 0
    age, later = (int(max(row.ts - first_forecast, 0) // 60) for row in (dropped, successor))
    step = 2 ** max(age.bit_length() - 3, 0)  # in minutes, for the first two days
    is_last = successor.ts // DAY > day or (age < 2 * DAY / 60 and later // step > age // step)
    if latest and in_time(dropped) < in_time(latest):
        earlier = 9
    elif latest and latest.ts // DAY == day:
        earlier = min(latest.earlier + changes, 9)
    if is_last or (earlier < 9 and changes):
        expires_at = math.inf if stays else dropped.expires_at
        rows.append(replace(dropped, expires_at=expires_at, earlier=earlier))


def in_order(day, outcomes):
    """A past day's numbers for today's outcomes, of which those added since had 0."""
    day = {"numeric": None} | day
    then = day.pop("outcomes")
    del day["spread"]  # which a sealed day does not keep

    def arrange(shares):
        return [dict(zip(then, shares, strict=True)).get(name, 0.0) for name in outcomes]

    if day["hull"]:
        day |= {pool: arrange(day[pool]) for pool in ("average", "vote", "borda")}
        day["hull"] = day["hull"] | {end: arrange(day["hull"][end]) for end in ("low", "high")}
    return day


def new_outcomes(question, event):
    """A question's outcomes after this event, and the one that each present outcome becomes."""
    old, renames, removes = question.outcomes, event.get("renames", {}), event.get("removes", {})
    for name, new in renames.items():
        if name not in old and new not in old:
            raise RefusedError("unknown_outcome")
        if name in old and new in old and name != new:
            raise RefusedError("outcomes_conflict")
    for name, heir in removes.items():
        if name not in old and "outcomes" not in event:
            raise RefusedError("unknown_outcome")
        if name in renames or heir in removes:
            raise RefusedError("outcomes_conflict")
    staying = [renames.get(name, name) for name in old if name not in removes]
    new, aliases = event.get("outcomes", staying), {}
    if question.named_by == "list":
        fits, aliases = len(new) == len(staying), dict(zip(staying, new, strict=False))
    elif question.named_by == "question":
        fits = new[: len(staying)] == staying
    else:
        fits = set(staying) <= set(new)
    if not fits or len(set(staying)) < len(staying):
        raise RefusedError("outcomes_conflict")
    successors = {name: name for name in old}
    for step in removes, renames, aliases:
        successors = {name: step.get(now, now) for name, now in successors.items()}
    if not set(successors.values()) <= set(new):
        raise RefusedError("unknown_outcome")
    if len(new) == 1:
        raise RefusedError("outcomes_conflict")
    return list(new), successors


def rename(question, names, outcomes):
    """Give all that is said of each outcome to its successor."""

    def merged(shares):
        sums = {}
        for name, share in shares.items():
            sums[names[name]] = min(sums.get(names[name], 0) + share, 1.0)
        return sums

    def rearranged(numbers):
        return list(merged(dict(zip(day["outcomes"], numbers, strict=True))).values())

    question.outcomes = outcomes
    if all(name == successor for name, successor in names.items()):
        return
    for rows in *question.seats.values(), *question.archives.values():
        for row in rows:
            row.shares = row.shares and merged(row.shares)
    for day in question.sealed:
        if hull := day["hull"]:
            day |= {pool: rearranged(day[pool]) for pool in ("average", "vote", "borda")}
            day["hull"] = hull | {end: rearranged(hull[end]) for end in ("low", "high")}
        day["outcomes"] = list(merged(dict.fromkeys(day["outcomes"], 0)))
    question.outcome = names.get(question.outcome)
    question.alerts = {kind: (id_, names[o]) for kind, (id_, o) in question.alerts.items()}
    runs, question.runs = question.runs, {}
    for name, successor in names.items():
        if name in runs and runs[name][0] > question.runs.get(successor, [0])[0] + TIE:
            question.runs[successor] = runs[name]
    if question.base:
        question.base = merged(question.base[0]), question.base[1]


def spelled(truth, question):
    """The outcome that a resolution of 1, 0, true or false stands for."""
    name, yes = str(truth).lower(), affirmative(question.outcomes)
    if name in question.outcomes or not yes or question.named_by == "list":
        return name
    [no] = set(question.outcomes) - {yes}
    return name if no.lower() not in ("no", "false", "0") else yes if truth else no


def check_numbers(event):
    given = event.get("probabilities", [])
    numbers = list(given.values() if isinstance(given, dict) else given)
    if numbers and abs(sum(numbers) - 1) - 0.05 >= TIE:
        raise RefusedError("invalid_estimate")
    if not all(-TIE <= number <= 1 + TIE for number in [*numbers, event.get("probability", 0)]):
        raise RefusedError("invalid_estimate")


def read_estimate(event, outcomes):
    given = event.get("probabilities")
    if "probability" in event:
        yes, chance = affirmative(outcomes), event["probability"]
        if yes is None:
            raise RefusedError("invalid_estimate")
        given = {name: chance if name == yes else 1 - chance for name in outcomes}
    elif "choice" in event:
        given = {event["choice"]: 1}
    elif "ranking" in event:
        given = {name: points for points, name in enumerate(reversed(event["ranking"]))}
    elif isinstance(given, list):
        if len(given) != len(outcomes):
            raise RefusedError("invalid_estimate")
        given = dict(zip(outcomes, given, strict=True))
    if not given.keys() <= set(outcomes):
        raise RefusedError("unknown_outcome")
    if "ranking" in event and sorted(event["ranking"]) != sorted(outcomes):
        raise RefusedError("invalid_estimate")
    check_numbers(event)
    return {name: given.get(name, 0) / sum(given.values()) for name in outcomes}
