"""One edition of the folder: every file that it should hold, checked as a hub would check it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from app.errors import HubError
from app.parsing.feed import parse_feed, read_raw
from app.parsing.model import ParseError
from app.protocol.fields import DocumentError, JsonObject
from app.protocol.profile import read_profile
from app.protocol.record import read_record
from app.protocol.roster import MAX_ROSTER_BYTES, read_roster
from app.protocol.times import timestamp
from app.publishing.config import Config, Person
from app.publishing.documents import (
    dated,
    encoded,
    person_entry,
    profile_document,
    record_document,
    roster_document,
)
from app.publishing.folder import PROFILE_PATH, RECORD_PATH, ROSTER_PATH, Folder
from app.publishing.person_files import SAVED, Feed, feeds_of, page_of
from app.publishing.state import State


class InvalidOutputError(HubError):
    def __init__(self, problem: object) -> None:
        super().__init__(f"Nothing was replaced, because a hub would not accept it all: {problem}")


class Edition:
    def __init__(self, config: Config, state: State, folder: Folder, now: datetime) -> None:
        self._config, self._state, self._folder, self._now = config, state, folder, now

    def prepare(self, apply_again: bool, on_person: Callable[[Person, list[Feed]], None]) -> None:
        """Feeds are put before the roster that lists them, and the record, which invites the hub, last."""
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
        feeds, home = (
            feeds_of(self._config, person, self._state.history(person.handle)),
            f"shares/{person.handle}",
        )
        for feed in feeds:
            if self._folder.put(f"{home}/{feed.listing.basename}.xml", feed.content):
                _check_feed(feed)
        avatar_url = self._put_avatar(home, person.about.avatar)
        self._folder.put(f"{home}/{SAVED}.html", page_of(self._config, person, feeds, avatar_url))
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
        _refuse_any(read_roster(content, config.server, config.shares_url).warnings)

    def _put_profile(self) -> None:
        config, avatar_url = self._config, self._put_avatar("shares", self._config.about.avatar)
        profile = profile_document(
            config.server, config.about, config.description, config.operator, avatar_url
        )
        content = self._put_dated(PROFILE_PATH, profile)
        _refuse_any(read_profile(content, config.server, config.shares_url).warnings)

    def _put_record(self, apply_again: bool) -> None:
        config = self._config
        requested_at = self._state.get(RECORD_PATH) or self._folder.document(RECORD_PATH).get("requestedAt")
        if apply_again or not isinstance(requested_at, str):
            requested_at = timestamp(self._now)
        self._state.set(RECORD_PATH, requested_at)
        content = encoded(record_document(config.server, config.shares_url, requested_at, config.listed))
        read_record(content, config.server)
        self._folder.put(RECORD_PATH, content)

    def _put_dated(self, path: str, document: JsonObject, also: str = "") -> bytes:
        """`updatedAt` moves with the document or `also`. It is stored first, so a kill cannot lose it."""
        digest = sha256(encoded(document) + also.encode()).hexdigest()[:32]
        known, updated_at = self._state.get(path) or ("", "")
        if digest != known:
            after = (
                datetime.fromisoformat(updated_at) + timedelta(milliseconds=1) if updated_at else self._now
            )
            updated_at = timestamp(max(self._now, after))
            self._state.set(path, (digest, updated_at))
        content = encoded(dated(document, updated_at))
        self._folder.put(path, content)
        return content


def _check_feed(feed: Feed) -> None:
    """A topic's feed is made of the same items as `saved`, so its own are only counted."""
    if feed.listing.basename == SAVED:
        read = parse_feed(feed.content, feed.listing.xml_url)
        sound = not read.truncated and [card.article_key for card in read.cards] == [
            share.key for share in feed.shares
        ]
    else:
        raw, truncated = read_raw(feed.content, feed.listing.xml_url)
        sound = not truncated and raw.entry_count == len(feed.shares)
    if not sound:
        raise InvalidOutputError(f"{feed.listing.xml_url} does not read back as it was written.")


def _refuse_any(warnings: list[str]) -> None:
    if warnings:
        raise InvalidOutputError(warnings[0])
