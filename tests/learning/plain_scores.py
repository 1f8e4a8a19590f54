"""Forecasters' own scores as docs/learning.md gives them: slowly, with a loop over every day."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tests.numeric import plain
from tests.numeric.reference import NumericReference, inward, is_numeric
from tests.reference import DAY, ROWS_KEPT, favourites, in_time

DOUBT = 20


class Scorer(NumericReference):
    """`published` and `ranked` have the scores of the retired questions."""

    def __init__(self, rules):
        super().__init__(rules, watching=False)
        self.published, self.ranked = {}, {}

    def plan_row(self, question, forecaster, row):
        change = super().plan_row(question, forecaster, row)

        def noting():
            kept, ended = question.seats.get(forecaster, []), question.status != "open"
            if ended and len(kept) == ROWS_KEPT and [kept[0]] == rows_of(question, forecaster)[-1:]:
                question.archives["spare", forecaster] = [replace(kept[0])]  # their last word stays
            change()
            if ended:
                vars(question).setdefault("hindsight", set()).add(row.version)

        return noting

    def pass_deadlines(self, name, reached):
        question = self.questions.get(name)
        super().pass_deadlines(name, reached)
        if question and name not in self.questions:
            self.published |= (scores := self.scores_of(name, question))
            self.ranked |= scores

    def erase(self, name, forecaster, ts):
        super().erase(name, forecaster, ts)
        for other, question in self.questions.items():
            if name in (None, other):
                question.archives.pop(("spare", forecaster), None)
        for key in list(self.ranked):
            if name in (None, key[0]) and forecaster in (None, key[1]):
                self.published.pop(key, None)
                if name is None:
                    del self.ranked[key]

    def ranked_scores(self):
        shown = {key: score for key, score in self.ranked.items() if self.factor(key[1])}
        return shown | self.live_scores()

    def live_scores(self):
        found = (self.scores_of(name, question) for name, question in self.questions.items())
        return {key: score for some in found for key, score in some.items()}

    def scores_of(self, name, question):
        if question.status != "resolved" or question.embargoed:
            return {}
        stands = {who: list(self.stands(question, who)) for who in question.seats}
        if not any(stands.values()):
            return {}
        if is_numeric(question):
            last_words = [own[-1][2] for own in stands.values() if own]
            scoring = Numeric(float(inward(question.axis, question.value)), last_words)
        else:
            scoring = Categorical(question.outcomes.index(question.outcome))
        scores = by_day(stands, question.cutoff, scoring, self.rules.withhold_below)
        tags = question.details.get("tags")
        return {(name, who): score | {"tags": tags or []} for who, score in scores.items()}

    def stands(self, question, forecaster):
        rows = rows_of(question, forecaster)
        for row, until in zip(rows, [*(row.ts for row in rows[1:]), question.cutoff], strict=False):
            if row.shares and self.weight(question, forecaster, row):
                forecast = np.array([row.shares.get(name, 0.0) for name in question.outcomes])
                yield row.ts, min(until, row.expires_at), getattr(row, "inward", forecast)


def rows_of(question, forecaster):
    kept = question.archives.get(forecaster, []) + question.archives.get(("spare", forecaster), [])
    rows = {row.version: row for row in kept + question.seats.get(forecaster, [])}
    late = vars(question).get("hindsight", ())
    early = (row for row in rows.values() if row.ts <= question.cutoff and row.version not in late)
    return sorted(early, key=in_time)


class Categorical:
    def __init__(self, happened):
        self.happened = happened

    def loss(self, forecast):
        return float(((forecast - np.eye(len(forecast))[self.happened]) ** 2).sum())

    def crowd_loss(self, forecasts):
        return self.loss(np.mean(forecasts, axis=0))

    def figures(self, forecasts, longest):
        best = favourites(longest)
        return {
            "brier": np.mean([self.loss(one) for one in forecasts]),
            "log_score": np.mean([-math.log(max(one[self.happened], 0.001)) for one in forecasts]),
            "stated": max(longest),
            "happened": (self.happened in best) / len(best),
        }


class Numeric:
    def __init__(self, value, last_words):
        self.value, self.ruler = value, plain.ruler(last_words)

    def loss(self, quantiles):
        return plain.scaled_wis(quantiles, self.value, *self.ruler)

    def crowd_loss(self, forecasts):
        centre, scale = self.ruler
        if not scale:
            return None
        mean = np.arcsinh((np.array(forecasts) - centre) / scale).clip(-4, 4).mean(axis=0)
        return plain.wis(mean, np.arcsinh((self.value - centre) / scale))

    def figures(self, forecasts, longest):
        return {
            "wis": np.mean([plain.wis(one, self.value) for one in forecasts]),
            "scaled_wis": np.mean([self.loss(one) for one in forecasts]) if self.ruler[1] else None,
            "held": [longest[k] <= self.value <= longest[-1 - k] for k in (6, 2)],
        }


def by_day(stands, cutoff, scoring, withhold_below=0):
    """`stands` has each forecaster's (from, until, forecast) in order."""
    start = min(own[0][0] for own in stands.values() if own)
    if cutoff - start >= 2 * DAY:
        start, cutoff, length = start - start % DAY, cutoff - 3600, DAY
    else:
        length = max(math.ceil((cutoff - start) * 1e6 / 24) / 1e6, 60)
    begins = [start + n * length for n in range(max(math.ceil((cutoff - start) / length), 1))]
    days = []
    for begin, end in zip(begins, [*begins[1:], math.inf], strict=True):
        crowd = {
            who: forecast
            for who, own in stands.items()
            for since, until, forecast in own
            if since < end and (until > begin or since >= begin)
        }
        if len(crowd) >= max(withhold_below, 1):
            days.append((crowd, scoring.crowd_loss([*crowd.values()]) if len(crowd) > 2 else None))
    scores = {}
    for who in {who for crowd, _ in days for who in crowd}:
        own = [(crowd[who], loss) for crowd, loss in days if who in crowd]
        gains = [loss - scoring.loss(forecast) for forecast, loss in own if loss is not None]
        forecasts = [forecast for forecast, _ in own]
        longest = max(forecasts, key=lambda one: sum(one is other for other in forecasts))
        scores[who] = scoring.figures(forecasts, longest) | {
            "days": math.ceil(len(own) * length / DAY - 1e-9),
            "coverage": len(own) / len(days),
            "difference": float(np.clip(np.mean(gains), -2, 2)) if gains else None,
            "compared": len(gains) / max(sum(loss is not None for _, loss in days), 1),
        }
    return scores


def records(scores, tag=None):
    """Each ranked forecaster's scores."""
    own = defaultdict(list)
    for (_, who), score in scores.items():
        if score["compared"] and tag in (None, *score["tags"]):
            own[who].append(score)
    return own


def leaderboard(scores, tag=None):
    """Rows by id."""
    own, rows = records(scores, tag), {}
    gains = {who: [s["difference"] * s["compared"] for s in some] for who, some in own.items()}
    compared = {who: sum(s["compared"] for s in some) for who, some in own.items()}
    sizes = {who: len(some) + DOUBT for who, some in own.items()}
    typical = sum(sum(gains[who]) / sizes[who] for who in own)
    typical /= sum(compared[who] / sizes[who] for who in own) or 1
    for who, some in own.items():
        score = (sum(gains[who]) + typical * (sizes[who] - compared[who])) / sizes[who]
        reach = 1.96 * math.sqrt(len(some) * np.var(gains[who]) + 1) / sizes[who]
        rows[who] = {"questions": len(some), "score": score}
        rows[who] |= {"low": score - reach, "high": score + reach}
        rows[who]["difference"] = sum(gains[who]) / compared[who]
        for field in "coverage", "brier", "log_score", "scaled_wis":
            given = [s[field] for s in some if field in s]
            rows[who][field] = np.mean(given) if given else None
    return rows


def calibration(some):
    """Of one forecaster's scores: questions, stated and happened in each bin, end to end."""
    bins = defaultdict(list)
    for score in some:
        if "held" in score:
            bins[50].append((0.5, score["held"][0]))
            bins[90].append((0.9, score["held"][1]))
        else:
            tenth = min(int(10 * score["stated"] + 1e-5), 9)
            bins[tenth].append((score["stated"], score["happened"]))
    return [x for _, pairs in sorted(bins.items()) for x in (len(pairs), *np.mean(pairs, axis=0))]
