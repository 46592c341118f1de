"""The script, against Chromium's own WebMCP."""

import json
import shutil

from playwright.sync_api import sync_playwright

from app.web.assets import asset_url
from tests.web.api.publishers import blog

NAMES = "async () => (await document.modelContext.getTools()).map(tool => tool.name)"
CALL = """async input => {
  const [tool] = await document.modelContext.getTools();
  return document.modelContext.executeTool(tool, input);
}"""


def test_a_page_offers_the_preview_only_where_the_browser_has_the_api(site):
    url, errors = blog(site), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-features=WebMCP"]
        )
        page = browser.new_page()
        page.on("pageerror", lambda error: errors.append(error))

        def call(**arguments):
            return json.loads(page.evaluate(CALL, arguments))

        page.goto(f"{site.url}/healthz")
        page.evaluate("delete Document.prototype.modelContext")
        page.add_script_tag(url=asset_url("webmcp.js"))
        assert page.evaluate("'modelContext' in document") is False

        page.reload()
        page.add_script_tag(url=asset_url("webmcp.js"))
        assert page.evaluate(NAMES) == ["preview_rss_network_web_feed"]
        assert call(url=url) == site.json("/v1/web-feeds/preview", query_string={"url": url})
        assert call(url="mailto:a&b")["reason"].startswith('"mailto:a&b" cannot be read')
        page.context.set_offline(True)
        assert call(url=url)["error"] == "unavailable"
    assert errors == []
