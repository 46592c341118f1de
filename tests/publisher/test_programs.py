"""The whole path from each program: our command, the manual's nginx lines over TLS, and the hub's trending.

Each test runs against a recording, and against the real program if there is one.
"""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from app.publisher import recipes
from app.publisher.config import load_config
from app.publisher.run import publish
from tests.deploy.proxies import HOST, Proxy, find_program
from tests.processes import HUB, eventually, free_port
from tests.publisher import programs
from tests.publisher.feeds import item, rss
from tests.publisher.programs import SECRET, TEXT, TOKEN
from tests.publisher.recordings import program_at_an_address
from tests.web.sample_site import words

recorded_and_real = pytest.mark.parametrize("is_real", [False, True], ids=["recorded", "real"])

PRIVATE_ITEMS = ("No link", "Episode", "A letter", "A column")
NEVER = (SECRET, TOKEN, "diagnosis", "therapist", "job hunt", "to-read", "toread", "127.0.0.1")


class Network:
    """Ada shares from the program. Bo's link blog has Tides, so that it trends when she shares it too."""

    def __init__(self, site, operator):
        self.site, self.operator, self.source = site, operator, ""
        operator.reader.answers["/bo.xml"] = rss(item("tides", format_datetime(site.now)))

    def use(self, kind, url, more=""):
        ada = f'[[people.ada.sources]]\nkind = "{kind}"\nurl = "{url}"\n{more}\n'
        self.operator.file.write_text(
            f'server = "{HOST}"\nname = "Friends"\nfolder = "public"\nhubs = ["{self.site.url}"]\n'
            + ada
            + self.operator.source("feed", "/bo.xml", handle="bo")
        )

    def publish(self, status=0):
        """What the operator is told. No run, however it ends, may let out anything private."""
        done = subprocess.run(
            [*HUB, "publish", self.operator.file], capture_output=True, text=True, timeout=90
        )
        assert done.returncode == status, done.stderr
        told, files = done.stdout + done.stderr, b"".join(self.operator.files().values()).decode().lower()
        assert [word for word in NEVER if word in files] == []
        assert [word for word in (SECRET, TOKEN) if word in told] == []
        if "waiting for a moderator" in told:
            assert self.site.run("servers", "approve", HOST).returncode == 0
        return told

    def publish_tomorrow(self):
        return publish(load_config(self.operator.file), now=datetime.now(UTC) + timedelta(hours=25))

    def titles(self):
        return sorted(self.operator.times())

    def trending(self):
        self.site.wait(minutes=31)
        self.site.crawl()
        return [article["url"] for article in self.site.trending()]


TIDES = ["https://news.test/tides"]


@pytest.fixture
def network(make_site, launch, operator, tmp_path):
    if not find_program("nginx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nginx")
    proxy = Proxy(tmp_path, free_port())
    site = make_site(CONNECT_TO=f"{HOST}=127.0.0.1:{proxy.port}", CA_BUNDLE=str(proxy.ca_bundle))
    launch(
        site,
        *proxy.nginx_beside(operator.reader.url, recipes.NGINX.replace(recipes.FOLDER, str(operator.folder))),
    )
    eventually(lambda: proxy.ask("/"))
    return Network(site, operator)


@recorded_and_real
def test_miniflux(network, is_real):
    with program_at_an_address(programs.Miniflux, "MINIFLUX", is_real) as miniflux:
        miniflux.do("subscribe")
        network.use("miniflux", miniflux.url, f'token = "{TOKEN}"\nshare = "starred"')
        network.publish()

        miniflux.do("toggle_star", "Tides", "Frost", *PRIVATE_ITEMS)
        told = network.publish()
        assert [title for title in PRIVATE_ITEMS if f"“{title}” is left out" not in told] == []
        assert (network.titles(), network.trending()) == (["Frost", "Tides"], TIDES)

        miniflux.do("read_all")
        assert network.publish() == ""
        miniflux.do("toggle_star", "Frost")
        network.publish()
        assert network.titles() == ["Tides"]

        miniflux.do("delete_key")
        assert "401" in network.publish(status=1)
        assert network.titles() == ["Tides"]
        network.publish_tomorrow()
        assert (network.titles(), network.trending()) == ([], [])


@recorded_and_real
def test_freshrss(network, is_real):
    with program_at_an_address(programs.FreshRSS, "FRESHRSS", is_real) as freshrss:
        network.use("freshrss", f"{freshrss.url}/api/query.php?user=ada&t={TOKEN}&f=rss")
        freshrss.do("save_query", "a", 2)
        assert "Allow API access" in network.publish(status=1)
        freshrss.do("allow_api")
        assert "Main stream" in network.publish(status=1)
        assert network.titles() == []

        freshrss.do("save_query", "s", 2)
        network.publish()
        freshrss.do("star", "Tides", *PRIVATE_ITEMS)
        told = network.publish()
        assert [title for title in PRIVATE_ITEMS if f"“{title}” is left out" not in told] == []
        freshrss.do("read", "Tides")
        assert ("tick Show read" in network.publish(), network.titles()) == (True, [])
        freshrss.do("save_query", "s", 3)
        assert "Show read" not in network.publish()
        [card] = network.operator.cards()
        assert (card.title, card.excerpt, card.image_url) == ("Tides", TEXT, "https://news.test/tides.jpg")
        assert network.trending() == TIDES

        freshrss.do("label", "Frost")
        freshrss.do("save_query", "t_1", 3)
        network.publish()
        assert network.titles() == ["Frost"]

        freshrss.do("save_query", "t_1", 3, False)
        assert "no longer shared" in network.publish(status=1)
        network.publish_tomorrow()
        assert (network.titles(), network.trending()) == ([], [])


@recorded_and_real
def test_ttrss(network, is_real):
    with program_at_an_address(programs.TinyTinyRSS, "TTRSS", is_real) as ttrss:
        network.use("ttrss", f"{ttrss.url}/public.php?op=rss&id=-4&key={TOKEN}")
        assert "Published articles" in network.publish(status=1)
        network.use("ttrss", f"{ttrss.url}/public.php?op=rss&id=-2&key={TOKEN}")
        network.publish()

        ttrss.do("annotate", "Tides", "<div>For</div></div> my therapist")
        ttrss.do("publish", "Tides", *PRIVATE_ITEMS)
        told = network.publish()
        assert [title for title in PRIVATE_ITEMS[:3] if f"“{title}” is left out" not in told] == []
        cards = {card.article_url: (card.excerpt, card.image_url) for card in network.operator.cards()}
        # It does not say which feed an item is from, so the key is known only by its parameter's name.
        assert cards == {
            TIDES[0]: (TEXT, "https://news.test/tides.jpg"),
            "https://paper.test/column": ("Some words.", None),
        }
        assert network.trending() == TIDES

        ttrss.do("clear_keys")
        assert "403" in network.publish(status=1)
        network.publish_tomorrow()
        assert (network.titles(), network.trending()) == ([], [])


def bookmark_three(linkding):
    for bookmark in (("ada", "Tides", True), ("ada", "Diagnosis", False), ("bo", "Frost", True)):
        linkding.do("bookmark", *bookmark)


@recorded_and_real
def test_linkding(network, is_real):
    with program_at_an_address(programs.Linkding, "LINKDING", is_real) as linkding:
        bookmark_three(linkding)
        network.use("linkding", f"{linkding.url}/feeds/shared?user=ada")
        assert "Enable public bookmark sharing" in network.publish()

        linkding.do("set_sharing", True)
        network.publish()
        [card] = network.operator.cards()
        assert (card.title, card.excerpt, network.operator.categories()) == ("Tides", None, [["sea"]])
        assert card.remark is None  # its description is a note, and private
        assert network.trending() == TIDES  # though it was bookmarked in 2020

        for path, status, advice in (
            ("/feeds/shared?user=Ada", 0, "capitals"),
            ("/feeds/shared", 1, "/feeds/shared?user=NAME"),
            (f"/feeds/{TOKEN}/all", 1, "private bookmarks"),
        ):
            network.use("linkding", linkding.url + path)
            assert (advice in network.publish(status), network.titles()) == (True, [])

        network.use("linkding", f"{linkding.url}/feeds/shared?user=ada")
        network.publish()
        assert network.trending() == TIDES
        linkding.do("set_sharing", False)
        network.publish()
        assert (network.titles(), network.trending()) == ([], [])


@recorded_and_real
def test_linkding_that_ignores_the_user(network, is_real):
    with program_at_an_address(programs.Linkding, "LINKDING_OLD", is_real) as linkding:
        bookmark_three(linkding)
        linkding.do("set_sharing", True)
        network.use("linkding", f"{linkding.url}/feeds/shared?user=ada")
        assert ("ignores user=" in network.publish(status=1), network.titles()) == (True, [])
        network.use("linkding", f"{linkding.url}/feeds/{TOKEN}/all?shared=yes")
        network.publish()
        assert network.titles() == ["Tides"]


@recorded_and_real
def test_shaarli(network, is_real):
    with program_at_an_address(programs.Shaarli, "SHAARLI", is_real) as shaarli:
        network.use("shaarli", f"{shaarli.url}/feed/rss")
        shaarli.do("configure", "privacy", "hide_timestamps", True)
        shaarli.do("bookmark", "Frost", False)
        shaarli.do("bookmark", "Diagnosis", True)
        network.publish()
        assert network.operator.times()["Frost"] < datetime.now(UTC) - timedelta(days=30)

        shaarli.do("bookmark", "Tides", False)
        network.publish()
        assert (network.titles(), network.operator.categories()) == (["Frost", "Tides"], [["sea"]] * 2)
        assert network.trending() == TIDES

        shaarli.do("configure", "security", "open_shaarli", True)
        assert ("open mode" in network.publish(status=1), network.titles()) == (True, [])
        shaarli.do("configure", "security", "open_shaarli", False)
        network.publish()
        assert network.trending() == TIDES

        shaarli.do("configure", "privacy", "hide_public_links", True)
        network.publish()
        assert (network.titles(), network.trending()) == ([], [])


def test_a_hub_that_found_no_roster_is_nudged_until_it_does(network, operator):
    network.use("feed", f"{operator.reader.url}/bo.xml")
    operator.file.write_text(f'upload = "mv public/shares elsewhere"\n{operator.file.read_text()}')
    assert "serves /shares/" in network.publish(status=1)
    assert network.site.run("servers", "approve", HOST).returncode == 0
    assert network.trending() == []
    assert "the server is listed" in network.publish()
    assert "Their feeds will be read in 30 minutes" in words(network.site.client.get(f"/people/{HOST}/ada"))
    assert (network.trending(), network.publish()) == (TIDES, "")
