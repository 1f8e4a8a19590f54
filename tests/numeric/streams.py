"""Turn some questions of a seeded stream into numeric ones, keeping all that else happens."""

import random
from statistics import NormalDist

from tests.numeric.plain import LEVELS

CATEGORICAL = "probabilities", "probability", "choice", "ranking"
TIMID = 45.0, 55.0
OF_OUTCOMES = "outcomes", "outcome", "ordered", "renames", "removes"


def with_numbers(events, seed, share=0.7):
    """`events` are dicts. The first question is always made numeric, and the others by chance."""
    rng, centres, changed = random.Random(f"numbers {seed}"), {}, []
    for event in events:
        name, kind = event.get("question_id"), event.get("type", "forecast")
        if name and name not in centres:
            centres[name] = TIMID[0] if not centres or rng.random() < share else None
        if centres.get(name) and kind in MAKERS and rng.random() > 0.01:
            if rng.random() < 0.03:  # news
                centres[name] = rng.choice([25.0, 50.0, 80.0, *TIMID, *TIMID])
            kept = {k: v for k, v in event.items() if k not in CATEGORICAL + OF_OUTCOMES}
            event = kept | MAKERS[kind](rng, centres[name])
        changed.append(event)
    return changed


def _declaration(rng, centre):
    axis = {
        "min": rng.choice([None, 0, 2, 10]),
        "max": rng.choice([None, None, 90, 200]),
        "scale": rng.choice(["linear", "linear", "log"]),
        "unit": rng.choice([None, "beds", '°C "dry"']),
    }
    fields = {"numeric": {key: value for key, value in axis.items() if rng.random() < 0.4}}
    if rng.random() < 0.6:
        fields["thresholds"] = [50, *rng.sample([30, 42.5, 60, 75], rng.randrange(3))]
    return fields


def _forecast(rng, centre):
    middle, spread = rng.gauss(centre, 4), rng.choice([3, 15, 15, 20])
    form = rng.choice(["hub"] * 4 + ["few"] * 3 + ["cdf", "bins", "samples", "value", "odd"])
    if centre in TIMID and rng.random() < 0.97:  # so that the vote on 50 leaves the hull
        form, middle, spread = "hub", rng.gauss(centre, 2), 15
    if form in ("hub", "few"):
        levels = LEVELS.tolist() if form == "hub" else rng.sample([0.05, 0.3, 0.5, 0.95], 3)
        at = NormalDist(middle, spread).inv_cdf
        return {"quantiles": {str(level): max(round(at(level), 1), 1) for level in levels}}
    grid = [round(max(middle, 20) + step, 1) for step in (-15, -3, 4, 20)]
    if form == "cdf":
        return {"cdf": {"x": grid, "p": [rng.choice([0, 0.1]), 0.4, 0.7, rng.choice([0.9, 1])]}}
    if form == "bins":
        return {"bins": {"edges": [None, *grid], "p": [0.1, 0.3, rng.choice([0.3, 0.31]), 0.3]}}
    if form == "samples":
        return {"samples": [abs(round(rng.gauss(middle, spread))) + 1 for _ in range(9)]}
    if form == "value":
        return {"value": rng.choice([50, round(middle)])}
    return rng.choice(
        [
            {"value": 4e46},
            {"value": -3},
            {"quantiles": {"5": 40, "95": 60}},
            {"cdf": {"x": grid, "p": [0.1, 0.6, 0.4, 1]}},
        ]
    )


def _resolution(rng, centre):
    return {"value": rng.choice([None, 50, 95, round(centre), round(rng.gauss(centre, 5), 2)])}


MAKERS = {"question": _declaration, "forecast": _forecast, "resolve": _resolution}
