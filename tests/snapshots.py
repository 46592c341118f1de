"""Copies of the databases that many tests start from, since crawling again would be most of their time."""

import shutil
from contextlib import ExitStack

from sqlalchemy import make_url

from tests import postgres


def replace_database(site, source):
    """`source` is a SQLite file, or the name of a PostgreSQL database."""
    site.hub.close()
    if postgres.SERVER_URL:
        postgres.copy_over(site.hub.db.engine.url.database, source)
    else:
        shutil.copy(source, site.hub.db.file)


class Snapshots(ExitStack):
    def __init__(self, folders):
        super().__init__()
        self._folders, self._saved = folders, {}

    def admit(self, site, settings, name, publish):
        """A site's `admit_once(name, publish)`: it does `admit(*publish())` once, and returns the servers.

        The clock goes back to when that was, and the crawl's requests are forgotten. Only a site that nothing
        has happened to yet can take the copy; any other does the work.
        """
        key, untouched = (name, settings), site.is_untouched
        if untouched and key in self._saved:
            source, site.now = self._saved[key]
            site.hub.opened_at = site.now
            replace_database(site, source)
            with site.hub.db.write():  # so that the page cache notices
                return publish()
        servers = publish()
        site.admit(*servers)
        site.web.requests.clear()
        if untouched:
            self._saved[key] = self._copy(site), site.now
        return servers

    def _copy(self, site):
        site.hub.close()
        if postgres.SERVER_URL:
            url = self.enter_context(postgres.fresh_database(f"TEMPLATE {site.hub.db.engine.url.database}"))
            return make_url(url).database
        return shutil.copy(site.hub.db.file, self._folders.mktemp("snapshot"))
