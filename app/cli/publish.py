"""rssnetwork publish"""

import os
import sys
from pathlib import Path

import click

from app.cli.publish_init import write_starter
from app.publishing.config import Config, Person, load_config
from app.publishing.person_files import Feed, day_of
from app.publishing.run import Report, publish
from app.publishing.shares import safe_title
from app.words import counted


@click.command()
@click.option("--init", is_flag=True, help="Ask a few questions, and write FILE.")
@click.option("--dry-run", is_flag=True, help="Show what would become public, and change nothing.")
@click.option("--person", metavar="HANDLE", help="With --dry-run: show this person alone.")
@click.option("--apply-again", is_flag=True, help="Renew the application, as after a rejection.")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def command(init: bool, dry_run: bool, person: str | None, apply_again: bool, file: Path) -> int:
    """Publish what a reader server's people share, as FILE says, and nudge the hubs."""
    if init:
        if dry_run or person or apply_again:
            raise click.UsageError("--init takes no other option.")
        write_starter(file)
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
    watched = dry_run or sys.stdout.isatty()  # cron mails whatever is printed
    if watched or report.written or report.deleted:
        click.echo(_summary(config, report, dry_run, only))
    for line in (*(report.notes if watched else report.new_notes), *report.failures):
        click.echo(f"rssnetwork: {line}", err=True)
    for outcome in report.outcomes:
        click.echo(outcome.words if outcome.ok else f"rssnetwork: {outcome.words}", err=not outcome.ok)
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
        details = filter(None, (share.url, share.excerpt, image, topics and f"topics: {topics}"))
        click.echo(f"\n  {day_of(share)}  {share.title}" + "".join(f"\n{'':14}{each}" for each in details))
    click.echo()


def _show_gone(report: Report) -> None:
    """By title alone, since one reason to go is that an address is private."""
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
