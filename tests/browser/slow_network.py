"""A network that is exactly as slow as a test needs, and a person who clicks again while waiting for it."""

import threading
from contextlib import contextmanager

from werkzeug.test import run_wsgi_app

from tests.browser.actions import middle_of, next_page, wait_for_htmx
from tests.processes import eventually


class SlowNetwork:
    """WSGI middleware. `posted` has the path of each POST whose work is done."""

    def __init__(self, app):
        self.posted, self._app, self._open = [], app, threading.Event()
        self._open.set()

    def __call__(self, environ, start_response):
        body, status, headers = run_wsgi_app(self._app, environ, buffered=True)
        if environ["REQUEST_METHOD"] == "POST":
            self.posted.append(environ["PATH_INFO"])
        self._open.wait()
        start_response(status, headers.to_wsgi_list())
        return body

    @contextmanager
    def holding_answers(self):
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def submit_twice(self, locator):
        """Two separate clicks on a plain form's button. The hub gets both before it answers either."""
        with next_page(locator.page), self._awaiting_first_answer(locator) as spot:
            self._post_by_clicking(locator.page, spot)

    def swap_twice(self, locator):
        """The same on an htmx form, which may never send the second."""
        with self._awaiting_first_answer(locator) as spot:
            locator.page.mouse.click(*spot)
        wait_for_htmx(locator.page)

    def double_click(self, locator):
        """Two clicks on a plain form's button that the browser counts as a pair."""
        with next_page(locator.page), self._awaiting_first_answer(locator):
            locator.page.mouse.down(click_count=2)
            locator.page.mouse.up(click_count=2)

    @contextmanager
    def _awaiting_first_answer(self, locator):
        locator.hover()  # which waits until it takes clicks
        spot = middle_of(locator)
        with self.holding_answers():
            self._post_by_clicking(locator.page, spot)
            yield spot

    def _post_by_clicking(self, page, spot):
        before = len(self.posted)
        page.mouse.click(*spot)
        eventually(lambda: len(self.posted) > before)
