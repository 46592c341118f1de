"""Clicks that return only once the page is ready for the next step.

Playwright waits for an element, but not for its page's stylesheet and scripts, nor for an answer that will
replace it. A step taken in that gap is lost, or does something else.
"""

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name).first


def next_page(page):
    """Around what loads another page. Unlike `wait_for_url`, it outlasts a request that is aborted."""
    return page.expect_event("load")


def navigate(locator):
    """Click a link or button that loads another page."""
    with next_page(locator.page):
        locator.click()


def wait_for_htmx(page):
    expect(page.locator(".htmx-request")).to_have_count(0)


def swap(locator):
    """Click a link or button that htmx answers."""
    locator.click()
    wait_for_htmx(locator.page)


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
