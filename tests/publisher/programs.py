"""The real programs, each set up afresh from an installed copy and used as its people would use it.

Each is given a proxy on loopback for all that it fetches. `docs/publishing.md` says how to name the copies.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from email.utils import format_datetime
from pathlib import Path

import requests
from sqlalchemy import make_url

from tests import postgres
from tests.processes import PATIENCE, Process, eventually, free_port, get

PASSWORD = "a-long-password"
TOKEN = "5c1e7a90b3d24f68a1c0e9d87b6f5432deadbeef"
SECRET = "9f8e7d6c5b4a3210"
TEXT = "The moon pulls the sea twice a day. " * 6 + "Use Vec<String> when a < b."


def _rss(channel, *items):
    date = f"<pubDate>{format_datetime(datetime.now(UTC))}</pubDate>"
    body = "".join(f"<item>{each}{date}</item>" for each in items)
    return f'<rss version="2.0"><channel>{channel}{body}</channel></rss>'


def _article(title, url=None, text="Some words."):
    link = f"<link>{url or f'https://news.test/{title.lower()}'}</link>"
    return f"<title>{title}</title>{link}<description><![CDATA[{text}]]></description>"


def feeds():
    """What the readers subscribe to, by address: one public feed, and three private ones."""
    picture = '<img src="https://news.test/tides.jpg" width="800" height="600">'
    audio = f'<enclosure url="https://cdn.test/{SECRET}/7.mp3" type="audio/mpeg" length="1"/>'
    return {
        "http://news.test/feed.xml": _rss(
            "<title>News</title><link>https://news.test/</link>",
            _article("Tides", text=f"<p>{TEXT.replace('<', '&lt;')}</p>{picture}"),
            _article("Frost"),
            _article("Diagnosis"),
        ),
        f"http://pod.test/rss/{SECRET}/feed.xml": _rss(
            "<title>Paid</title>",
            '<title>No link</title><guid isPermaLink="false">6</guid>',
            f'<title>Episode</title><guid isPermaLink="false">7</guid>{audio}',
        ),
        f"http://inbox.test/feeds/{SECRET}.xml": _rss(
            "<title>Inbox</title><link>https://inbox.test/</link>",
            _article("A letter", f"https://inbox.test/feeds/{SECRET}/entries/17.html"),
        ),
        f"http://paper.test/feed?key={SECRET}": _rss(
            "<title>Paper</title><link>https://paper.test/</link>",
            _article("A column", f"https://paper.test/column?key={SECRET}"),
        ),
    }


class Program:
    """`installed` is the copy's path, and `stack` undoes whatever is started."""

    def __init__(self, installed, folder, proxy, stack):
        self.installed, self.home, self.proxy, self.stack = Path(installed), folder / "program", proxy, stack
        self.address, self._log = f"127.0.0.1:{free_port()}", folder / "program.log"
        self.url, self.environ = f"http://{self.address}", {"http_proxy": proxy, "https_proxy": proxy}
        self.browser = stack.enter_context(requests.Session())
        self.browser.trust_env = False

    def copy(self):
        shutil.copytree(self.installed, self.home, symlinks=True)
        self.environ["PWD"] = str(self.home)

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.home, env=os.environ | self.environ, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def serve(self, *command):
        process = Process(command, self.environ, self._log)
        self.stack.callback(process.kill_all)
        eventually(lambda: process.poll() is not None or get(self.url, allow_redirects=False) is not None)
        assert process.poll() is None, process.output

    def ask(self, method, path, **options):
        response = self.browser.request(method, self.url + path, timeout=PATIENCE, **options)
        assert response.ok, (path, response.text[-2000:], self._log.read_text()[-2000:])
        return response


class Miniflux(Program):
    def start(self):
        self.database = self.stack.enter_context(postgres.fresh_database()) + "&sslmode=disable"
        self.environ = {"DATABASE_URL": self.database, "LISTEN_ADDR": self.address, "RUN_MIGRATIONS": "1"}
        self.environ |= {"CREATE_ADMIN": "1", "ADMIN_USERNAME": "admin", "ADMIN_PASSWORD": PASSWORD}
        self.environ |= {"DISABLE_SCHEDULER_SERVICE": "1", "FETCHER_ALLOW_PRIVATE_NETWORKS": "1"}
        self.environ |= {"HTTP_PROXY": self.proxy, "HTTPS_PROXY": self.proxy, "HTTP_CLIENT_PROXY": self.proxy}
        self.serve(self.installed)
        self.browser.auth = "admin", PASSWORD
        self.version, id = self.call("GET", "version")["version"], self.call("GET", "me")["id"]
        # Not every version has an API for making a key.
        postgres.execute(
            self.database,
            f"INSERT INTO api_keys (user_id, token, description) VALUES ({id}, '{TOKEN}', 'hub')",
        )

    def call(self, method, path, **body):
        response = self.ask(method, f"/v1/{path}", json=body or None)
        return response.content and response.json()

    def subscribe(self):
        category = self.call("POST", "categories", title="Job hunt")["id"]
        for url in feeds():
            self.call("POST", "feeds", feed_url=url, category_id=category, fetch_via_proxy=True)
        self._ids = {entry["title"]: entry["id"] for entry in self.call("GET", "entries")["entries"]}

    def toggle_star(self, *titles):
        for title in titles:
            self.call("PUT", f"entries/{self._ids[title]}/bookmark")

    def read_all(self):
        self.call("PUT", "entries", entry_ids=list(self._ids.values()), status="read")

    def delete_key(self):
        postgres.execute(self.database, "DELETE FROM api_keys")


class FreshRSS(Program):
    def start(self):
        self.copy()
        self.version = re.search(r"FRESHRSS_VERSION = '(.+?)'", (self.home / "constants.php").read_text())[1]
        (self.home / "opml.default.xml").write_text("<opml><body/></opml>")  # or it follows its own releases
        self._cli("prepare")
        self._cli("do-install", "--default-user=ada", "--auth-type=none", "--db-type=sqlite", "--language=en")
        self._cli("create-user", "--user=ada")
        outlines = "".join(f'<outline text="Feed" type="rss" xmlUrl="{url}"/>' for url in feeds())
        (self.home / "feeds.opml").write_text(f'<opml version="2.0"><body>{outlines}</body></opml>')
        self._cli("import-for-user", "--user=ada", "--filename=feeds.opml")
        self._cli("actualize-user", "--user=ada")
        self.serve("php", "-S", self.address, "-t", self.home / "p")
        page = self.ask("GET", "/i/").text
        self._csrf = re.search(r'"csrf":\s*"(\w+)"', page)[1]
        with closing(sqlite3.connect(self.home / "data/users/ada/db.sqlite")) as database:
            self._ids = dict(database.execute("SELECT title, id FROM entry"))
        self.ask("GET", "/i/?c=configure&a=bookmarkQuery")

    def _cli(self, name, *arguments):
        return self.run("php", f"cli/{name}.php", *arguments)

    def _post(self, query, **fields):
        self.ask("POST", f"/i/?{query}", data=fields | {"_csrf": self._csrf})

    def allow_api(self):
        self._cli("reconfigure", "--api-enabled=true")

    def save_query(self, view, state=3, shared=True):
        """`view` is a for Main stream, s for Favourites or t_1 for a label. State 2 is unread, and 3 all."""
        fields = {"get": view, "state][": state, "token": TOKEN, "shareRss": int(shared)}
        self._post("c=configure&a=query&id=0", name="Mine", **{f"query[{k}]": v for k, v in fields.items()})

    def star(self, *titles):
        for title in titles:
            self._post(f"c=entry&a=bookmark&id={self._ids[title]}&is_favorite=1&ajax=1")

    def label(self, title):
        fields = {"id_tag": 0, "name_tag": "Public", "id_entry": self._ids[title], "checked": 1}
        self._post("c=tag&a=tagEntry&ajax=1", **fields)

    def read(self, title):
        self._post(f"c=entry&a=read&id={self._ids[title]}&is_read=1&ajax=1")


class TinyTinyRSS(Program):
    def start(self):
        self.copy()
        self.version = os.environ.get("TTRSS_VERSION", "unnumbered")
        self.database = self.stack.enter_context(postgres.fresh_database())
        url = make_url(self.database)
        self.environ |= {
            "TTRSS_DB_HOST": url.host or url.query["host"],
            "TTRSS_DB_PORT": str(url.port or url.query["port"]),
            "TTRSS_DB_NAME": url.database,
            "TTRSS_DB_USER": url.username,
            "TTRSS_SELF_URL_PATH": self.url,
            "TTRSS_HTTP_PROXY": self.proxy,
            "IS_INTEGRATION_TESTING": "1",  # or it would insist on finding the feeds' hosts in DNS
        }
        php = ["php"]
        if os.geteuid() == 0:  # which it refuses
            self.run("chown", "-R", "postgres", self.home.parent)
            php = ["setpriv", "--reuid=postgres", "php"]
        self.run(*php, "update.php", "--update-schema=force-yes")
        self._sql("DELETE FROM ttrss_feeds")
        for id, feed in enumerate(feeds(), 10):
            self._sql(
                f"INSERT INTO ttrss_feeds (id, owner_uid, title, feed_url) VALUES ({id}, 1, 'Feed', '{feed}')"
            )
            self.run(*php, "update.php", f"--update-feed={id}")
        for feed in ("-2", "-4"):
            self._sql(
                "INSERT INTO ttrss_access_keys (access_key, feed_id, is_cat, owner_uid)"
                f" VALUES ('{TOKEN}', '{feed}', false, 1)"
            )
        self.serve(*php, "-S", self.address, "-t", self.home)

    def _sql(self, statement):
        postgres.execute(self.database, statement)

    def _set(self, title, change):
        self._sql(
            f"UPDATE ttrss_user_entries SET {change}"
            f" WHERE ref_id = (SELECT id FROM ttrss_entries WHERE title = '{title}')"
        )

    def publish(self, *titles):
        for title in titles:
            self._set(title, "published = true, last_published = now()")

    def annotate(self, title, note):
        self._set(title, f"note = '{note}'")

    def clear_keys(self):
        self._sql("DELETE FROM ttrss_access_keys")


class Linkding(Program):
    def start(self):
        self.copy()
        self.version = (self.home / "version.txt").read_text().strip()
        (self.home / "bookmarks/settings/dev.py").unlink(missing_ok=True)
        (self.home / "data").mkdir(exist_ok=True)
        self.environ["LD_DISABLE_BACKGROUND_TASKS"] = "True"
        self._manage = os.environ["LINKDING_PYTHON"], self.home / "manage.py"
        self.run(*self._manage, "migrate")
        self._shell(
            "for name in ('ada', 'bo'):\n"
            "    ApiToken.objects.create(user=User.objects.create_user(name), key=name)\n"
            f"FeedToken.objects.create(user=User.objects.get(username='ada'), key='{TOKEN}')"
        )
        self.serve(*self._manage, "runserver", "--noreload", self.address)

    def _shell(self, code):
        self.run(*self._manage, "shell", "-c", f"from bookmarks.models import *\n{code}")

    def bookmark(self, name, title, shared):
        fields = {"url": f"https://news.test/{title.lower()}", "title": title, "description": TEXT}
        fields |= {"notes": "for my therapist", "shared": shared, "tag_names": ["sea", "to-read"]}
        self.ask(
            "POST",
            "/api/bookmarks/?disable_scraping",
            json=fields,
            headers={"Authorization": f"Token {name}"},
        )
        self._shell("Bookmark.objects.update(date_added='2020-05-04T10:00:00Z')")

    def set_sharing(self, on):
        self._shell(f"UserProfile.objects.update(enable_sharing={on}, enable_public_sharing={on})")


class Shaarli(Program):
    def start(self):
        self.copy()
        self.version = re.search(r"[\d.]+", (self.home / "shaarli_version.php").read_text())[0]
        # PHP's own server does not send a path with no file to index.php as a web server would.
        (self.home / "router.php").write_text(
            "<?php $_SERVER['SCRIPT_NAME'] = '/index.php'; require 'index.php';"
        )
        self.serve("env", "-C", self.home, "php", "-d", "display_errors=0", "-S", self.address, "router.php")
        self.ask("GET", "/install")
        self.ask("POST", "/install", data={"setlogin": "ada", "setpassword": PASSWORD, "language": "en"})
        self.configure("thumbnails", "mode", "none")
        self.ask(
            "POST", "/login", data={"login": "ada", "password": PASSWORD, "token": self._token("/login")}
        )

    def _token(self, path):
        return re.search(r'name="token" value="(\w+)"', self.ask("GET", path).text)[1]

    def bookmark(self, title, private):
        fields = {
            "lf_url": f"https://news.test/{title.lower()}",
            "lf_title": title,
            "lf_description": "Good.",
        }
        fields |= {"lf_tags": "sea toread", "lf_private": int(private), "token": self._token("/admin/tools")}
        self.ask("POST", "/admin/shaare", data=fields)

    def configure(self, section, key, value):
        file = self.home / "data/config.json.php"
        text = file.read_text()
        settings = json.loads(text[text.index("{") : text.rindex("}") + 1])
        settings.setdefault(section, {})[key] = value
        file.write_text(f"<?php /*\n{json.dumps(settings)}\n*/ ?>")
        for page in (self.home / "pagecache").glob("*.cache"):
            page.unlink()
