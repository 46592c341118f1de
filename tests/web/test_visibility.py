"""Whatever takes someone out of the directory takes them off every public surface."""

import pytest

from app.demo.reader_server import Shared
from app.protocol.article_key import article_key
from tests.web.sample_site import TIDES, public_paths, small_network

SECRET = "https://zebra.test/stripes"


def leave_unreachable(site, server):
    server.go_down()
    site.wait(days=31)
    site.crawl()


def leave(site, server):
    server.record["listed"] = False
    site.nudge(server.publish())


def surfaces(site, network, extra):
    searches = ["/search?q=zeb", "/search?q=stripes", "/search/results?q=z"]
    return "".join(
        site.client.get(path, follow_redirects=True).text
        for path in [*public_paths(network), *searches, *extra]
    )


@pytest.mark.parametrize(
    "remove",
    [
        lambda site, server: site.rule("suspend", server, "Spam"),
        lambda site, server: site.restrict("person", f"zebedee@{server.name}"),
        leave_unreachable,
        leave,
    ],
    ids=["suspended", "hidden", "unreachable", "left"],
)
def test_a_person(site, remove):
    network, server = small_network(site), site.reader("reader.four.test")
    server.person("zebedee").update(
        bio="x" * 600, feeds=[{"basename": "tag-1", "xml": server.feed_url("zebedee", "tag-1")}]
    )
    site.admit(server.share("zebedee", Shared(TIDES, site.now), Shared(SECRET, site.now, "Zebedee’s own")))
    own = [f"/servers/{server.name}.{ending}" for ending in ("html", "json", "opml")]
    own += [
        f"/status/{server.name}.html",
        f"/people?server={server.name}",
        f"/articles/{article_key(SECRET)}",
    ]
    assert "Zebedee" in surfaces(site, network, own)

    remove(site, server)
    assert "zebedee" not in surfaces(site, network, own).lower()
    for path in (
        f"/people/{server.name}/zebedee",
        f"/people/{server.name}/zebedee.opml",
        f"/report/person/zebedee@{server.name}",
    ):
        assert site.client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("kind", "target"), [("article", f"{SECRET}?utm_source=x"), ("publisher", "zebra.test")]
)
def test_an_article(site, kind, target):
    network = small_network(site)
    for server, handle in ((network.one, "alice"), (network.two, "carol")):
        server.share(handle, Shared(SECRET, site.now, "Okapi stripes"), basename="tag-zoo")
    site.crawl(force=True)
    own = [f"/articles/{article_key(SECRET)}", f"/articles/{article_key(SECRET)}.json"]
    assert "Okapi" in surfaces(site, network, own)

    site.restrict(kind, target)
    assert "Okapi" not in surfaces(site, network, own)
    network.three.share("dan", Shared(SECRET, site.now, "Okapi stripes"))
    site.crawl(force=True)
    assert "Okapi" not in surfaces(site, network, own)
