"""The `publish` command, with its --dry-run output and --init prompts."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from app.errors import HubError
from app.formatting import counted
from app.protocol.documents import MAX_DISPLAY_NAME, MAX_NAME
from app.protocol.urls import dns_name
from app.publisher.config import (
    SHARE_CHOICES,
    Config,
    Person,
    allowed_handle,
    hub_origin,
    load_config,
    source_url,
)
from app.publisher.kinds import KINDS, MINIFLUX
from app.publisher.person_files import Feed, day_of
from app.publisher.recipes import FOLDER
from app.publisher.run import Report, publish
from app.publisher.shares import safe_title
from app.publisher.starter import Answers, starter_file


@click.command()
@click.option("--init", is_flag=True, help="Ask a few questions, and write FILE.")
@click.option("--dry-run", is_flag=True, help="Show what would become public, and change nothing.")
@click.option("--person", metavar="HANDLE", help="With --dry-run: show this person alone.")
@click.option("--apply-again", is_flag=True, help="Renew the application, as after a rejection.")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def publish_command(init: bool, dry_run: bool, person: str | None, apply_again: bool, file: Path) -> int:
    """Publish what a reader server's people share, as FILE says, and nudge the hubs."""
    if init:
        if dry_run or person or apply_again:
            raise click.UsageError("--init takes no other option.")
        _write_starter(file)
        return 0
    if person == "" or (person and not dry_run):
        raise click.UsageError(
            "--person takes a handle, and goes with --dry-run; a real run publishes everybody."
        )
    config = load_config(file)
    only = person and person.lower()
    if os.geteuid() == 0 and not dry_run and (home := config.file.parent).stat().st_uid:
        _warn_of_root(home)
    if dry_run and config.listed:
        _show_server(config)
    show = _show_person if dry_run else None
    report = publish(config, apply_again=apply_again, dry_run=dry_run, only=only, show=show)
    if dry_run:
        _show_gone(report)
    interactive = dry_run or sys.stdout.isatty()  # cron mails whatever is printed
    if interactive or report.written or report.deleted:
        click.echo(_summary(config, report, dry_run, only))
    for line in (*(report.notes if interactive else report.new_notes), *report.failures):
        click.echo(f"rssnetwork: {line}", err=True)
    for outcome in report.outcomes:
        click.echo(outcome.message if outcome.ok else f"rssnetwork: {outcome.message}", err=not outcome.ok)
    return int(bool(report.failures) or not all(outcome.ok for outcome in report.outcomes))


def _warn_of_root(home: Path) -> None:
    click.echo(
        f"rssnetwork: {home} is not root’s, and its owner cannot replace what root writes now.", err=True
    )


def _summary(config: Config, report: Report, dry_run: bool, only: str | None) -> str:
    if config.listed:
        people = only or counted(len(config.people), "person", "people")
        what = f"{counted(report.shares, 'share')} by {people}"
        what += f" ({report.added:,} new, {report.removed:,} gone)" if report.added or report.removed else ""
    else:
        what = "a record that asks not to be listed"
    if only:
        return f"A real run would publish {what}. Nothing was changed."
    files = counted(len(report.written), "file")
    removed = f" and {len(report.deleted):,} removed" if report.deleted else ""
    if dry_run:
        return f"A real run would publish {what}, with {files} written{removed}. Nothing was changed."
    if not (report.written or report.deleted):
        return f"Nothing is new: {config.folder} holds {what}."
    return f"Published {what}: {files} written{removed} in {config.folder}."


def _show_server(config: Config) -> None:
    click.echo(f"{config.about.name}, at {config.shares_url}/")
    _show_profile(config, description=config.description, operator=config.operator)
    click.echo()


def _show_person(person: Person, feeds: list[Feed]) -> None:
    click.echo(f"{person.about.name} ({person.handle})")
    _show_profile(person, bio=person.bio)
    for feed in feeds:
        click.echo(
            f"  feed: {feed.listing.title}, {counted(len(feed.shares), 'share')}, {feed.listing.xml_url}"
        )
    # A topic's feed can reach further back than `saved` has room for.
    for share in {share.key: share for feed in feeds for share in feed.shares}.values():
        image, topics = share.image_url and f"image: {share.image_url}", ", ".join(share.categories)
        remark = share.remark and f"remark: {share.remark}"
        details = filter(None, (share.url, share.excerpt, remark, image, topics and f"topics: {topics}"))
        click.echo(f"\n  {day_of(share)}  {share.title}" + "".join(f"\n{'':14}{each}" for each in details))
    click.echo()


def _show_gone(report: Report) -> None:
    """List the shares that would be removed, by title only, since a private address is one reason to go."""
    for handle, shares in sorted(report.gone.items()):
        if shares:
            lines = "".join(f"\n  {day_of(share)}  {safe_title(share.title)}" for share in shares)
            click.echo(f"These of {handle}’s would go:{lines}\n")


def _show_profile(owner: Config | Person, **texts: str | None) -> None:
    about = owner.about
    links = ", ".join(f"{link['label']} {link['url']}" for link in about.links)
    for name, value in (texts | {"website": about.website, "links": links, "avatar": about.avatar}).items():
        if value:
            click.echo(f"  {name}: {value}")


def _write_starter(file: Path) -> None:
    if file.exists():
        raise HubError(f"{file} exists already. Edit it, or name a new file.")
    if not os.access(file.absolute().parent, os.W_OK):
        raise HubError(f"{file.absolute().parent} is not a folder that you can write to.")
    text = starter_file(_ask_questions())
    with open(file, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        output.write(text)
    click.echo(
        f"\nWrote {file}. Nothing is public yet. See what would be:\n{sys.argv[0]} publish --dry-run {file}"
    )


def _ask_questions() -> Answers:
    click.echo("Stars and bookmarks are private until this command publishes them. Ask each person first.\n")
    server = _prompt(
        "The host that will serve the files", _parse_host, "Type a name such as reader.example.org."
    )
    name = _prompt(
        "What visitors should call the server", _max_length(MAX_NAME), "That is too long.", server[:MAX_NAME]
    )
    folder = click.prompt(
        f"The folder that https://{server}/ will serve", FOLDER if os.access(FOLDER, os.W_OK) else "public"
    )
    hub = _prompt(
        "The hub to join, or none", _parse_hub, "Type an address such as https://hub.example.org.", "none"
    )
    person = _prompt("\nThe first person’s name", _max_length(MAX_DISPLAY_NAME), "That is too long.")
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


def _prompt(question: str, parse: Callable[[str], str | None], hint: str, default: str | None = None) -> str:
    """Ask until `parse` accepts the answer, showing `hint` after each rejection."""
    while (answer := parse(click.prompt(question, default).strip())) is None:
        click.echo(hint)
    return answer


def _parse_host(typed: str) -> str | None:
    return dns_name(typed.split("://")[-1].removesuffix("/"))


def _parse_hub(typed: str) -> str | None:
    return "" if typed.lower() == "none" else hub_origin(typed)


def _max_length(limit: int) -> Callable[[str], str | None]:
    return lambda typed: typed if 0 < len(typed) <= limit else None
