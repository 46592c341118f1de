"""A slow network, and a person who clicks again while waiting for it."""

import time

from werkzeug.test import run_wsgi_app

LATENCY = 0.25


def slow_down(site, monkeypatch):
    """Each answer to a form or to htmx is late, though its work is done. Returns the paths posted to."""
    app, posted = site.app.wsgi_app, []

    def late(environ, start_response):
        if sent_a_form := environ["REQUEST_METHOD"] == "POST":
            posted.append(environ["PATH_INFO"])
        body, status, headers = run_wsgi_app(app, environ, buffered=True)
        if sent_a_form or environ["PATH_INFO"].endswith("/reason"):
            time.sleep(LATENCY)
        start_response(status, headers.to_wsgi_list())
        return body

    monkeypatch.setattr(site.app, "wsgi_app", late)
    return posted


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_twice(locator):
    """Two clicks that the browser does not count as a pair, the second while the answer is on its way."""
    locator.hover()
    spot, mouse = middle_of(locator), locator.page.mouse
    with locator.page.expect_request(lambda request: request.method == "POST"):
        mouse.click(*spot)
    time.sleep(LATENCY / 4)
    mouse.click(*spot)
