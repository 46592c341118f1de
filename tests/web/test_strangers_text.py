"""Strangers' text stays text: in pages, attributes, feeds and OPML."""

from lxml import etree, html

from app.demo.reader_server import Shared
from tests.web.sample_site import TIDES, public_paths, small_network

NASTY = "\"'><x-evil onfocus=a()>&amp;]]>{{7*7}}\uffff"


def test_everywhere(site):
    network = small_network(site)
    server = network.one
    links = [{"label": NASTY, "url": "https://a.test/'\"><x-evil>"}]
    server.profile |= {"name": NASTY, "description": NASTY, "operator": NASTY, "links": links}
    server.person("alice").update(displayName=NASTY, bio=NASTY, links=links)
    server.person("alice")["feeds"][0].update(title=NASTY, description=NASTY)
    server.roster["users"][NASTY] = {}
    text = 'if x <x-evil && y > "z"'
    for reader, handle in ((server, "bob"), (network.two, "carol"), (network.three, "dan")):
        reader.share(handle, Shared(TIDES, site.ago(hours=2), "Why the tide is late", text))
    site.crawl(force=True)
    moderator = site.signed_in(moderator=True)
    moderator.post(f"/report/person/alice@{server.name}", category="other", details=NASTY)
    moderator.post(f"/reading/people/{server.name}/alice/follow")

    private = [
        "/admin?view=listed",
        f"/admin/servers/{server.name}",
        "/admin/reports",
        "/reading",
        "/reading/feeds",
    ]
    for path in [*public_paths(network), *private, "/reading/export", '/search?q="><x-evil>']:
        response = moderator.get(path)
        assert response.status_code == 200, path
        if response.mimetype == "text/html":
            assert not html.fromstring(response.text).xpath("//x-evil | //*[@onfocus]"), path
        elif "xml" in response.mimetype or "opml" in response.mimetype:
            assert not etree.fromstring(response.data).xpath("//x-evil"), path

    assert (
        html.fromstring(site.client.get(f"/servers/{server.name}.html").text)
        .xpath("string(//h1)")
        .startswith(NASTY[:-1])
    )
    description = etree.fromstring(site.client.get("/trending.rss").data).findtext("channel/item/description")
    assert html.fromstring(f"<p>{description}</p>").text_content() == text
