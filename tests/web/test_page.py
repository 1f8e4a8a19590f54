"""The page in real browsers, on a real server and worker."""

import re
import time

import pytest
from playwright.sync_api import expect

from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch_worker.local import free_port
from tests.browsers import chromium_only
from tests.web.conftest import ODD_IDS, TOKEN
from tests.web.looking import CUT_TEXT, PIXELS, overflow, visit
from tests.web.serving import HOSTILE, Server, drifting, escape, lines


def test_a_warning_appears_with_its_evidence_and_goes_with_its_question(page, server, send):
    page.goto(server.url)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.locator("#warnings")).to_contain_text("right on 1 of 1 resolved question")
    expect(page.locator("#warnings")).to_contain_text("too few to say whether to trust them")
    expect(page.locator("#crowd")).to_contain_text(f"at least {FEWEST_FOR_VERDICT} resolved")
    send(escape("tram", "Will the tram run?"))
    card = page.locator(".card", has_text="Will the tram run?")
    expect(card).to_contain_text("has 100% of the vote, yet no forecaster gives it more than 80%")
    expect(page.locator(".questions tr", has_text="tram").locator(".warning")).to_be_visible()
    card.click()
    expect(page.locator("#readout")).to_contain_text("72–80%")
    send([{"question_id": "tram", "forecaster_id": "bold", "probability": 0.9}])
    expect(page.locator("#readout")).to_contain_text("72–90%")
    send([{"type": "erase", "question_id": "tram"}])
    expect(page.locator("#notice")).to_contain_text("no such question")
    assert "tram run" not in page.content()


def test_it_can_be_searched_and_read_by_keyboard_while_it_updates(page, server, send):
    page.goto(server.url)
    page.get_by_role("searchbox").press_sequentially("FERRY")
    expect(page.locator(".questions tbody tr")).to_have_count(1)
    for _ in range(4):
        page.keyboard.press("Tab")
    send(escape("ferry-2", "A newer ferry question", crowd=1))
    expect(page.locator(".questions tbody tr")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Will the ferry strike end?")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#chart-heading")).to_contain_text("“no”")
    page.keyboard.press("Tab")
    page.keyboard.press("Home")
    expect(page.locator("#readout")).to_contain_text("End of")
    page.go_back()
    expect(page.locator(".questions a", has_text="ferry strike")).to_be_focused()


def test_the_list_turns_pages_and_filters(page, server):
    page.goto(server.url)
    page.locator("#questions").get_by_role("button", name="Next").click()
    expect(page.locator("#questions .pager")).to_contain_text("26–")
    page.get_by_label("Show", exact=True).select_option("Resolved")
    expect(page.locator(".questions tbody tr")).to_have_text([re.compile("Was it done")])
    page.get_by_role("link", name="Was it done?").click()
    expect(page.locator("#details")).to_contain_text("Resolved: it was right")


@chromium_only
def test_what_is_listed_can_be_downloaded(page, server):
    page.goto(f"{server.url}#show=resolved")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = download.value.path().read_text().splitlines()[1:]
    assert {row.split(",")[0] for row in rows} == {'"done"'}


def test_a_view_is_in_its_address(page, server):
    rows = page.locator(".questions tbody tr")
    page.goto(server.url)
    page.get_by_label("Show", exact=True).select_option("Open")
    page.get_by_label("Order").select_option("Farthest outside")
    expect(rows.first).to_contain_text(re.compile(r"14 forecasters|5 forecasters"))
    expect(rows.first).to_contain_text(re.compile(r"Outside by: \d+ points"))
    page.get_by_role("searchbox").press_sequentially("small")
    expect(page.locator("#question-count")).to_have_text("30")
    page.locator("#questions").get_by_role("button", name="Next").press("Enter")
    expect(rows).to_have_count(5)
    expect(page.locator(".questions a:focus")).to_be_in_viewport()
    assert page.url.endswith("#show=open&sort=escape&search=small&page=2")
    page.reload()
    expect(rows).to_have_count(5)
    expect(page.get_by_role("searchbox")).to_have_value("small")
    rows.first.get_by_role("link").click()
    page.get_by_label("Outcome to chart").select_option("no")
    page.reload()
    expect(page.locator("#chart-heading")).to_contain_text("“no”")
    page.goto(f"{server.url}#sort=nonsense&show=%00&page=99999999999999&search=small")
    expect(page.locator("#questions .pager")).to_contain_text("26–30")


def test_a_shift_and_a_move_each_say_what_happened(page, server, send):
    now = time.time()
    head = {"question_id": "news"}
    old = [
        head | {"forecaster_id": f"m{i}", "probability": 0.14, "ts": now - 2 * 86_400}
        for i in range(8)
    ]
    send([*old, *(one | {"probability": 0.86, "ts": now} for one in old[:5])])
    cards = page.locator(".card", has=page.get_by_role("link", name="news"))
    page.goto(server.url)
    page.get_by_label("Kind of warning").select_option("Moves")
    expect(cards).to_have_count(1)
    expect(cards).to_contain_text("The average for “yes” rose from 14% to 41% in 2 days.")
    page.get_by_label("Kind of warning").select_option("Shifts")
    expect(cards).to_contain_text("The newest forecasts broke from the older ones towards “yes”")
    expect(cards).to_contain_text("Shifts have no track record here yet")
    cards.click()
    expect(page.locator(".callout")).to_contain_text(["Shift", "Move"])
    expect(page.locator("#chart-notes")).to_contain_text("Shift or move")


def test_a_closed_question_says_so_and_an_embargoed_one_says_until_when(page, server, send):
    head = {"type": "question", "question_id": "poll", "outcomes": ["yes", "no"]}
    deadlines = head | {"closes_at": 200, "reveal_at": "2100-01-01T00:00:00Z", "ts": 150}
    send([*escape("poll", ts=100), deadlines, {"type": "tick", "question_id": "poll", "ts": 300}])
    page.goto(f"{server.url}#show=closed")
    expect(page.locator(".questions .badge")).to_have_text(["Closed"])
    page.get_by_role("link", name="poll").click()
    expect(page.locator("#chart-notes")).to_contain_text("Withheld until 1 Jan 2100")
    expect(page.locator("#question")).not_to_contain_text("%")
    assert "0.7" not in server.ask("/api/questions.csv", search="poll")[1]


def test_an_alert_follows_its_outcome_through_a_renaming(page, server, send):
    head = {"question_id": "typo"}
    send([*escape("typo"), head | {"type": "question", "renames": {"yes": "aye"}}])
    visit(page, server, "typo")
    expect(page.locator(".callout")).to_contain_text("“aye” has 100% of the vote")
    send([head | {"type": "resolve", "outcome": "aye"}])
    expect(page.locator(".alerts tbody tr").first).to_contain_text("Resolved: it was right")


def test_an_alert_is_not_pinned_on_what_slid_into_a_removed_outcomes_place(page, server, send):
    head, declare = {"question_id": "race"}, {"question_id": "race", "type": "question"}
    said = [head | {"forecaster_id": n, "probabilities": [0.6, 0.3, 0.1]} for n in range(5)]
    change = {"removes": {"a": "c"}, "renames": {"b": "bee"}}
    send([declare | {"outcomes": ["a", "b", "c"]}, *said, declare | change])
    visit(page, server, "race")
    expect(page.locator("#question")).to_contain_text("bee")
    expect(page.locator(".callout")).to_contain_text("The vote for “a” left the hull")


def test_past_alerts_can_be_reached_and_filtered(page, server):
    page.goto(server.url)
    page.get_by_role("link", name="See all alerts").click()
    page.get_by_label("Open or closed").select_option("Closed")
    page.reload()
    expect(page.locator(".alerts tr", has_text="Was it done?")).to_contain_text("it was right")
    expect(page.locator(".alerts")).not_to_contain_text("Still open")


def test_a_day_is_drawn_over_itself_and_an_alert_only_where_the_vote_is_outside(page, server):
    def numbers(version, outside, **when):
        return {"version": version, "hull": {"outside": outside}, **when}

    def alert(opened, closed):
        return {
            "opened": {"ts": opened, "outcomes": ["yes", "no"], "vote": [1, 0]},
            "closed": {"ts": closed},
        }

    history = {
        "outcomes": ["yes", "no"],
        "days": [numbers(n, n == 2, day=f"1970-01-0{n}") for n in (1, 2, 3, 4)],
        "moments": [
            numbers(4, False, ts="1970-01-04T12:00Z"),
            numbers(9, False, ts="1970-01-05T12:00Z"),
        ],
    }
    newest_first = [
        alert("1970-01-03T18:00Z", "1970-01-03T18:00Z"),
        alert("1970-01-03T06:00Z", "1970-01-03T12:00Z"),  # gone by the day's end
        alert("1970-01-02T12:00Z", "1970-01-03T01:00Z"),
    ]
    page.goto(server.url)
    script = 'async (given) => (await import("./static/timeline.js")).timeline(...given)'
    drawn = page.evaluate(script, [history, newest_first])
    by_hour = {point["x"] / 3600: point["outside"] for point in drawn["points"]}
    assert by_hour == {0: False, 24: True, 48: False, 54: True, 60: False, 84: False, 108: False}
    assert [x / 3600 for x in drawn["flags"]] == [36, 54]


def test_on_a_phone_no_name_is_cut(page, server, send):
    names = [
        f"The Harbourside Independent Ratepayers’ Alliance (ward number {n})" for n in range(3)
    ]
    resolution = {"type": "resolve", "question_id": "wards", "outcome": names[0]}
    send([*drifting("wards", "Who will run the café?", names), resolution])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}#search=cafe")
    expect(page.locator(".questions .chance", has_text=names[0])).to_be_visible()
    assert page.evaluate(CUT_TEXT) == []
    page.get_by_role("link", name="café").click()
    expect(page.locator(".outcomes bdi").first).to_have_text(names[0])
    assert page.evaluate(CUT_TEXT) == []
    assert page.locator(".outcomes bdi").first.bounding_box()["width"] > 200
    page.get_by_role("link", name="All questions").click()
    expect(page.get_by_role("searchbox")).to_have_value("cafe")


@chromium_only
def test_a_tap_on_the_chart_can_be_undone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, server, "ferry")
    page.locator("#chart").tap()
    expect(page.locator("#readout")).not_to_contain_text("Latest")
    page.get_by_role("button", name="Back to latest").tap()
    expect(page.locator("#readout")).to_contain_text("Latest")


@pytest.mark.long
@chromium_only
def test_it_says_when_no_worker_keeps_up(page, stack):
    worker = stack.worker().wait_ready()
    stack.send(lines(escape("before")), key=lambda _: b"forwarded, as like as not")
    stack.wait_drained()
    with Server(stack) as server:
        page.goto(server.url)
        expect(page.get_by_role("status")).to_have_text("Live")
        worker.stop()
        stack.send(lines(escape("meanwhile")))
        expect(page.locator("#trouble")).to_contain_text("No worker is keeping up")
        expect(page.get_by_role("status")).to_have_text("Not live")
        assert server.get("status")["state"] == "stalled"
        stack.worker().wait_ready()
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.locator(".questions")).to_contain_text("meanwhile")


@chromium_only
def test_the_chart_draws_each_line_and_the_escape_in_light_and_in_dark(page, server):
    visit(page, server, "ferry")
    expect(page.locator("#chart canvas")).to_be_visible()
    expect(page.locator("#present")).to_be_hidden()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
        for name in "average", "vote", "consensus", "ribbon", "flag":
            assert page.evaluate(PIXELS, name) > 20, (scheme, name)


def test_three_outcomes_get_a_simplex_and_many_get_a_short_table(page, server):
    visit(page, server, "three")
    expect(page.locator(".simplex > span")).to_have_text(["Reds", "Greens", "Blues"])
    x, y = re.findall(r"[\d.]+", page.locator(".simplex g:has(.vote)").get_attribute("transform"))
    assert (server.question("three")["vote"], float(x), float(y)) == ([1, 0, 0], 150, 10)
    visit(page, server, "many")
    expect(page.locator("[data-key=Outcomes] tbody tr")).to_have_count(10)
    page.get_by_role("button", name="Show all 40").click()
    expect(page.locator("[data-key=Outcomes] tbody tr")).to_have_count(40)


def test_hostile_text_stays_text_and_every_view_fits_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    expect(page.locator(".questions a", has_text="onerror")).to_have_text(HOSTILE)
    assert overflow(page) <= 0
    for name in "hostile", "many", *ODD_IDS:
        visit(page, server, name)
        expect(page.locator("#about h1")).to_have_text(server.question(name)["title"] or name)
        assert overflow(page) <= 0, name
        assert page.locator("main img, main script, main b").count() == 0
    assert page.evaluate("window.ran") is None


def test_it_asks_for_the_token_and_then_shows_the_leaderboard(page, guarded):
    page.goto(guarded.url)
    for token, shown in ("wrong ☃", "#wrong-token"), (TOKEN, ".leaders"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(shown)).to_be_visible()
    page.reload()
    expect(page.locator(".leaders")).to_contain_text("member-0")
    expect(page.locator("#crowd")).to_contain_text("5 forecasters with a record, none has been")
    assert TOKEN not in page.url
    page.get_by_label("Tag", exact=True).select_option("past")
    expect(page.locator("#crowd h3")).to_have_text("Leaderboard for “past”")
    page.get_by_role("link", name="member-0").click()
    expect(page.get_by_role("heading", name="member-0")).to_be_focused()
    expect(page.locator("#record")).to_contain_text("Ranked 1 of 5, on 1 resolved question tagged")
    expect(page.locator("#record")).to_contain_text("Brier score0.080")
    expect(page.get_by_role("img", name="Said 80%, and 100% came true")).to_be_visible()
    page.goto(f"{guarded.url}#forecaster=nobody")
    expect(page.locator("#notice")).to_contain_text("has no record")
    assert "member-0" not in page.content()


def test_without_the_leaderboard_no_forecaster_has_a_page(page, server):
    page.goto(f"{server.url}#forecaster=member-0")
    expect(page.locator("#notice")).to_contain_text("Forecasters are not named here")


def test_it_says_when_it_is_waiting_empty_and_disconnected_and_then_recovers(page, stack, live):
    port = free_port()
    with Server(stack, port=port) as server:
        page.goto(server.url)
        expect(page.locator("#notice")).to_contain_text("Waiting for a worker")
        for topic in "aggregates", "alerts", "changelog", "lessons":
            stack.create(topic, 1)
        expect(page.locator("#notice")).to_contain_text("No questions yet")
        expect(page.get_by_role("status")).to_have_text("Connected")  # it sees no forwarded topic
    expect(page.locator("#trouble")).to_contain_text("The server is not answering")
    with Server(live, port=port):
        expect(page.locator(".questions")).to_contain_text("ferry")
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.locator("#trouble")).to_be_hidden()
