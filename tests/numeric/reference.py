"""The plain reference, taught numeric questions, groups and more pools.

A threshold is handled by dressing its question up as the yes-or-no one, and asking the reference.
"""

import contextlib
import math
from dataclasses import dataclass

import msgspec
import numpy as np

from tests.numeric import plain
from tests.reference import DAY, NO_NUMBERS, Question, Reference, RefusedError, Row

FORMS = "quantiles", "cdf", "bins", "samples", "value"
POOLS = "average", "median", "low", "high"
SIDES = ["above", "not above"]
OPEN_AXIS = {"min": None, "max": None, "scale": "linear", "unit": None}
WATCHED = "alerts", "runs", "shifted", "base", "move"
SOMETHING = {"numeric": 1.0}  # in place of a row's shares, as a withdrawal has none


@dataclass
class NumericRow(Row):
    inward: np.ndarray | None = None
    quantiles: list | None = None


def is_numeric(question):
    return hasattr(question, "axis")


def inward(axis, values):
    return np.log(values) if axis["scale"] == "log" else np.array(values, float)


def outward(axis, values):
    return (np.exp(values) if axis["scale"] == "log" else np.array(values, float)).tolist()


def clip(axis, values):
    return np.clip(values, *bounds(axis))


def bounds(axis):
    low, high = axis["min"], axis["max"]
    return -math.inf if low is None else low, math.inf if high is None else high


def is_within(axis, value):
    return clip(axis, value) == value and (axis["scale"] == "linear" or value > 0)


def rows_of(question):
    kept = *question.seats.values(), *question.archives.values()
    return [row for rows in kept for row in rows if row.shares]


def read_estimate(event, axis):
    form = next(form for form in FORMS if form in event)
    given = event[form]
    if form == "quantiles":
        valid, values = all(0 < float(level) < 1 for level in given), list(given.values())
    elif form == "cdf":
        valid, values = given["p"] == sorted(given["p"]), given["x"]
    elif form == "bins":
        valid, values = True, [edge for edge in given["edges"] if edge is not None]
    else:
        valid, values = True, np.atleast_1d(given)
    if not valid or (axis["scale"] == "log" and min(values) <= 0):
        raise RefusedError("invalid_estimate")
    return plain.convert(form, given, axis["min"], axis["max"], axis["scale"] == "log")


class NumericReference(Reference):
    """`own_pools` are the functions that the rule `pools` names."""

    def __init__(self, rules, watching=True, own_pools=None):
        super().__init__(rules, watching)
        self.own_pools, self.threshold, self.group = own_pools, None, None

    @contextlib.contextmanager
    def at(self, question, threshold, *more_rows):
        rows, watched = [*rows_of(question), *more_rows], question.thresholds[threshold]
        for row in rows:
            chance = plain.above(row.inward, float(inward(question.axis, threshold)))
            row.shares = dict(zip(SIDES, (chance, 1 - chance), strict=True))
        if question.base is None:  # as an erasure leaves it
            for other in question.thresholds.values():
                other["base"] = None
        vars(question).update(watched, outcomes=SIDES)
        outcome, self.threshold = question.outcome, threshold
        if question.status == "resolved":
            question.outcome = SIDES[question.value <= threshold]
        yield
        watched.update({key: getattr(question, key) for key in WATCHED})
        question.outcomes, question.outcome, question.base, self.threshold = [], outcome, True, None
        self.gather_alerts(question)

    def gather_alerts(self, question):
        each = question.thresholds.items()
        question.alerts = {(t, k): a for t, own in each for k, a in own["alerts"].items()}

    def is_whole(self, question):
        return is_numeric(question) and self.threshold is None

    def first(self, name, event, ts):
        if "numeric" not in event and not (event.keys() & FORMS and "type" not in event):
            return super().first(name, event, ts)
        question = Question([], "question", ts, self.erased_versions.get(name, 0), ts)
        question.name, question.axis, question.thresholds = name, OPEN_AXIS, {}
        self.apply_close_after(question)
        return question

    def plan_question(self, question, event, ts):
        if event.keys() & (
            {"outcomes", "renames", "removes"} if is_numeric(question) else {"numeric"}
        ):
            raise RefusedError("outcomes_conflict")
        if not is_numeric(question):
            return super().plan_question(question, event, ts)
        old, axis = question.axis, question.axis | event.get("numeric", {})
        thresholds = sorted(event.get("thresholds", question.thresholds))
        if question.status == "resolved" and not is_within(axis, question.value):
            raise RefusedError("outcomes_conflict")
        if not all(is_within(axis, clip(axis, row.quantiles[0])) for row in rows_of(question)):
            raise RefusedError("outcomes_conflict")
        declare = super().plan_question(question, event | {"outcomes": []}, ts)

        def change():
            details = {key: event[key] for key in event.keys() & {"title", "tags"}}
            question.details |= details
            question.axis = old | {"unit": axis["unit"]}
            for gone in sorted(question.thresholds.keys() - set(thresholds)):
                with self.at(question, gone):
                    super(NumericReference, self).close_alerts(question.name, "removed")
            fresh = dict.fromkeys(WATCHED)
            question.axis, question.thresholds = (
                axis,
                {
                    t: question.thresholds.get(t) or fresh | {"alerts": {}, "runs": {}}
                    for t in thresholds
                },
            )
            self.gather_alerts(question)
            for row in rows_of(question):
                if (old["scale"], axis["scale"]) == ("log", "linear"):
                    row.quantiles = [float(f"{value:.12g}") for value in row.quantiles]
                clipped = clip(axis, row.quantiles)
                same = (clipped == row.quantiles) & (axis["scale"] == old["scale"])
                row.inward = np.where(same, row.inward, inward(axis, clipped))
                row.quantiles = outward(axis, row.inward)
            for day in question.sealed:
                for pool, values in day["numeric"].items():
                    if values:
                        values = clip(axis, values)
                        positive = (values > 0) | (axis["scale"] == "linear")
                        day["numeric"][pool] = np.where(positive, values, 1e-100).tolist()
            declare()

        return change

    def plan_forecast(self, question, event, ts):
        if is_numeric(question) != bool(event.keys() & FORMS):
            raise RefusedError("invalid_estimate")
        if not is_numeric(question):
            return super().plan_forecast(question, event, ts)
        row = NumericRow(ts, SOMETHING, event.get("weight", 1.0), event.get("group"))
        row.inward = read_estimate(event, question.axis)
        row.quantiles = outward(question.axis, row.inward)
        row.expires_at = event.get("expires_at", ts + self.durations.get("expire_after", math.inf))
        return self.plan_row(question, event["forecaster_id"], row)

    def plan_resolve(self, question, event, ts):
        value = event.get("value")
        if event.get("outcome" if is_numeric(question) else "value") is not None:
            raise RefusedError("invalid_field")
        if not is_numeric(question):
            return super().plan_resolve(question, {"outcome": None} | event, ts)
        if value is not None and not is_within(question.axis, value):
            raise RefusedError("invalid_field")
        annul = super().plan_resolve(question, event | {"outcome": None}, ts)

        def change():
            annul()
            if value is not None:
                question.status, question.value = "resolved", value

        return change

    def weight(self, question, forecaster, row):
        if self.group not in (None, row.group):
            return 0
        rules = self.rules
        if is_numeric(question):
            weights = msgspec.structs.replace(rules.weights, certainty=False)
            self.rules = msgspec.structs.replace(rules, weights=weights)
        weight, self.rules = super().weight(question, forecaster, row), rules
        return weight

    def observe(self, question, forecaster, row):
        if not is_numeric(question):
            return super().observe(question, forecaster, row)
        question.first_forecast = min(question.first_forecast, row.ts)
        for threshold in question.thresholds:
            with self.at(question, threshold, row):
                super().observe(question, forecaster, row)
        return None

    def for_each_part(self, name, work):
        question = self.questions[name]
        if not is_numeric(question):
            work()
        for threshold in getattr(question, "thresholds", ()):
            with self.at(question, threshold):
                work()

    def review(self, name):
        self.for_each_part(name, lambda: Reference.review(self, name))

    def forget_base(self, name):
        self.for_each_part(name, lambda: Reference.forget_base(self, name))

    def close_alerts(self, name, reason):
        self.for_each_part(name, lambda: Reference.close_alerts(self, name, reason))

    def announce(self, name, kind, state, reason=None):
        question = self.questions[name]
        if self.threshold is not None and state == "opened":
            alert_id, outcome = question.alerts[kind]
            question.alerts[kind] = f"{alert_id}:{self.threshold}", outcome
        super().announce(name, kind, state, reason)
        if self.threshold is not None:
            self.alerts[-1] |= {"threshold": self.threshold, "unit": question.axis["unit"]}

    def crowd(self, question):
        """Its rows in the order that they came, and their weights."""
        standing = sorted(self.standing(question).items(), key=lambda pair: pair[1].version)
        weights = [self.weight(question, *pair) for pair in standing]
        return [row for _, row in standing], np.array(weights)

    def numbers(self, question):
        if not self.is_whole(question):
            return super().numbers(question)
        (rows, weights), pools = self.crowd(question), dict.fromkeys(POOLS)
        if len(rows) >= max(self.rules.withhold_below, 1):
            pooled = plain.pool([row.inward for row in rows], weights)
            pools = {pool: outward(question.axis, pooled[pool]) for pool in POOLS}
        return NO_NUMBERS | {"forecasters": len(rows), "numeric": pools}

    def shown(self, question):
        numbers = super().shown(question)
        if self.is_whole(question) and question.embargoed:
            numbers["numeric"] = dict.fromkeys(POOLS)
        return numbers

    def history(self, name):
        days, question = super().history(name), self.questions[name]
        hidden = is_numeric(question) and question.embargoed
        return [day | {"numeric": dict.fromkeys(POOLS)} if hidden else day for day in days]

    def aggregate(self, name):
        question = self.questions[name]
        aggregate = super().aggregate(name) | self.pools_and_groups(question)
        if not is_numeric(question):
            return aggregate
        thresholds, resolved = [], question.status == "resolved"
        for threshold in question.thresholds:
            with self.at(question, threshold):
                numbers = self.shown(question)
                hull, own = numbers["hull"] or {}, {"at": threshold}
                for key in "average", "vote", "low", "high":
                    own[key] = ((numbers | hull).get(key) or [None])[0]
                own["distance"] = hull.get("distance")
                thresholds.append(own | {"alert_id": question.alerts.get("escape", [None])[0]})
        pools = self.shown(question)["numeric"]
        scored = resolved and pools["average"]
        numeric = {
            "levels": plain.LEVELS.tolist(),
            "thresholds": thresholds,
            "value": question.value if resolved else None,
            "scores": self.numeric_scores(question, pools) if scored else None,
        }
        aggregate["alert_id"] = next((t["alert_id"] for t in thresholds if t["alert_id"]), None)
        return aggregate | {"numeric": pools | question.axis | numeric}

    def numeric_scores(self, question, final):
        axis, final_from = question.axis, min(int(question.cutoff // DAY), question.day)
        first = question.sealed[0]["day"] if question.sealed else question.day
        days = [
            final
            if day >= final_from
            else [past for past in question.sealed if past["day"] <= day][-1]["numeric"]
            for day in range(min(first, final_from), int(question.resolved_at // DAY) + 1)
        ]
        days = [day for day in days if day["average"]]
        on = plain.ruler([row.inward for row in self.crowd(question)[0]])
        value, scores = float(inward(axis, question.value)), {"days": len(days)}
        for pool in "average", "median":
            last, each = inward(axis, final[pool]), [inward(axis, day[pool]) for day in days]
            scaled = [plain.scaled_wis(one, value, *on) for one in (last, *each)]
            near = np.isclose(last, value, rtol=1e-12, atol=0)
            scores[pool] = {
                "wis": float(plain.wis(last, value)),
                "scaled_wis": float(scaled[0]) if on[1] else None,
                "error": float(abs(last[11] - value)),
                "covered": {
                    width: bool(last[k] <= value <= last[22 - k] or near[k] or near[22 - k])
                    for width, k in (("50", 6), ("90", 2))
                },
                "daily_wis": float(np.mean([plain.wis(one, value) for one in each])),
                "daily_scaled_wis": float(np.mean(scaled[1:])) if on[1] else None,
            }
        return scores

    def pools_and_groups(self, question):
        fewest = max(self.rules.withhold_below, 1)
        sizes = {}
        for group in (*self.rules.publish_groups, None):
            self.group = group
            sizes[self.group] = len(self.standing(question))
        shown = [g for g in self.rules.publish_groups if sizes[g] >= fewest]
        if shown and 0 < sizes[None] - sum(sizes[g] for g in shown) < self.rules.withhold_below:
            shown.remove(min(shown, key=sizes.get))
        groups = {}
        for group in self.rules.publish_groups:
            self.group = group
            visible = self.group in shown and not question.embargoed
            numbers = self.numbers(question) if visible else {}
            numbers |= numbers.get("numeric") or {}
            groups[self.group] = {
                "forecasters": sizes[self.group],
                **{pool: numbers.get(pool) for pool in ("average", "vote", "borda", "median")},
                "pools": self.named_pools(question, visible),
                "withheld": question.embargoed or (sizes[self.group] > 0 and not visible),
            }
        self.group = None
        visible = sizes[None] >= fewest and not question.embargoed
        return {"pools": self.named_pools(question, visible), "by_group": groups}

    def named_pools(self, question, visible):
        if not visible or not self.rules.pools:
            return dict.fromkeys(self.rules.pools)
        rows, weights = self.crowd(question)
        if is_numeric(question):
            crowd = [row.quantiles for row in rows]
        else:
            crowd = [[row.shares.get(name, 0.0) for name in question.outcomes] for row in rows]
        axis = getattr(question, "axis", None)
        return {
            name: self.own_pools[name](np.array(crowd), weights, axis) for name in self.rules.pools
        }
