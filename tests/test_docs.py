"""The manual must name every setting and command, and its links and paths must lead somewhere."""

import re
from pathlib import Path

import click
from click.testing import CliRunner

from app.cli.main import cli
from app.settings import DECLARATIONS, PREFIX, load_settings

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


def test_every_setting_is_documented_with_its_default_and_no_other():
    rows = re.findall(rf"^\| ({PREFIX}\w+) \| (.*?) \|", REFERENCE.replace("`", ""), re.MULTILINE)
    assert dict(rows) == {name: each.default for name, each in DECLARATIONS.items()}


def test_the_help_lists_every_setting():
    shown = CliRunner().invoke(cli, ["serve", "--help"], terminal_width=200).output
    assert re.findall(rf"^  ({PREFIX}\w+)", shown, re.MULTILINE) == list(DECLARATIONS)
    assert re.search(r"BACKUPS +How many daily SQLite backups to keep\.  \[default: 5\]", shown)


def test_the_example_environment_sets_real_settings_and_repeats_no_default():
    lines = (ROOT / "deploy/rssnetwork.env").read_text(encoding="utf-8").splitlines()
    for name, value in (line.split("=", 1) for line in lines if not line.startswith("#")):
        assert load_settings({name: value}) != load_settings({}), name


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


def test_every_path_in_the_architecture_page_exists():
    text = re.sub(r"```.*?```", "", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), flags=re.S)
    # A leading slash marks a route, and a bare JSON file is one of the protocol's documents.
    is_path = re.compile(r"[\w.-]+/[\w./-]*|[\w.-]+\.(?:py|toml|html|md|txt)").fullmatch
    paths = list(filter(is_path, re.findall(r"`([^`]+)`", text)))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
