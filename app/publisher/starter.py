"""The commented config file that an operator starts from, for `publish --init` and the hub's /register."""

import json
import textwrap
from dataclasses import dataclass

from app.publisher.kinds import KINDS, MINIFLUX
from app.publisher.recipes import FOLDER, UPLOAD


@dataclass(frozen=True)
class Answers:
    server: str
    kind: str
    hub: str | None
    name: str = "Our reader"
    folder: str = FOLDER
    handle: str = "ada"
    person: str = "Ada"
    url: str | None = None
    token: str = "THEIR-API-KEY"
    share: str = "starred"


def starter_file(answers: Answers) -> str:
    kind, person = KINDS[answers.kind], f"people.{answers.handle}"
    lines = [
        "# What this file names becomes public. Add a person only once they have agreed.",
        "# See it first with: rssnetwork publish --dry-run THIS-FILE",
        "# To show one person their own part, add: --person HANDLE",
        "",
        _setting("server", answers.server),
        _setting("name", answers.name),
        f"# Served as https://{answers.server}/. A relative path starts from this file.",
        _setting("folder", answers.folder),
        "# Whom to nudge after a change.",
        _setting("hubs", [answers.hub] if answers.hub else []),
        "# For a static host: it runs after a change, and before the nudge.",
        f"# {_setting('upload', UPLOAD)}",
        '# description = "Who reads here, and what about."',
        '# operator = "Who runs it"',
        "# To leave:",
        "# listed = false",
        "",
        "# Repeat from here for each person, changing the handle in BOTH bracketed lines.",
        "# A handle is made of a-z, 0-9 and -.",
        f"[{person}]",
        _setting("name", answers.person),
        '# bio = "A line or two."',
        '# website = "https://example.org/"',
        f'# avatar = "{answers.handle}.png"',
        "",
        f"[[{person}.sources]]",
        _setting("kind", answers.kind),
        *textwrap.wrap(kind.where, 72, initial_indent="# ", subsequent_indent="# "),
        _setting("url", answers.url or kind.example),
    ]
    if answers.kind == MINIFLUX:
        lines += [
            '# Or name an environment variable: token_env = "MINIFLUX_KEY"',
            _setting("token", answers.token),
            '# "starred" is every star; "shared" is each entry with a share link.',
            _setting("share", answers.share),
            "# To share from some categories only, and make their names public:",
            '# categories = ["Science"]',
        ]
    elif kind.own_tags:
        lines += [
            "# Tags become public. To keep some private, or all:",
            '# hide_tags = ["job hunt"]',
            "# tags = false",
        ]
    if kind.body_is_note or kind is KINDS["ttrss"]:
        lines += ["# Notes stay private. To publish them as remarks:", "# notes = true"]
    return "\n".join([*lines, "# To make a feed of this source alone, too:", '# topic = "Space"', ""])


def _setting(key: str, value: object) -> str:
    """One TOML line. JSON's strings and lists are valid TOML."""
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"
