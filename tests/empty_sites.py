"""Sites that hold no data. Each gets an empty folder, and a new copy of a migrated database."""

import shutil
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from app.web.cache import PublicCache
from app.web.rate_limits import RateLimiter
from tests import postgres
from tests.harness import Site
from tests.snapshots import Snapshots, replace_database

# A TLS handshake costs as much as ten requests, so connections to the usual hosts stay open between tests.
_READERS = [f"reader.{name}.test" for name in ("one", "two", "three")]
_USUAL_HOSTS = ("blog.test", "news.test", *_READERS, *(f"shares.{name}" for name in _READERS))


class EmptySites(ExitStack):
    """An app is used again by tests with the same settings, since a new one compiles each route and query."""

    def __init__(self, folders, web, template):
        """`template` is a SQLite file, or the name of a PostgreSQL database."""
        super().__init__()
        self._folders, self._web, self._template = folders, web, template
        self._idle, self._snapshots = defaultdict(list), self.enter_context(Snapshots(folders))

    @contextmanager
    def lend(self, overrides):
        idle = self._idle[frozenset(overrides.items())]
        with closing(self._start_over(idle.pop()) if idle else self._make(overrides)) as site:
            yield site
        if "DATABASE_URL" not in overrides:  # otherwise its database is the test's own affair
            idle.append(site)

    def _make(self, overrides):
        folder, database = self._folders.mktemp("hub"), {}
        if not postgres.SERVER_URL:
            shutil.copy(self._template, folder)
        elif "DATABASE_URL" not in overrides:
            url = self.enter_context(postgres.fresh_database(f"TEMPLATE {self._template}"))
            database = {"DATABASE_URL": url}
        site = Site(folder, self._web, overrides | database)
        site.admit_once = partial(self._snapshots.admit, site, frozenset(overrides.items()))
        for host in () if overrides else _USUAL_HOSTS:
            self.enter_context(site.hub.fetcher.keep_alive(host))
        return site

    def _start_over(self, site):
        site.hub.close()
        shutil.rmtree(site.folder)
        site.folder.mkdir(mode=0o700)
        key = site.folder / "secret-key"  # the app has read it already, and other processes must agree
        key.touch(mode=0o600)
        key.write_text(site.app.secret_key)
        replace_database(site, self._template)
        site.start_clock()
        site.app.extensions["throttle"] = RateLimiter(site.hub.settings.rate_limits)
        site.app.wsgi_app = PublicCache(site.app.wsgi_app._app, site.hub.db)
        site.client = site.app.test_client()
        return site
