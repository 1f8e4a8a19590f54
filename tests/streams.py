"""Seeded streams of awkward events. The same seed and shape always give the same stream."""

import json
import random
from dataclasses import dataclass

import msgspec

from hullwatch.records import ALERT_KINDS
from hullwatch.rules import Rules, Weights

START = 1_750_000_000  # Unix seconds, in June 2025
# The fields that depend on lessons, and so on when those arrive. tests/learning checks them.
LEARNED = {"consensus", "probability", "level", "track_record"}


@dataclass(frozen=True)
class Shape:
    """What a stream is made of. The floats are shares of its events."""

    events: int = 300
    questions: int = 3
    forecasters: int = 9
    widths: tuple = (2, 2, 3, 4, 6)  # the numbers of outcomes to choose from
    administration: float = 0.08  # declarations, resolutions and reopenings
    withdrawals: float = 0.06
    erasures: float = 0.015
    disorder: float = 0.2
    mistakes: float = 0.04
    undated: float = 0.03  # with no `ts`
    weighted: float = 0.2
    timed: float = 0.0  # forecasts that expire; then there are also embargoes and ticks
    factors: float = 0.0  # then there are also tags, renames, removals, event ids and a stray field


SHAPES = {
    "mixed": Shape(),
    "lifecycle": Shape(questions=2, forecasters=6, administration=0.3, erasures=0.04),
    "revisions": Shape(events=700, questions=1, forecasters=4, erasures=0.003, disorder=0.3),
    "crowded": Shape(450, 1, 300, (2, 3, 5), administration=0.01, erasures=0.004),
    "wide": Shape(events=70, questions=2, forecasters=12, widths=(17, 64, 255, 256)),
    "weighted": Shape(questions=2, forecasters=6, withdrawals=0.2, erasures=0.08, weighted=0.9),
    "timed": Shape(events=500, questions=3, forecasters=7, administration=0.12, timed=0.4),
    "timed revisions": Shape(700, 1, 3, erasures=0.002, disorder=0.3, timed=0.5),
    "timed crowd": Shape(400, 1, 120, (2, 3), administration=0.02, erasures=0.004, timed=0.7),
    "timed many": Shape(events=700, questions=50, forecasters=5, administration=0.2, timed=0.2),
    "platform": Shape(500, 2, 7, (2, 3, 4, 6), administration=0.25, factors=0.05),
    "timed platform": Shape(600, 4, 6, (2, 3, 5), administration=0.15, timed=0.2, factors=0.04),
    "many": Shape(events=500, questions=60, forecasters=5),
}


def stream(seed, shape=SHAPES["mixed"]):
    """A list of (event, when it was received), with times in Unix seconds."""
    rng, now, events = random.Random(seed), START, []
    topics = [_Topic(f"q{number}", rng, shape) for number in range(shape.questions)]
    for _ in range(shape.events):
        now += rng.choices([0, 1, 600, 40_000, 300_000], [30, 30, 30, 4, 1])[0]
        event = rng.choice(topics).event(now)
        if rng.random() >= shape.undated:
            late = rng.random() < shape.disorder or event.get("type") == "resolve"
            event["ts"] = now - late * rng.choice([0, 1, 600, 5_000, 100_000, 400_000])
        if shape.factors and rng.random() < 0.3:
            event["event_id"] = f"e{len(events)}"
        if shape.factors and rng.random() < 0.02:
            event["comment"] = "which is no field"
        events.append((event, now))
    return events


def log_lines(seed, shape=SHAPES["mixed"]):
    """The same stream as the lines of an event log, each with its `ts`."""
    return [json.dumps({"ts": now} | event).encode() for event, now in stream(seed, shape)]


def timed_rules(seed):
    rng = random.Random(f"timed rules {seed}")
    return msgspec.structs.replace(
        some_rules(seed),
        expire_after=rng.choice([None, 600, "2d"]),
        close_after=rng.choice([None, None, "20d"]),
        close_at_crowd=rng.choice([None, None, 5]),
        retire_after=rng.choice([None, "4d", "12d"]),
    )


def rules_for(seed, shape):
    rules, rng = (timed_rules if shape.timed else some_rules)(seed), random.Random(f"more {seed}")
    if not shape.factors:
        return rules
    late_after = rng.choice([None, 600, "2d"])
    return msgspec.structs.replace(rules, strict=rng.random() < 0.3, late_after=late_after)


def some_rules(seed):
    rng = random.Random(f"rules {seed}")
    weights = Weights(
        certainty=rng.random() < 0.3,
        recency=rng.random() < 0.3,
        groups=rng.choice([{}, {"bots": 0, "novices": 0.25, "staff": 1}]),
        forecasters=rng.choice([{}, {"f0": 0, "f1": 0.5}]),
    )
    return Rules(
        min_crowd=rng.choice([1, 2, 3, 5]),
        margin=rng.choice([0, 0.02, 0.02, 0.1, 0.25]),
        withhold_below=rng.choice([0, 0, 0, 3]),
        weights=weights,
        move=rng.choice([0.2, 0.2, 0.05]),
        alert_kinds=rng.choice([ALERT_KINDS] * 4 + [("shift",), ("move", "escape")]),
    )


class _Topic:
    """Writes one question's events. It only guesses at the state, so some are refused."""

    def __init__(self, name, rng, shape):
        self.name, self.rng, self.shape = name, rng, shape
        self.start()

    def start(self):
        rng = self.rng
        width = rng.choice(self.shape.widths)
        self.names = ["yes", "no"] if width == 2 else [f"o{j}" for j in range(width)]
        self.style = rng.choice(["grid", "smooth", "flat", "timid", "retreat"])
        self.corners = [self.point(width) for _ in range(rng.choice([2, 3]))]
        self.named_by, self.said = None, {}

    def event(self, now):
        rng, shape = self.rng, self.shape
        who = f"f{rng.randrange(shape.forecasters)}"
        if shape.timed and rng.random() < 0.06:
            return {"type": "tick"} | rng.choice([{}, {"question_id": self.name}])
        if shape.factors and rng.random() < shape.factors:
            factor = rng.choice([0, 0, 1e-20, 0.5, 1, None, None])
            return {"type": "forecaster", "forecaster_id": who, "factor": factor}
        if rng.random() < shape.erasures:
            scope = rng.choice([(self.name, None), (None, who), (self.name, who), (self.name, who)])
            if scope[1] is None:
                self.start()
            ids = zip(["question_id", "forecaster_id"], scope, strict=True)
            return {"type": "erase"} | {field: name for field, name in ids if name}
        if self.named_by is None and rng.random() < 0.4:
            fields = self.declaration(now)
        elif rng.random() < shape.administration:
            fields = self.administration(now)
        elif rng.random() < shape.withdrawals:
            fields = {"type": "withdraw", "forecaster_id": who}
        else:
            fields = self.forecast(who)
            if shape.timed and rng.random() < shape.timed:
                fields["expires_at"] = now + rng.choice([-600, 0, 1, 600, 1200, 50_000, 900_000])
        return {"question_id": self.name} | fields

    def administration(self, now):
        kind = self.rng.choice(["question", "question", "resolve", "reopen", "reopen"])
        if kind == "question":
            amends = self.shape.factors and self.named_by and self.rng.random() < 0.6
            return self.amendment() if amends else self.declaration(now)
        if kind == "reopen":
            return {"type": "reopen"}
        truths = [0, 1, True, False] if self.shape.factors else []
        outcome = self.rng.choice([*self.names[:5], None, "other", *truths])
        return {"type": "resolve", "outcome": outcome}

    def amendment(self):
        """One that renames or removes an outcome, or only changes some text."""
        rng, names, fresh = self.rng, self.names, f"n{self.rng.randrange(10**6)}"
        fields = {"type": "question", "tags": rng.sample(["a", "b", "é"], rng.randrange(3))}
        one, other = rng.sample(names, 2)
        kind = rng.choice(["text", "rename", "remove", "both", "replace", "mistake"])
        if kind == "text":
            return fields | {"title": fresh}
        if kind == "mistake":
            pairs = [{one: other}, {"none": other}, {"none": "such"}, {one: "such", other: "such"}]
            return fields | {rng.choice(["renames", "removes"]): rng.choice(pairs)}
        if kind in ("rename", "both"):
            fields["renames"], names = {one: fresh}, [fresh if n == one else n for n in names]
        if kind != "rename":
            heir = (
                rng.choice([one, fresh]) if kind == "both" else one if kind == "remove" else fresh
            )
            fields["removes"], names = {other: heir}, [n for n in names if n != other]
        if kind == "replace" or rng.random() < 0.3:
            fields["outcomes"] = names = names + [fresh] * (kind == "replace")
            if len(names) < 2 or (kind == "replace" and self.named_by == "list"):
                return fields | {"outcomes": self.names}
        if len(names) >= 2:
            self.names, self.corners = names, [self.point(len(names)) for _ in self.corners]
            if "outcomes" in fields or self.named_by == "list":
                self.named_by = "question"
        return fields

    def declaration(self, now):
        rng, width = self.rng, len(self.names)
        if self.named_by == "list":
            pairs = [["yes", "no"], ["False", "True"], ["up", "down"]]
            self.names = rng.choice(pairs) if width == 2 else [f"o{j}" for j in range(width)]
        elif width < 256 and rng.random() < 0.15:
            self.names = [*self.names, f"o{width}" + f"+{now}" * (f"o{width}" in self.names)]
        if self.named_by == "names":
            self.names = rng.sample(self.names, len(self.names))
        mistaken = self.named_by == "question" and rng.random() < 0.1
        self.named_by = "question"
        optional = {
            "title": rng.choice([None, "Rain?", "Snö? ☃"]),
            "ordered": rng.choice([None, True, False]),
            "kind": rng.choice([None, "by_date", "on_date"]),
            "closes_at": rng.choice([None, None, now - 100_000, now - 600, now + 200_000]),
        }
        if self.shape.timed:
            optional["reveal_at"] = rng.choice(
                [None, None, now - 600, now, now + 600, now + 90_000]
            )
        fields = {field: value for field, value in optional.items() if rng.random() < 0.6}
        return {"type": "question", "outcomes": self.names[:: -1 if mistaken else 1]} | fields

    def forecast(self, who):
        rng = self.rng
        if self.style == "retreat" and self.said and rng.random() < 0.5:
            who = max(self.said, key=self.said.get)  # the boldest backs down
        fields = {"forecaster_id": who}
        if rng.random() < self.shape.weighted:
            fields["weight"] = rng.choice([1e-30, 1e-12, 1e-6, 0.1, 1, 2, 3, 1e6])
        if rng.random() < 0.15:
            fields["group"] = rng.choice(["bots", "novices", "staff", "others"])
        if self.named_by and rng.random() < self.shape.mistakes:
            return fields | self.mistake()
        shares = self.shares(who)
        self.said[who] = shares[0]
        return fields | self.estimate(shares)

    def point(self, width):
        draws = [self.rng.expovariate(1) for _ in range(width)]
        return [draw / sum(draws) for draw in draws]

    def shares(self, who):
        rng, width = self.rng, len(self.names)
        if self.style == "grid":  # ties and repeated points
            picks = rng.choices(range(min(width, 5)), k=4)
            return [picks.count(j) / 4 for j in range(width)]
        if self.style == "flat":  # on a line or a plane
            mixture = self.point(len(self.corners))
            mixed = [
                sum(part * share for part, share in zip(mixture, column, strict=True))
                for column in zip(*self.corners, strict=True)
            ]
            return mixed + [0] * (width - len(mixed))
        if self.style == "smooth":
            return self.point(width)
        first = rng.randint(45, 70) / 100
        if self.style == "retreat":
            first = self.said[who] * 0.9 if self.said.get(who, 0) > 0.4 else rng.uniform(0.6, 1)
        return [first, *((1 - first) * share for share in self.point(width - 1))]

    def estimate(self, shares):
        rng, names = self.rng, self.names
        forms = ["list"] * 6 + ["object"] * 2 + ["probability"] * 2 * (len(names) == 2)
        if self.named_by in ("names", "list") and rng.random() > self.shape.mistakes:
            unclear = "list" if self.named_by == "names" else "probability"
            forms = [form for form in forms if form != unclear]
        if self.named_by and self.style in ("grid", "smooth"):
            forms += ["choice", "ranking"]
        form = rng.choice(forms)
        if self.named_by is None:
            self.named_by = "list" if form == "list" else "names"
            if form == "list":
                self.names = [str(j) for j in range(len(names))]
            elif form == "object":
                return {"probabilities": dict(zip(names, shares, strict=True))}
        if form == "list":
            scale = rng.choice([1, 1, 1, 0.97])
            return {"probabilities": [share * scale for share in shares]}
        if form == "object":
            pairs = rng.sample(list(zip(names, shares, strict=True)), len(names))
            return {"probabilities": {name: share for name, share in pairs if share}}
        if form == "probability":
            return {"probability": shares[0]}
        if form == "choice":
            return {"choice": rng.choice(names)}
        return {"ranking": rng.sample(names, len(names))}

    def mistake(self):
        return self.rng.choice(
            [
                {"probabilities": [70, 30]},
                {"probabilities": [0.1] * len(self.names)},
                {"probabilities": [1] + [0] * (len(self.names) % 256 + 1)},
                {"probabilities": {"other": 1}},
                {"probability": 1.5},
                {"choice": "other"},
                {"ranking": self.names[1:]},
            ]
        )
