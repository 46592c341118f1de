"""The `check`, `preview` and `key` commands, none of which needs a running hub."""

import os
from functools import cache
from pathlib import Path

import click

from app.cli.context import open_hub_or_temporary
from app.directory.registration.check import check_server
from app.errors import HubError
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.official import official_mark, served_by
from app.feeds.previews import for_programs, preview, preview_json
from app.fetch.fetcher import MAX_FEED_BYTES
from app.formatting import counted
from app.hub import system_clock
from app.parsing.alerts import in_force
from app.parsing.feed import parse_feed
from app.parsing.model import Card, ParseError, card_to_json
from app.protocol.article_key import article_key
from app.protocol.fields import JsonObject, clean
from app.protocol.json_types import to_json
from app.protocol.urls import server_name, web_url
from app.settings import load_settings

_MAX_WARNINGS = 100_000  # a terminal has room for them all; this only bounds memory
_DEFAULT_BASE_URL = "https://file.invalid/"
# None of these is a top-level domain, so such a name is a mistyped file and is not looked up.
_FILE_ENDINGS = (".xml", ".rss", ".atom", ".rdf", ".json")


@click.command()
@click.argument("server")
def check_command(server: str) -> None:
    """Try a server's registration without storing anything."""
    name = server_name(server)
    result = check_server(open_hub_or_temporary(), name, _MAX_WARNINGS)
    for error in result.errors:
        click.echo(f"error: {error}")
    for warning in result.found.warnings:
        click.echo(f"warning: {warning}")
    for sample in result.samples:
        click.echo(f"feed: {sample.url}: {sample.verdict}")
    if result.errors:
        raise HubError(f"{name} cannot register: {counted(len(result.errors), 'error')}.")
    if result.found.roster:
        people = counted(result.people, "person", "people")
        click.echo(f"{name} publishes {people} and {counted(result.feeds, 'feed')}.")
    click.echo(" ".join(filter(None, (result.verdict, result.forecast))))


@click.command()
@click.option("--base", metavar="URL", help="The address that a file is taken to come from.")
@click.argument("sources", nargs=-1, required=True, metavar="URL-OR-FILE...")
def preview_command(base: str | None, sources: tuple[str, ...]) -> int:
    """Print each feed as one line of JSON, with all of its items."""
    url, hub = web_url(base or _DEFAULT_BASE_URL), cache(open_hub_or_temporary)
    if url is None:
        raise click.BadParameter(f"{base!r} is not an http(s) address.", param_hint="--base")
    failed = False
    for source in sources:
        try:
            result = for_programs(
                _preview_file(Path(source), url) if _is_file(source) else preview(hub(), source, limit=None)
            )
        except FeedError as error:
            result, failed = {"error": error.code, "reason": clean(str(error))}, True
        click.echo(to_json(result).encode())
    return int(failed)


@click.command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
def key_command(urls: tuple[str, ...]) -> None:
    """Print each address's articleKey, or - where it has none."""
    for url in urls:
        click.echo(article_key(url) or "-")


def _is_file(source: str) -> bool:
    first = source.partition("/")[0]
    return os.path.lexists(source) or source.startswith(("/", "./", "../")) or first.endswith(_FILE_ENDINGS)


def _card_json(card: Card) -> JsonObject:
    """A card as JSON. Alerts that are not in force are listed too, and their own fields show why."""
    shape = card_to_json(card)
    return in_force(shape, system_clock()) or shape


def _preview_file(path: Path, url: str) -> JsonObject:
    try:
        with path.open("rb") as file:
            body = file.read(MAX_FEED_BYTES + 1)
        feed = parse_feed(body[:MAX_FEED_BYTES], url, cut=len(body) > MAX_FEED_BYTES)
    except OSError as error:
        raise FeedError(ErrorCode.NOT_FOUND, f"{path}: {error.strerror}.") from error
    except ParseError as error:
        raise FeedError(ErrorCode.NO_FEED, f"{path}: {error}.") from error
    official = official_mark(served_by(url), load_settings().official_domains)
    return preview_json(url, feed, list(map(_card_json, feed.cards)), official=official)
