"""The manual must name every setting and command, and its links must lead somewhere."""

import re
from dataclasses import fields
from pathlib import Path

import click

from app.cli.main import cli
from app.settings import PREFIX, Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
REFERENCE = (ROOT / "docs/settings.md").read_text(encoding="utf-8")


def commands(group, path):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def test_every_setting_is_documented_and_no_other():
    documented = set(re.findall(rf"^\| `({PREFIX}\w+)`", REFERENCE, re.MULTILINE))
    assert documented == {PREFIX + setting.name.upper() for setting in fields(Settings)}


def test_every_command_is_documented_with_its_options():
    for path, command in commands(cli, "rssnetwork"):
        usage = re.search(rf"^\| `{path}\b(.*?)`", REFERENCE, re.MULTILINE)
        assert usage, path
        options = {option.opts[0] for option in command.params if isinstance(option, click.Option)}
        assert set(re.findall(r"--[a-z-]+", usage[1])) == options, path


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert (
                not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8").lower()
            )
