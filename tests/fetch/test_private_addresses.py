"""A name that resolves to loopback is never contacted. The listener stands in for that address's port 443."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.fetch.errors import AddressRefusedError, FetchError
from app.fetch.fetcher import Fetcher
from app.settings import PREFIX, load_settings
from tests.processes import PATIENCE

INSIDE = "https://inside.test/feed"


@pytest.fixture
def listener(web, monkeypatch):
    """Only root may listen on 443, so every connection that is not for the loopback web is led here."""
    connect = socket.create_connection
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)

        def divert(endpoint, timeout):
            return connect(endpoint if endpoint == ("127.0.0.1", web.port) else server.getsockname(), timeout)

        monkeypatch.setattr(socket, "create_connection", divert)
        yield server


def was_contacted(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def fetcher_for(web, resolve):
    only_outside = {f"{PREFIX}CONNECT_TO": f"outside.*=127.0.0.1:{web.port}"}
    return Fetcher(load_settings(web.environ | only_outside), resolve, PATIENCE)


@pytest.fixture
def second_address_is_public(monkeypatch):
    monkeypatch.setattr("app.fetch.connections.is_public", lambda ip: ip == "127.0.0.2")


def test_an_address_that_passes_is_looked_up_once_and_contacted(web, listener, second_address_is_public):
    answers = [["127.0.0.2"], ["127.0.0.1"]]
    listener.settimeout(PATIENCE)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(fetcher_for(web, lambda host: answers.pop(0)).get, INSIDE, 10)
        assert was_contacted(listener)  # which hangs up
    assert isinstance(read.exception(), FetchError)
    assert answers == [["127.0.0.1"]]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_directly(web, listener, address):
    with pytest.raises(AddressRefusedError, match="not public"):
        fetcher_for(web, lambda host: [address]).get(INSIDE, 10)
    assert not was_contacted(listener)


def test_one_private_answer_spoils_the_others(web, listener, second_address_is_public):
    with pytest.raises(AddressRefusedError):
        fetcher_for(web, lambda host: ["127.0.0.2", "127.0.0.1"]).get(INSIDE, 10)
    assert not was_contacted(listener)


def test_after_a_redirect(web, listener):
    asked = []
    hop = web.serve("https://outside.test/feed", status=302, Location=INSIDE)
    with pytest.raises(AddressRefusedError, match=r"inside\.test resolves"):
        fetcher_for(web, lambda host: asked.append(host) or ["127.0.0.1"]).get(hop, 10)
    assert (len(web.requests_for(hop)), asked) == (1, ["inside.test"])
    assert not was_contacted(listener)


@pytest.mark.parametrize("form", ["https://127.0.0.1/", "https://outside.test:{}/", "http://outside.test/"])
def test_a_redirect_to_a_refused_address(web, listener, form):
    hop = web.serve("https://outside.test/feed", status=301, Location=form.format(listener.getsockname()[1]))
    with pytest.raises(FetchError, match="cannot be followed"):
        fetcher_for(web, lambda host: ["127.0.0.1"]).get(hop, 10)
    assert [request.url for request in web.requests] == [hop]
    assert not was_contacted(listener)
