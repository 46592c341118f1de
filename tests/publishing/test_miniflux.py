"""The whole path: stars in a real Miniflux, our command, nginx over TLS, and the hub's trending."""

import os
import shutil
import subprocess
from email.utils import format_datetime

import pytest
import requests

from app.publishing import recipes
from app.reading.follows import follow
from app.reading.private_feeds import list_private_feeds, make_private_feed
from tests import postgres
from tests.deploy.proxies import HOST, Proxy, find_program
from tests.processes import HUB, Process, eventually, free_port, get
from tests.publishing.feeds import item, rss
from tests.reading import follower

PASSWORD = "a long password"


@pytest.fixture
def miniflux(tmp_path):
    """Its address and its database's. It starts with one user, admin."""
    program = os.environ.get("MINIFLUX") or shutil.which("miniflux")
    if not (program and postgres.SERVER_URL and find_program("nginx")):
        message = "needs Miniflux and nginx: MINIFLUX=$(.ci/unpack-miniflux) .ci/with-postgres make test"
        (pytest.fail if os.environ.get("CI") and postgres.SERVER_URL else pytest.skip)(message)
    address = f"127.0.0.1:{free_port()}"
    with postgres.fresh_database() as url:
        settings = {"DATABASE_URL": url + "&sslmode=disable", "LISTEN_ADDR": address, "RUN_MIGRATIONS": "1"}
        settings |= {"CREATE_ADMIN": "1", "ADMIN_USERNAME": "admin", "ADMIN_PASSWORD": PASSWORD}
        settings |= {"DISABLE_SCHEDULER_SERVICE": "1", "FETCHER_ALLOW_PRIVATE_NETWORKS": "1"}
        process = Process([program], settings, tmp_path / "miniflux.log")
        try:
            eventually(lambda: process.poll() is not None or get(f"http://{address}/healthcheck"))
            assert process.poll() is None, process.output
            yield f"http://{address}", settings["DATABASE_URL"]
        finally:
            process.kill_all()


class User:
    def __init__(self, miniflux, name, feed_url):
        self.url, database = miniflux
        self._auth = "admin", PASSWORD
        id = self.call("POST", "users", username=name, password=PASSWORD)["id"]
        self._auth, self.key = (name, PASSWORD), f"key-of-{name}"
        # This version has no API for making a key.
        postgres.execute(
            database, f"INSERT INTO api_keys (user_id, token, description) VALUES ({id}, '{self.key}', 'hub')"
        )
        self.category = self.call("POST", "categories", title="Science")["id"]
        self.call("POST", "feeds", feed_url=feed_url, category_id=self.category)
        self.entries = {entry["title"]: entry["id"] for entry in self.call("GET", "entries")["entries"]}

    def call(self, method, path, **body):
        with requests.Session() as session:
            session.trust_env = False
            response = session.request(
                method, f"{self.url}/v1/{path}", auth=self._auth, json=body or None, timeout=30
            )
        assert response.ok, response.text
        return response.content and response.json()

    def toggle_star(self, *titles):
        for title in titles:
            self.call("PUT", f"entries/{self.entries[title]}/bookmark")


def test_stars_become_the_hubs_trending(make_site, launch, miniflux, reader, tmp_path):
    proxy = Proxy(tmp_path, free_port())
    site = make_site(CONNECT_TO=f"{HOST}=127.0.0.1:{proxy.port}", CA_BUNDLE=str(proxy.ca_bundle))
    today = format_datetime(site.now)
    reader.answers["/feed.xml"] = rss(*(item(name, today) for name in ("tides", "frost", "private")))
    ada, bo = (User(miniflux, name, f"{reader.url}/feed.xml") for name in ("ada", "bo"))
    lines = recipes.NGINX.replace(recipes.FOLDER, str(tmp_path / "public"))
    launch(site, *proxy.nginx_beside(miniflux[0], lines))
    assert eventually(lambda: proxy.ask("/healthcheck")).data == b"OK"

    file = tmp_path / "network.toml"
    source = '[[people.{}.sources]]\nkind = "miniflux"\nurl = "{}"\ntoken = "{}"\nshare = "starred"\n'
    people = source.format("ada", ada.url, ada.key) + source.format("bo", bo.url, bo.key)
    file.write_text(
        f'server = "{HOST}"\nname = "Friends"\nfolder = "public"\nhubs = ["{site.url}"]\n{people}'
    )

    def publish():
        done = subprocess.run([*HUB, "publish", file], capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def trending_after(**length):
        site.wait(**length)
        site.crawl()
        return sorted(article["title"] for article in site.trending())

    ada.toggle_star("tides", "frost")
    bo.toggle_star("tides")
    assert "waiting for a moderator" in publish()
    assert site.run("servers", "approve", HOST).returncode == 0
    assert trending_after(minutes=1) == ["tides"]
    assert [feed["title"] for feed in site.json("/people.json")["people"][0]["feeds"]][1:] == [
        "ada · Science"
    ]

    ada.call("PUT", "entries", entry_ids=list(ada.entries.values()), status="read")
    assert publish() == ""

    bo.toggle_star("tides", "frost")
    assert "Its feeds will be read in" in publish()
    assert trending_after(minutes=30) == ["frost"]
    assert b"private" not in proxy.ask("/shares/ada/saved.xml").data


@pytest.mark.parametrize("ending", ["rss", "json"])
def test_miniflux_reads_a_private_feed(site, web, miniflux, ending):
    episode = (
        '<enclosure url="https://cdn.test/1.mp3" type="audio/mpeg"/><description>a &amp;lt; b</description>'
    )
    follow(
        site.hub,
        site.account().id,
        web.serve(follower.FEED, follower.rss(follower.post("one", extra=episode))),
    )
    make_private_feed(site.hub, 1, [])
    with site.hub.db.read() as session:
        ada = User(miniflux, "ada", f"{site.url}/feeds/{list_private_feeds(session, 1)[0].secret}.{ending}")
    web.serve(follower.FEED, follower.rss(follower.post("two"), follower.post("one", extra=episode)))
    follower.read_after(site, hours=1)
    ada.call("PUT", "feeds/1/refresh")
    one, two = ada.call("GET", "entries?order=id&direction=asc")["entries"]
    assert (one["url"], one["author"], two["title"]) == ("https://news.test/one", "Notes", "two")
    assert (one["content"], one["enclosures"][0]["url"]) == ("a &lt; b", "https://cdn.test/1.mp3")
