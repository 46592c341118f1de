"""rssnetwork serve"""

import click
from flask import Flask
from gunicorn.app.base import BaseApplication

from app.cli.binding import bind_option
from app.hub import Hub
from app.settings import DECLARATIONS, Settings, load_settings
from app.upkeep.reserve import keep_or_spend_reserve
from app.web.sessions import secret_key
from jobs import gunicorn_options
from jobs.serving import start_site, stopping_on_failure


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, bind: str) -> None:
        self._settings, self._bind = settings, bind
        super().__init__()

    def load_config(self) -> None:
        for name, value in (vars(gunicorn_options) | {"bind": self._bind}).items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        with stopping_on_failure():
            return start_site(self._settings)


class _ListingSettings(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Settings, as environment variables"):
            rows = [(name, f"{each.help}  [default: {each.default}]") for name, each in DECLARATIONS.items()]
            formatter.write_dl(rows)


@click.command(cls=_ListingSettings)
@bind_option
def command(bind: str) -> None:
    """Serve the site under gunicorn, and run the scheduler beside it."""
    settings = load_settings(bind=bind)
    keep_or_spend_reserve(settings)
    # Tried here first, so that a failure is one line without gunicorn's log around it.
    Hub(settings).close()
    secret_key(settings)
    _Gunicorn(settings, bind).run()
