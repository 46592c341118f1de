"""Sites that hold no data. Each gets an empty folder, and a new copy of a migrated database."""

import shutil
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager

from app.web.cache import PublicCache
from app.web.throttle import Throttle
from tests import postgres
from tests.harness import Site, present_second


class EmptySites(ExitStack):
    """An app is used again by tests with the same settings, since a new one compiles each route and query."""

    def __init__(self, folders, web, template):
        """`template` is a SQLite file, or the name of a PostgreSQL database."""
        super().__init__()
        self._folders, self._web, self._template = folders, web, template
        self._idle = defaultdict(list)

    @contextmanager
    def lend(self, overrides):
        idle = self._idle[frozenset(overrides.items())]
        with closing(self._start_over(idle.pop()) if idle else self._make(overrides)) as site:
            yield site
        if "DATABASE_URL" not in overrides:  # otherwise its database is the test's own affair
            idle.append(site)

    def _make(self, overrides):
        folder = self._folders.mktemp("hub")
        if not postgres.SERVER_URL:
            shutil.copy(self._template, folder)
        elif "DATABASE_URL" not in overrides:
            url = self.enter_context(postgres.fresh_database(f"TEMPLATE {self._template}"))
            overrides = overrides | {"DATABASE_URL": url}
        return Site(folder, self._web, overrides)

    def _start_over(self, site):
        site.hub.close()
        shutil.rmtree(site.folder)
        site.folder.mkdir(mode=0o700)
        key = site.folder / "secret-key"  # the app has read it already, and other processes must agree
        key.touch(mode=0o600)
        key.write_text(site.app.secret_key)
        if postgres.SERVER_URL:
            postgres.copy_over(site.hub.db.engine.url.database, self._template)
        else:
            shutil.copy(self._template, site.folder)
        site.now = site.hub.opened_at = present_second()
        site.app.extensions["throttle"] = Throttle(site.hub.settings.rate_limits)
        site.app.wsgi_app = PublicCache(site.app.wsgi_app._app, site.hub.db)
        site.client = site.app.test_client()
        return site
