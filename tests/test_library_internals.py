"""Undocumented parts of libraries that the hub relies on. A failure here means that an upgrade changed one.

Three more are guarded by the tests of what they do:

- http.client's `_read_status`, by `test_early_hints_are_not_the_answer`
- lxml's `memory_debugger`, by `test_made_up_names_do_not_pile_up_in_a_thread`
- Authlib's `_validate_token_scope`, by the refresh with a wider scope in `web/oauth/test_tokens.py`
"""

import os
import socket
import warnings
from contextlib import closing

from flask import session
from flask_login import current_user
from gunicorn.config import Config
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import TConn
from urllib3.exceptions import InsecureRequestWarning

from app.web.sessions import session_identity
from app.web.slow_clients import Client, Watchdog, Worker


def test_gunicorn_calls_the_workers_overrides_and_sends_through_its_socket(monkeypatch):
    steps, config = [], Config()
    monkeypatch.setattr(Watchdog, "watch", lambda *_: steps.append("watch"))
    monkeypatch.setattr(Watchdog, "release", lambda *_: steps.append("release"))
    monkeypatch.setattr(Client, "sendall", lambda *_: steps.append("send"))

    def app(environ, start_response):
        steps.append("app")
        start_response("204 No Content", [])
        return []

    worker = Worker(0, os.getpid(), [], None, 30, config, Logger(config))
    worker.wsgi = app
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address) as client, closing(worker.tmp):
            client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            with closing(TConn(config, *listener.accept(), address)) as connection:
                keep_open = worker.handle(connection)
    assert (keep_open, steps) == (True, ["watch", "release", "app", "send", "watch", "release"])


def test_flask_login_keeps_the_sign_in_under_the_key_that_identifies_a_session(site):
    with site.signed_in().client as client:
        client.get("/account")
        assert session_identity() == current_user.get_id() != session["csrf_token"]


def test_urllib3_takes_the_hubs_connections_for_verified(site, web):
    with warnings.catch_warnings(action="error", category=InsecureRequestWarning):
        assert site.hub.fetcher.get(web.serve("https://a.test/", "hi"), 9).body == b"hi"
