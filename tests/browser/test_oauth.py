"""The official MCP client's own OAuth flow, with a person in Chromium."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from playwright.sync_api import expect
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import redirect

from tests.browser.actions import button, navigate
from tests.harness import PASSWORD
from tests.processes import PATIENCE
from tests.web.api.publishers import blog
from tests.web.mcp.agent import Agent

DOCUMENT = "https://maker.test/client.json"


class Assistant:
    """What the client needs around it: storage, a way to open a browser, and a callback address."""

    def __init__(self, onward):
        self.tokens = self.client_info = None
        self.opened, self._answers = queue.Queue(), queue.Queue()

        @Request.application
        def callback(request):
            if request.path != "/callback":
                return Response(status=204)
            self._answers.put(AuthorizationCodeResult(**request.args.to_dict()))
            return redirect(onward)  # to another origin, as hosted assistants do

        self.server = make_server("127.0.0.1", 0, callback, threaded=True)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client_info

    async def set_client_info(self, client_info):
        self.client_info = client_info

    async def open_browser(self, url):
        self.opened.put(url)

    async def await_callback(self):
        return self._answers.get(timeout=PATIENCE)


@pytest.fixture
def assistant(site, monkeypatch):
    monkeypatch.setattr(site.hub, "settings", replace(site.hub.settings, base_url=site.url))
    onward = make_server("127.0.0.1", 0, Response("Connected", mimetype="text/plain"), threaded=True)
    threading.Thread(target=onward.serve_forever, args=(0.02,), daemon=True).start()
    assistant = Assistant(f"http://127.0.0.1:{onward.server_port}/done")
    yield assistant
    for server in (assistant.server, onward):
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(("document", "mode"), [(None, "legacy"), (DOCUMENT, "auto")])
def test_from_the_first_401_through_consent_a_call_a_refresh_and_revocation(
    site, web, open_page, slow_network, assistant, document, mode
):
    site.account("ada")
    page, feed, callback = (
        open_page(),
        blog(site),
        f"http://127.0.0.1:{assistant.server.server_port}/callback",
    )
    published = {
        "client_id": DOCUMENT,
        "client_name": "Digest",
        "redirect_uris": ["http://127.0.0.1/callback"],
    }
    web.serve(DOCUMENT, json.dumps(published))
    auth = OAuthClientProvider(
        f"{site.url}/me/mcp",
        OAuthClientMetadata(client_name="Digest", redirect_uris=[callback]),
        assistant,
        assistant.open_browser,
        assistant.await_callback,
        client_metadata_url=document,
    )

    with ExitStack() as stack, ThreadPoolExecutor(1) as background:
        connecting = background.submit(stack.enter_context, Agent(f"{site.url}/me/mcp", mode, None, auth))
        page.goto(assistant.opened.get(timeout=PATIENCE))
        page.get_by_label("Name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        navigate(button(page, "Sign in"))
        expect(page.get_by_role("heading", level=1)).to_have_text("Connect “Digest”?")
        expect(page.locator("main .notice")).to_contain_text("127.0.0.1, a program on this device")
        assert Axe().run(page).response["violations"] == []
        page.get_by_label("Read, follow and unfollow").check()
        slow_network.double_click(page.get_by_role("button", name="Connect"))
        assert page.url.endswith("/done")
        agent = connecting.result()
        assert (assistant.client_info.client_id == DOCUMENT) == bool(document)
        assert agent.call("follow_web_feed", url=feed)["followed"]["feedUrl"] == feed

        first = assistant.tokens
        site.wait(hours=2)
        auth.context.token_expiry_time -= 7200  # the client keeps the real time
        assert len(agent.call("get_web_feed_items")["items"]) == 3
        assert assistant.tokens.refresh_token != first.refresh_token and assistant.opened.empty()

        page.goto("/account")
        navigate(button(page, "Disconnect Digest"))
        expect(page.locator("#notices")).to_have_text("“Digest” is disconnected.")

        # The client is back at the 401, and this time gets the default: reading only.
        listing = background.submit(agent.call, "list_web_feeds")
        page.goto(assistant.opened.get(timeout=PATIENCE))
        navigate(page.get_by_role("button", name="Connect"))
        assert (len(listing.result()["feeds"]), assistant.tokens.scope) == (1, "feeds:read")
