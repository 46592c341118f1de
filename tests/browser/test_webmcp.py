"""The script, against Chromium's own WebMCP."""

import json

from tests.processes import eventually
from tests.web.api.publishers import blog

NAMES = "async () => (await document.modelContext.getTools()).map(tool => tool.name)"
CALL = """async input => {
  const [tool] = await document.modelContext.getTools();
  return document.modelContext.executeTool(tool, input);
}"""


def test_a_page_offers_the_preview_as_a_tool(site, open_page):
    url, page = blog(site), open_page(refusals=[400])

    def call(**arguments):
        return json.loads(page.evaluate(CALL, arguments))

    page.goto("/")
    assert eventually(lambda: page.evaluate(NAMES)) == ["preview_rss_network_web_feed"]
    assert call(url=url) == site.json("/v1/web-feeds/preview", query_string={"url": url})
    assert call(url="mailto:a&b")["reason"].startswith('"mailto:a&b" cannot be read')
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError('offline')); }")
    assert call(url=url)["error"] == "unavailable"


def test_without_the_api_the_script_does_nothing(open_page):
    page = open_page()
    page.add_init_script("delete Document.prototype.modelContext")
    page.goto("/")
    assert page.evaluate("'modelContext' in document") is False
