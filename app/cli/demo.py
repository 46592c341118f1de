"""rssnetwork demo"""

import os
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click

from app.cli.binding import bind_option
from app.errors import HubError
from app.settings import PREFIX, load_settings


@click.command()
@bind_option
def command(bind: str) -> int:
    """Serve a throwaway hub, with a made-up network on loopback to crawl."""
    if find_spec("trustme") is None:
        raise HubError("The demo needs the demo extra: pip install '.[demo]'")
    from app.demo.loopback import LoopbackWeb
    from app.demo.world import build_world

    with tempfile.TemporaryDirectory(prefix="rssnetwork-demo-") as name, LoopbackWeb(Path(name)) as web:
        # None of the owner's settings apply: the demo must not touch a real hub's database or webhook.
        environ = {key: value for key, value in os.environ.items() if not key.startswith(PREFIX)}
        environ |= web.environ | {f"{PREFIX}DATA_DIR": name, f"{PREFIX}CONTACT": "hello@hub.example"}
        world = build_world(web, load_settings(environ, bind))
        click.echo(f"\nThe demo hub is at http://{bind}/")
        click.echo(f"Sign in at http://{bind}/admin as {world.moderator} with the password {world.password}")
        click.echo(f"Search for these to follow them: {', '.join(world.sites)}")
        click.echo(f"Try registering {world.newcomer}. Ctrl-C stops the demo and deletes its data.\n")

        # A process of its own, because gunicorn forks and the loopback servers are threads.
        site = subprocess.Popen([sys.executable, "-m", "app.cli", "serve", "--bind", bind], env=environ)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: site.terminate())
        return site.wait()
