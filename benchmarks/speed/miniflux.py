"""A Miniflux with two accounts, set up so that it does no avoidable work."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from app.parsing.opml import Outline, write_opml
from benchmarks.launching import environ_for, free_port
from benchmarks.speed.network import Network
from benchmarks.speed.postgres import Cluster
from benchmarks.speed.rig import PASSWORD, listening, timed

_FOLLOWER, _OTHER = "follower", "other"
_KEY = "key-of-the-follower"


class Miniflux:
    def __init__(self, program: str, database: Cluster, network: Network) -> None:
        self._program, self._database, self.port = program, database, free_port()
        self._environ = environ_for({}) | {
            "DATABASE_URL": database.url,
            "DATABASE_MIN_CONNS": "20",  # or it reconnects for most queries
            "RUN_MIGRATIONS": "1",
            "CREATE_ADMIN": "1",
            "ADMIN_USERNAME": _OTHER,
            "ADMIN_PASSWORD": PASSWORD,
            "LISTEN_ADDR": f"127.0.0.1:{self.port}",
            "DISABLE_SCHEDULER_SERVICE": "1",
            "BATCH_SIZE": str(len(network.shape.feed_urls)),
            "FETCHER_ALLOW_PRIVATE_NETWORKS": "1",
            "SSL_CERT_FILE": network.ca_bundle,
            "NO_PROXY": "*",
        }

    def subscribe(self, followed: list[str], others: list[str], page_size: int) -> None:
        """An import fetches nothing."""
        with self.site():
            id = self._call(_OTHER, "POST", "users", json={"username": _FOLLOWER, "password": PASSWORD})["id"]
            paging = {"entries_per_page": page_size, "entry_sorting_direction": "desc"}
            self._call(_OTHER, "PUT", f"users/{id}", json=paging)
            for name, urls in ((_FOLLOWER, followed), (_OTHER, others)):
                self._call(name, "POST", "import", data=write_opml(name, [Outline(url) for url in urls]))
        # A password would be hashed on every request, and a feed with no icon would be searched for one.
        self._database.sql(
            f"INSERT INTO api_keys (user_id, token, description) VALUES ({id}, '{_KEY}', 'benchmark');"
            " WITH icon AS (INSERT INTO icons (hash, mime_type, content) VALUES ('0', 'image/gif', '')"
            " RETURNING id) INSERT INTO feed_icons SELECT feeds.id, icon.id FROM feeds, icon"
        )

    def crawl(self) -> float:
        self._database.sql("UPDATE feeds SET next_check_at = 'epoch'")
        return timed([self._program, "-refresh-feeds"], self._environ).seconds

    def count_items(self) -> int:
        return int(self._database.sql("SELECT count(*) FROM entries"))

    @contextmanager
    def site(self) -> Iterator[None]:
        with listening([self._program], self.port, self._environ):
            self._database.sql("VACUUM ANALYZE")
            yield

    @property
    def api_headers(self) -> dict[str, str]:
        return {"X-Auth-Token": _KEY}

    def sign_in(self) -> dict[str, str]:
        """The headers of the follower's browser."""
        with _session() as browser:
            form = browser.get(f"http://127.0.0.1:{self.port}/").text
            token = re.findall(r'name="csrf" value="(.+?)"', form)[0]
            fields = {"username": _FOLLOWER, "password": PASSWORD, "csrf": token}
            browser.post(f"http://127.0.0.1:{self.port}/login", fields)
            return {"Cookie": "; ".join(map("=".join, browser.cookies.items()))}

    def _call(self, user: str, method: str, path: str, **body: Any) -> Any:
        with _session() as session:
            url = f"http://127.0.0.1:{self.port}/v1/{path}"
            response = session.request(method, url, auth=(user, PASSWORD), **body)
        if not response.ok:
            sys.exit(f"Miniflux answered {response.status_code} to {path}: {response.text}")
        return response.json()


def _session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    return session
