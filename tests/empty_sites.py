"""Sites that hold no data: a new one, or a used one made as new. Both copy a database that is migrated."""

import shutil
from contextlib import ExitStack, closing, contextmanager

from app.web.cache import PublicCache
from tests import postgres
from tests.harness import Site, present_second


@contextmanager
def empty_site(folder, web, template, overrides):
    """`template` is a SQLite file, or the name of a PostgreSQL database."""
    with ExitStack() as stack:
        if not postgres.SERVER_URL:
            shutil.copy(template, folder)
        elif "DATABASE_URL" not in overrides:
            overrides["DATABASE_URL"] = stack.enter_context(postgres.fresh_database(f"TEMPLATE {template}"))
        yield stack.enter_context(closing(Site(folder, web, overrides)))


def start_over(site, template):
    site.close()
    shutil.rmtree(site.folder)
    site.folder.mkdir(mode=0o700)
    key = site.folder / "secret-key"  # the app has read it already, and other processes must agree
    key.touch(mode=0o600)
    key.write_text(site.app.secret_key)
    if postgres.SERVER_URL:
        postgres.copy_over(site.hub.db.engine.url.database, template)
    else:
        shutil.copy(template, site.folder)
    site.now = site.hub.opened_at = present_second()
    site.app.wsgi_app = PublicCache(site.app.wsgi_app._app, site.hub.db)
    site.client = site.app.test_client()
