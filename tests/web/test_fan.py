"""Numeric questions, tags and groups on the page, in real browsers."""

import csv
import io
import re

from playwright.sync_api import expect

from tests.browsers import chromium_only
from tests.web.looking import CUT_TEXT, PIXELS, overflow, visit
from tests.web.serving import DAY, HOSTILE, beds, escape, normal, numeric

JUNE = 1_811_808_000  # the first, in 2027
AXIS = """async ([declared, values]) => {
  const axis = (await import("./static/axis.js")).valueAxis(declared, values);
  return [axis.place(values[11]), axis.ticks(7).map((tick) => tick.words)];
}"""
STEPS = range(-11, 12)


def test_a_numeric_question_is_listed_charted_alerted_on_and_scored(page, server, send):
    send(beds(gap=DAY, title="How many beds?"))
    page.goto(server.url)
    expect(page.locator(".questions tr", has_text="How many beds?")).to_contain_text("51")
    cards = page.locator(".card", has_text="How many beds?")
    expect(cards).to_have_count(2)
    card = cards.filter(has_text="above 500 beds")
    expect(card).to_contain_text("has 100% of the vote, yet no forecaster gives it more than 77%")
    expect(card).to_contain_text("Escapes at thresholds have no track record")
    card.click()
    page.get_by_label("Pool to chart").select_option("Median")
    expect(page.locator("#readout dd")).to_have_text(["513 beds", "499 to 526", "480 to 545"])
    expect(page.locator(".callout")).to_have_count(2)
    expect(page.locator(".distribution line.threshold")).to_have_count(2)  # 900 is far away
    rows = page.locator("[data-key=Thresholds] tbody tr")
    expect(rows).to_contain_text(["69–77%", "60–69%", "Above 900 beds"])
    page.locator("#chart").press("Home")
    expect(page.locator("#readout")).to_contain_text(re.compile(r"510 beds.*1 forecaster$"))
    send([{"type": "resolve", "question_id": "beds", "value": 503}])
    expect(page.locator(".facts")).to_contain_text("Resolved: 503 beds")
    expect(page.locator(".distribution text.value")).to_have_text("503")
    expect(rows).to_contain_text(["Happened", "Did not happen", "Did not happen"])
    for side, verdict in ("above 500", "right"), ("above 505", "wrong"):
        expect(page.locator(".alerts tr", has_text=side)).to_contain_text(f"it was {verdict}")
    expect(page.locator(".scores tr", has_text="Median")).to_contain_text("9.550% and 90%")
    text = server.ask("/api/questions.csv", search="many beds")[1].removeprefix("\ufeff")
    middle = next(row for row in csv.DictReader(io.StringIO(text)) if row["level"] == "0.5")
    assert (float(middle["median"]), middle["unit"]) == (512.5, "beds")


@chromium_only
def test_a_wild_value_leaves_the_fan_readable_in_light_and_in_dark(page, server, send):
    estimates = [{"value": 4e46}, *(normal(500 + 5 * i) for i in range(5))]
    send(numeric("wild", estimates, gap=DAY, thresholds=[500]))
    for scheme, pool in ("light", "average"), ("dark", "consensus"):
        page.emulate_media(color_scheme=scheme)
        visit(page, server, "wild", pool=pool)
        expect(page.locator("#chart-heading")).to_contain_text(pool)
        expect(page.locator("#chart-notes")).to_contain_text("Some values lie far off the chart")
        expect(page.locator(".distribution text.scale").first).to_have_text(re.compile(r"^\d{3}$"))
        page.wait_for_function(f"() => ({PIXELS})('consensus') > 200")


def test_the_axis_suits_any_values(page, server):
    page.goto(server.url)
    cases = [
        ({}, [100 + 10 * n if n < 5 else 4e46 for n in STEPS], "0 50 100 150"),
        ({}, [-3] * 23, "−3.6 −3.4 −3.2 −3 −2.8 −2.6 −2.4"),
        ({"min": 0}, [0] * 23, "0 0.2 0.4 0.6 0.8 1"),
        ({}, [n * 1e-20 for n in STEPS], "−1e−19 −5e−20 0 5e−20 1e−19"),
        ({}, [1000 + n / 100 for n in STEPS], "999.9 999.95 1000 1000.05 1000.1"),
        ({"scale": "log"}, [10 ** (n / 4) for n in STEPS], "0.01 0.1 1 10 100"),
        (
            {"unit": "date"},
            [JUNE + 36 * n * DAY for n in STEPS],
            "Jul 2026 Jan 2027 Jul 2027 Jan 2028",
        ),
    ]
    axes = [page.evaluate(AXIS, [declared, values]) for declared, values, _ in cases]
    assert [" ".join(words) for _, words in axes] == [ticks for *_, ticks in cases]
    assert all(0 <= middle <= 1 for middle, _ in axes)


@chromium_only
def test_dates_points_and_an_embargo_on_a_phone(page, server, send):
    dates = {"numeric": {"unit": "date"}, "thresholds": [JUNE]}
    send(
        [
            *numeric("when", [normal(JUNE, 30 * DAY)], **dates),
            *numeric("point", [{"value": -3}] * 2),
            *beds("secret", gap=DAY, reveal_at="2100-01-01T00:00:00Z"),
        ]
    )
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}#show=numeric")
    expect(page.locator(".questions tbody tr")).to_have_count(3)
    assert page.evaluate(CUT_TEXT) == []
    visit(page, server, "when")
    expect(page.locator("#readout dd").first).to_have_text("1 Jun 2027")
    expect(page.locator("#details")).to_contain_text("After 1 Jun 2027")
    assert page.evaluate(CUT_TEXT) == []
    visit(page, server, "point")
    expect(page.locator("#readout dd")).to_have_text(["−3"] * 3)
    expect(page.locator("#present")).to_contain_text("on one value")
    visit(page, server, "secret")
    expect(page.locator("#chart-notes")).to_contain_text("Withheld until 1 Jan 2100")
    expect(page.locator("#question")).not_to_contain_text(re.compile(r"51\d|%"))


def test_a_tag_filters_the_lists_and_groups_stand_beside_the_crowd(page, server, send):
    members = [
        {"question_id": "both", "forecaster_id": f"m{i}", "group": group, "probability": chance}
        for i, (group, chance) in enumerate([("humans", 0.2), ("humans", 0.4), (HOSTILE, 0.9)])
    ]
    hostile = {"numeric": {"unit": HOSTILE}, "tags": [HOSTILE, "flu"]}
    send([*members, *beds(groups=("humans", HOSTILE), **hostile), *escape("untagged")])
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, server, "both")
    rows = page.locator(".groups tbody tr")
    expect(rows).to_contain_text([re.compile(r"Average50%.*Median40%"), "Average30%", "Average90%"])
    visit(page, server, "beds")
    expect(rows).to_contain_text(["Median513", "Median512", "Median513"])
    expect(rows.last.locator(".name")).to_have_text(HOSTILE)
    assert overflow(page) <= 0
    page.get_by_role("link", name=f"Tag: {HOSTILE}").click()
    expect(page.locator("#question-count")).to_have_text("1")
    expect(page.locator(".card h3")).to_have_text(["beds", "beds"])
    assert overflow(page) <= 0
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("link", name="See all alerts").click()
    expect(page.locator("#alert-count")).to_have_text("2")
    page.get_by_label("Tag", exact=True).select_option("Any tag")
    expect(page.locator(".alerts")).to_contain_text("untagged")
