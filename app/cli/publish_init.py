"""The questions of `rssnetwork publish --init`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from app.errors import HubError
from app.protocol.names import dns_name
from app.protocol.profile import MAX_NAME
from app.protocol.roster import MAX_DISPLAY_NAME
from app.publishing.config import SHARE_CHOICES, allowed_handle, hub_origin, source_url
from app.publishing.kinds import KINDS, MINIFLUX
from app.publishing.recipes import FOLDER
from app.publishing.starter import Answers, starter_file


def write_starter(file: Path) -> None:
    if file.exists():
        raise HubError(f"{file} exists already. Edit it, or name a new file.")
    if not os.access(file.absolute().parent, os.W_OK):
        raise HubError(f"{file.absolute().parent} is not a folder that you can write to.")
    text = starter_file(_ask())
    with open(file, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        output.write(text)
    click.echo(
        f"\nWrote {file}. Nothing is public yet. See what would be:\n{sys.argv[0]} publish --dry-run {file}"
    )


def _ask() -> Answers:
    click.echo("Stars and bookmarks are private until this command publishes them. Ask each person first.\n")
    server = _prompt("The host that will serve the files", _host, "Type a name such as reader.example.org.")
    name = _prompt(
        "What visitors should call the server", _within(MAX_NAME), "That is too long.", server[:MAX_NAME]
    )
    folder = click.prompt(
        f"The folder that https://{server}/ will serve", FOLDER if os.access(FOLDER, os.W_OK) else "public"
    )
    hub = _prompt(
        "The hub to join, or none", _hub, "Type an address such as https://hub.example.org.", "none"
    )
    person = _prompt("\nThe first person’s name", _within(MAX_DISPLAY_NAME), "That is too long.")
    rule = "A handle is made of a-z, 0-9 and -."
    handle = _prompt(
        "Their handle",
        lambda text: text if allowed_handle(text) == text else None,
        rule,
        allowed_handle(person),
    )
    kind = click.prompt("What they use", type=click.Choice(list(KINDS), case_sensitive=False))
    click.echo(KINDS[kind].where)
    example = KINDS[kind].example
    url = _prompt(
        "Its address", source_url, f"Type an address such as {example}", example if kind == MINIFLUX else None
    )
    token = share = ""
    if kind == MINIFLUX:
        token = click.prompt("Their API key", hide_input=sys.stdin.isatty()).strip()
        share = click.prompt(
            "Publish every star, or only entries with a share link", type=click.Choice(SHARE_CHOICES)
        )
    return Answers(server, kind, hub, name, folder, handle, person, url, token, share)


def _prompt(question: str, read: Callable[[str], str | None], mend: str, default: str | None = None) -> str:
    while (answer := read(click.prompt(question, default).strip())) is None:
        click.echo(mend)
    return answer


def _host(typed: str) -> str | None:
    return dns_name(typed.split("://")[-1].removesuffix("/"))


def _hub(typed: str) -> str | None:
    return "" if typed.lower() == "none" else hub_origin(typed)


def _within(limit: int) -> Callable[[str], str | None]:
    return lambda typed: typed if 0 < len(typed) <= limit else None
