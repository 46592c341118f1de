"""The queue's shortcuts. What a key does follows from the keys before it, and never from the network."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import button, link, swap, wait_for_htmx

SEND, UNDO = "Control+Enter", "Control+z"


@pytest.fixture
def servers(site):
    servers = [site.reader(f"{name}.test").share(name) for name in ("ash", "elm", "oak")]
    for server in servers:
        site.nudge(server)
    return servers


def press(page, *steps):
    for step in steps:
        (page.keyboard.press if step in (SEND, UNDO, "Escape") else page.keyboard.type)(step)


def press_ahead(page, network, steps, ahead):
    """The hub's answers arrive only after the first `ahead` steps."""
    with network.holding_answers():
        press(page, *steps[:ahead])
    wait_for_htmx(page)
    press(page, *steps[ahead:])
    wait_for_htmx(page)


def outcomes(site, servers):
    documents = [site.json(f"/status/{server.name}.json") for server in servers]
    return [each.get("reason", each["status"]) for each in documents]


@pytest.mark.parametrize("ahead", range(2, 8))
def test_two_rejections_in_a_row(site, servers, open_page, slow_network, ahead):
    steps = ["jrSpam", SEND, "j", "r", "ju", "st ads", SEND]
    press_ahead(open_page("mo"), slow_network, steps, ahead)
    assert outcomes(site, servers) == ["Spam", "just ads", "pending"]


@pytest.mark.parametrize("ahead", range(1, 6))
def test_r_after_a_rejects_instead(site, servers, open_page, slow_network, ahead):
    press_ahead(open_page("mo"), slow_network, ["ja", "r", "j", "ust ads", SEND], ahead)
    assert outcomes(site, servers) == ["just ads", "pending", "pending"]
    assert site.status(servers[0]) == "rejected"


def test_the_bulk_box_takes_the_first_key(site, servers, open_page):
    page = open_page("mo")
    page.get_by_label("Select oak.test").check()
    page.get_by_text("Reject selected").click()
    press(page, "jargon", SEND)
    wait_for_htmx(page)
    assert outcomes(site, servers) == ["pending", "pending", "jargon"]


@pytest.mark.parametrize("ahead", [1, 2])
@pytest.mark.parametrize("slip", [["ja"], ["jrSpam", SEND]])
def test_a_slip_is_taken_back(site, servers, open_page, slow_network, slip, ahead):
    page = open_page("mo")
    press_ahead(page, slow_network, [*slip, UNDO], len(slip) + ahead - 1)
    expect(page.locator("#notices")).to_have_text("You undid the decision on ash.test.")
    assert outcomes(site, servers) == ["pending"] * 3
    press(page, UNDO, "jka")
    wait_for_htmx(page)
    assert outcomes(site, servers) == ["listed", "pending", "pending"]
    swap(button(page, "Undo the decision on ash.test"))
    assert outcomes(site, servers) == ["pending"] * 3


@pytest.mark.parametrize("ahead", range(5))
def test_a_rejection_instead_is_taken_back_to_the_queue(site, servers, open_page, slow_network, ahead):
    page = open_page("mo")
    press_ahead(page, slow_network, ["ja", "rSpam", SEND, UNDO], ahead)
    expect(page.locator("#notices")).to_have_text("You undid the decision on ash.test.")
    assert outcomes(site, servers) == ["pending"] * 3


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize("ahead", [2, 3, 5])
@pytest.mark.parametrize("slip", [["ja"], ["jrSpam", SEND], ["ja", "rSpam", SEND]])
def test_r_after_an_undo_takes_the_text(site, servers, open_page, slow_network, slip, ahead, answered):
    page, steps = open_page("mo"), [UNDO, "r", "ju", "st ads", SEND]
    if answered:
        press(page, *slip)
        wait_for_htmx(page)
    else:
        steps, ahead = slip + steps, len(slip) + ahead
    press_ahead(page, slow_network, steps, ahead)
    expect(page.locator(".entry").first).to_contain_text("just ads")
    expect(page.locator(".entry textarea")).to_have_count(0)
    assert outcomes(site, servers) == ["just ads", "pending", "pending"]


def test_r_after_a_bulk_undo_takes_the_text_in_any_of_its_rows(site, servers, open_page, slow_network):
    page = open_page("mo")
    press(page, "jxjx")
    page.get_by_text("Reject selected").click()
    press(page, "Spam", SEND)
    wait_for_htmx(page)
    press_ahead(page, slow_network, [UNDO, "jrjust ads", SEND], 3)
    expect(page.locator("#notices")).to_have_text("You rejected elm.test.")
    assert outcomes(site, servers) == ["pending", "just ads", "pending"]


@pytest.mark.parametrize("ahead", [3, 5])
def test_r_after_an_undone_suspension_suspends(site, servers, open_page, slow_network, ahead):
    site.rule("approve", servers[0])
    page = open_page("mo")
    page.goto("/admin?view=listed")
    press_ahead(page, slow_network, ["jrSpam", SEND, UNDO, "rjust ads", SEND], ahead)
    expect(page.locator(".entry").first).to_contain_text("just ads")
    assert site.status(servers[0]) == "suspended"


def test_a_bulk_decision_is_taken_back_whole(site, servers, open_page):
    page = open_page("mo")
    press(page, "jxjx")
    swap(button(page, "Approve selected"))
    press(page, UNDO)
    expect(page.locator("#notices")).to_have_text("You undid the decision on ash.test and elm.test.")
    assert outcomes(site, servers) == ["pending"] * 3


@pytest.mark.parametrize("ahead", range(2, 5))
@pytest.mark.parametrize("stray", [["r", "jargon"], ["j", "spam, jargon"], ["", "also jargon"]])
def test_text_without_a_box_decides_nothing(site, servers, open_page, slow_network, stray, ahead):
    page = open_page("mo")
    press_ahead(page, slow_network, ["jrSpam", SEND, *stray, SEND], ahead)
    assert outcomes(site, servers) == ["Spam", "pending", "pending"]
    expect(page.locator("#paused")).to_be_visible()
    press(page, "Escape", "jja")
    wait_for_htmx(page)
    assert outcomes(site, servers) == ["Spam", "pending", "listed"]


def test_r_before_any_row_is_chosen(site, servers, open_page):
    page = open_page("mo")
    press(page, "rjargon")
    expect(page.locator("#paused")).to_be_visible()
    assert outcomes(site, servers) == ["pending"] * 3


def test_an_empty_or_refused_reason_is_mended_without_deciding(site, servers, open_page):
    page = open_page("mo", refusals=[409, 422])
    press(page, "jr", SEND)
    expect(page.locator("#notices")).to_contain_text("Give a public reason")
    servers[0].profile["name"] = "Casino"
    site.nudge(servers[0].publish())
    press(page, "jargon", SEND)
    expect(page.locator("#notices")).to_contain_text("the operator revised it")
    wait_for_htmx(page)
    press(page, "jargon")
    assert outcomes(site, servers) == ["pending"] * 3
    press(page, "Escape", "r", " and more", SEND)
    wait_for_htmx(page)
    assert outcomes(site, servers) == ["jargon and more", "pending", "pending"]


def test_a_box_opens_to_a_click_straight_after_a_decision(site, servers, open_page):
    page = open_page("mo")
    swap(button(page, "Approve ash.test"))
    page.evaluate("settle(); document.getAnimations().forEach((each) => each.pause())")
    link(page, "Reject elm.test").click()
    press(page, "jargon", SEND)
    wait_for_htmx(page)
    assert outcomes(site, servers) == ["listed", "jargon", "pending"]


def test_a_bulk_rejection_that_partly_collides_keeps_its_text(site, servers, open_page):
    page = open_page("mo")
    press(page, "jxjxjx")
    servers[1].profile["name"] = "Casino"
    site.nudge(servers[1].publish())
    site.rule("approve", servers[2])
    page.get_by_text("Reject selected").click()
    press(page, "Adverts only", SEND)
    expect(page.locator("#notices")).to_contain_text("You rejected ash.test. elm.test has changed")
    expect(page.locator("#bulk > .quiet")).to_have_text(["1 selected", "elm.test"])
    swap(button(page, "Reject them"))
    assert outcomes(site, servers) == ["Adverts only", "Adverts only", "listed"]
    expect(page.locator("#bulk [name=reason]")).to_have_value("")
