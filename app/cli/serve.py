"""The `serve` and `demo` commands."""

import os
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click
from flask import Flask
from gunicorn.app.base import BaseApplication

from app.cli.context import bind_option
from app.errors import HubError
from app.hub import Hub
from app.maintenance.backups import manage_disk_reserve
from app.settings import DECLARATIONS, PREFIX, Settings, load_settings
from app.web.sessions import secret_key
from jobs import gunicorn_options
from jobs.serving import exit_on_failure, start_site


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, bind: str) -> None:
        self._settings, self._bind = settings, bind
        super().__init__()

    def load_config(self) -> None:
        for name, value in (vars(gunicorn_options) | {"bind": self._bind}).items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        with exit_on_failure():
            return start_site(self._settings)


class _CommandWithSettingsHelp(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Settings, as environment variables"):
            rows = [(name, f"{each.help}  [default: {each.default}]") for name, each in DECLARATIONS.items()]
            formatter.write_dl(rows)


@click.command(cls=_CommandWithSettingsHelp)
@bind_option
def serve_command(bind: str) -> None:
    """Serve the site under gunicorn, and run the scheduler beside it."""
    settings = load_settings(bind=bind)
    manage_disk_reserve(settings)
    # Open the hub here first, so that a failure is one line without gunicorn's log around it.
    Hub(settings).close()
    secret_key(settings)
    _Gunicorn(settings, bind).run()


@click.command()
@bind_option
def demo_command(bind: str) -> int:
    """Serve a throwaway hub, with a made-up network on loopback to crawl."""
    if find_spec("trustme") is None:
        raise HubError("The demo needs the demo extra: pip install '.[demo]'")
    from app.demo.loopback import LoopbackWeb
    from app.demo.network import build_network

    with tempfile.TemporaryDirectory(prefix="rssnetwork-demo-") as name, LoopbackWeb(Path(name)) as web:
        # None of the owner's settings apply: the demo must not touch a real hub's database or webhook.
        environ = {key: value for key, value in os.environ.items() if not key.startswith(PREFIX)}
        environ |= web.environ | {f"{PREFIX}DATA_DIR": name, f"{PREFIX}CONTACT": "hello@hub.example"}
        network = build_network(web, load_settings(environ, bind))
        click.echo(f"\nThe demo hub is at http://{bind}/")
        click.echo(
            f"Sign in at http://{bind}/admin as {network.moderator} with the password {network.password}"
        )
        click.echo(f"Search for these to follow them: {', '.join(network.sites)}")
        click.echo(f"Try registering {network.newcomer}. Ctrl-C stops the demo and deletes its data.\n")

        # A separate process, because gunicorn forks and the loopback servers are threads.
        site = subprocess.Popen([sys.executable, "-m", "app.cli", "serve", "--bind", bind], env=environ)
        for signum in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signum, lambda *_: site.terminate())
        return site.wait()
