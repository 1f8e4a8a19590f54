"""Percentages, endings and the headline outcome: right in Python, and the same on the page."""

import json
import random
from itertools import product
from typing import get_args

import pytest

from hullwatch.engine import Engine
from hullwatch.records import CloseReason
from hullwatch_worker.common.wording import (
    ENDINGS,
    amounts,
    ending,
    exact,
    fine_percent,
    headline,
    percent,
)
from tests.core.driving import feed, question

HEADLINES = [
    (["no", "YES"], [0.9, 0.1], 1),
    (["True", "False"], [0.1, 0.9], 0),
    (["0", "1"], [0.9, 0.1], 1),
    (["yes", "true"], [0.1, 0.9], 1),
    (["up", "down"], [0.1, 0.9], 1),
    (["yes", "no", "void"], [0.2, 0.4, 0.4], 1),
    (["up", "down"], None, 0),
]


@pytest.mark.parametrize(
    ("share", "plain", "fine"),
    [
        ((0.55 + 0.6) / 2, "58%", "58%"),
        (0.375, "38%", "38%"),
        (0.625, "63%", "63%"),
        (0.57499, "57%", "57%"),
        (0, "0%", "0%"),
        (-1e-12, "0%", "0%"),
        (1e-6, "<1%", "<0.01%"),
        (0.00045, "<1%", "0.05%"),
        (0.005, "1%", "0.5%"),
        (0.995, ">99%", "99.5%"),
        (1 - 1e-6, ">99%", ">99.99%"),
        (1 - 1e-12, "100%", "100%"),
    ],
)
def test_a_half_rounds_up_and_only_a_certainty_shows_as_one(share, plain, fine):
    assert (percent(share), fine_percent(share)) == (plain, fine)


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ([310.44, 420.5, 12_345.6], None, "310 421 12,346"),
        ([-0.0, -1.234, 2031], None, "0 -1.23 2031"),
        ([1000.1, 1000.2, 1000.43], None, "1000.1 1000.2 1000.4"),
        ([1.234e6, 999.9e6, 28.12e12], None, "1.23M 1B 28.1T"),
        ([1.234e6, 2.5e6, 4e46], None, "1.23M 2.5M 4e46"),
        ([1.5e-9, 0.000123], None, "1.5e-9 0.000123"),
        ([7, 7, 7], "beds", "7 7 7"),
        ([0, 86_400 * 40.5, 4e46], "date", "1970-01-01 1970-02-10 4e46"),
        ([0, 3600], "date", "1970-01-01 00:00Z 1970-01-01 01:00Z"),
    ],
)
def test_amounts_are_short_and_can_be_told_apart(values, unit, expected):
    assert " ".join(amounts(values, unit)) == expected


def test_a_threshold_is_given_in_full():
    given = [(1_234_567.25, "beds"), (2.5, "%"), (0.1, None), (86_400, "date")]
    assert [exact(*one) for one in given] == ["1,234,567.25 beds", "2.5%", "0.1", "1970-01-02"]


def test_every_reason_has_words():
    assert ENDINGS.keys() >= set(get_args(CloseReason))


@pytest.mark.parametrize(("outcomes", "chances", "expected"), HEADLINES)
def test_the_headline_is_the_yes_or_else_the_likeliest(outcomes, chances, expected):
    assert headline(outcomes, chances) == expected


@pytest.mark.parametrize("outcomes", [outcomes for outcomes, _, _ in HEADLINES[:3]])
def test_the_yes_is_the_outcome_that_a_lone_probability_belongs_to(outcomes):
    engine = Engine()
    feed(engine, question(outcomes), {"question_id": "q", "forecaster_id": "a", "probability": 0.2})
    (aggregate,) = engine.take_news().aggregates
    assert aggregate.average[headline(outcomes, aggregate.average)] == 0.2


def test_the_page_words_them_alike(page, server):
    def on_page(name, calls):
        script = """async ([name, calls]) => {
          const words = {
            ...(await import("./static/words.js")),
            ...(await import("./static/amounts.js")),
          };
          return calls.map((given) => words[name](...given));
        }"""
        return page.evaluate(script, [name, list(map(list, calls))])

    page.goto(server.url)
    shares = [n / 400 + dust for n in range(401) for dust in (0, 1e-12, -1e-12)] + [1e-8, 1 - 1e-8]
    for name, function, calls in [
        ("percent", percent, [[share] for share in shares]),
        ("ending", ending, list(product([*ENDINGS, "unknown"], ["escape", "move"]))),
        ("headline", headline, [[outcomes, chances] for outcomes, chances, _ in HEADLINES]),
    ]:
        assert on_page(name, calls) == [function(*given) for given in calls]
    rng = random.Random(0)
    trios = [
        [round(rng.uniform(-9, 9), rng.randrange(5)) * 10.0**power * k for k in (1, 1.0003, 40)]
        for power in (*range(-8, 18), -300, 46, 98)
        for _ in range(20)
    ]
    for name, function, calls in [
        ("amounts", amounts, [[trio] for trio in trios]),
        ("exact", exact, list(product([trio[1] for trio in trios], ["%", "beds"]))),
    ]:
        said = json.dumps(on_page(name, calls)).replace("\\u2212", "-")  # the page's minus sign
        assert json.loads(said) == [function(*given) for given in calls]
