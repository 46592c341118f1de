"""Builds the files of the public folder, validates them as a hub would, and then writes them."""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import IO, Self

from app.errors import HubError
from app.files import DRAFT, replace_file
from app.parsing.feed import parse_feed, read_raw
from app.parsing.model import ParseError
from app.protocol.documents import (
    MAX_ROSTER_BYTES,
    PROFILE,
    RECORD,
    ROSTER,
    read_profile,
    read_record,
    read_roster,
)
from app.protocol.fields import DocumentError, JsonObject
from app.protocol.json_types import timestamp
from app.publisher.config import Config, Person
from app.publisher.documents import (
    encode_document,
    person_entry,
    profile_document,
    record_document,
    roster_document,
    with_updated_at,
)
from app.publisher.person_files import SAVED, Feed, build_feeds, render_page
from app.publisher.state import State

RECORD_PATH, PROFILE_PATH, ROSTER_PATH = f".well-known/{RECORD}", PROFILE, f"shares/{ROSTER}"

# The folder may be a web root that holds other files, so only these are ever removed.
_OWN_FILES = re.compile(
    rf"{PROFILE_PATH}|{ROSTER_PATH}|shares/avatar\.\w+|(?:.*/)?{DRAFT}"
    r"|shares/[a-z0-9-]+/(?:saved\.(?:xml|html)|(?:tag|cat)-[\w-]+\.xml|avatar\.\w+)"
)


class InvalidOutputError(HubError):
    def __init__(self, problem: object) -> None:
        super().__init__(f"Nothing was replaced, because a hub would not accept it all: {problem}")


class Folder:
    """The public folder. Changes are staged in a temporary file until `commit`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._wanted: set[str] = set()
        self._changed: dict[str, int] = {}  # by path: its length in the spool
        self._spool: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._digest = sha256()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    @property
    def digest(self) -> str:
        """A hash of every file put so far."""
        return self._digest.hexdigest()[:32]

    def read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except FileNotFoundError:
            return None

    def document(self, path: str) -> JsonObject:
        """A published JSON document; empty if it is missing or broken."""
        with suppress(ValueError):
            if isinstance(document := json.loads(self.read(path) or b""), dict):
                return document
        return {}

    def put(self, path: str, content: bytes) -> bool:
        """Stage a file, and return whether it changed. Files are written in the order they were put."""
        self._wanted.add(path)
        self._digest.update(f"{path} {len(content)} ".encode() + content)
        if content == self.read(path):
            return False
        self._changed[path] = self._spool.write(content)
        return True

    def changes(self) -> tuple[list[str], list[str]]:
        """The paths to write, and those to remove."""
        found = (
            file
            for pattern in ("*", ".well-known/*", "shares/*", "shares/*/*")
            for file in self._root.glob(pattern)
        )
        paths = {file.relative_to(self._root).as_posix() for file in found if file.is_file()}
        return list(self._changed), sorted(filter(_OWN_FILES.fullmatch, paths - self._wanted))

    def commit(self) -> None:
        """Write the changed files, and then delete stale ones, once no document names them."""
        _, stale = self.changes()
        self._spool.seek(0)
        for path, length in self._changed.items():
            replace_file(self._root / path, [self._spool.read(length)])
        for path in stale:
            (self._root / path).unlink(missing_ok=True)
        for folder in (*self._root.glob("shares/*/"), self._root / "shares"):
            with suppress(OSError):  # it is not empty
                folder.rmdir()


class Output:
    """One run's files: feeds, pages, avatars and the three documents."""

    def __init__(self, config: Config, state: State, folder: Folder, now: datetime) -> None:
        self._config, self._state, self._folder, self._now = config, state, folder, now

    def prepare(self, apply_again: bool, on_person: Callable[[Person, list[Feed]], None]) -> None:
        """Stage every file: feeds before the roster that lists them, and the record last.

        The record is what invites a hub to read the rest.
        """
        config = self._config
        try:
            if config.listed:
                self._put_roster(
                    {person.handle: self._put_person(person, on_person) for person in config.people}
                )
                self._put_profile()
            self._put_record(apply_again)
        except (DocumentError, ParseError) as error:
            raise InvalidOutputError(error) from error

    def _put_person(self, person: Person, on_person: Callable[[Person, list[Feed]], None]) -> JsonObject:
        feeds = build_feeds(self._config, person, self._state.history(person.handle))
        home = f"shares/{person.handle}"
        for feed in feeds:
            if self._folder.put(f"{home}/{feed.listing.basename}.xml", feed.content):
                _check_feed(feed)
        avatar_url = self._put_avatar(home, person.about.avatar)
        self._folder.put(f"{home}/{SAVED}.html", render_page(self._config, person, feeds, avatar_url))
        on_person(person, feeds)
        return person_entry(person.about, [feed.listing for feed in feeds], person.bio, avatar_url)

    def _put_avatar(self, home: str, image: Path | None) -> str | None:
        if image is None:
            return None
        path, content = f"{home}/avatar{image.suffix.lower()}", image.read_bytes()
        self._folder.put(path, content)
        return f"{self._config.shares_url}/{path}?v={sha256(content).hexdigest()[:10]}"

    def _put_roster(self, people: dict[str, JsonObject]) -> None:
        config = self._config
        content = self._put_dated(ROSTER_PATH, roster_document(config.server, people), self._folder.digest)
        if len(content) > MAX_ROSTER_BYTES:
            raise InvalidOutputError(f"shares.json would be larger than {MAX_ROSTER_BYTES >> 20} MB.")
        _raise_on_warnings(read_roster(content, config.server, config.shares_url).warnings)

    def _put_profile(self) -> None:
        config, avatar_url = self._config, self._put_avatar("shares", self._config.about.avatar)
        profile = profile_document(
            config.server, config.about, config.description, config.operator, avatar_url
        )
        content = self._put_dated(PROFILE_PATH, profile)
        _raise_on_warnings(read_profile(content, config.server, config.shares_url).warnings)

    def _put_record(self, apply_again: bool) -> None:
        config = self._config
        requested_at = self._state.get(RECORD_PATH) or self._folder.document(RECORD_PATH).get("requestedAt")
        if apply_again or not isinstance(requested_at, str):
            requested_at = timestamp(self._now)
        self._state.set(RECORD_PATH, requested_at)
        content = encode_document(
            record_document(config.server, config.shares_url, requested_at, config.listed)
        )
        read_record(content, config.server)
        self._folder.put(RECORD_PATH, content)

    def _put_dated(self, path: str, document: JsonObject, extra: str = "") -> bytes:
        """Stage a document, advancing its `updatedAt` only if it or `extra` has changed.

        The time is stored before the file is written, so a killed run cannot lose it.
        """
        digest = sha256(encode_document(document) + extra.encode()).hexdigest()[:32]
        known, updated_at = self._state.get(path) or ("", "")
        if digest != known:
            after = (
                datetime.fromisoformat(updated_at) + timedelta(milliseconds=1) if updated_at else self._now
            )
            updated_at = timestamp(max(self._now, after))
            self._state.set(path, (digest, updated_at))
        content = encode_document(with_updated_at(document, updated_at))
        self._folder.put(path, content)
        return content


def _check_feed(feed: Feed) -> None:
    """Check that a feed parses back. A topic feed reuses the items of `saved`, so they are only counted."""
    if feed.listing.basename == SAVED:
        parsed = parse_feed(feed.content, feed.listing.xml_url)
        is_valid = not parsed.truncated and [card.article_key for card in parsed.cards] == [
            share.key for share in feed.shares
        ]
    else:
        raw, truncated = read_raw(feed.content, feed.listing.xml_url)
        is_valid = not truncated and raw.entry_count == len(feed.shares)
    if not is_valid:
        raise InvalidOutputError(f"{feed.listing.xml_url} does not read back as it was written.")


def _raise_on_warnings(warnings: list[str]) -> None:
    if warnings:
        raise InvalidOutputError(warnings[0])
