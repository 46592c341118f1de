"""Taking out of a backup whatever the present database shows to have been withdrawn since.

The `draft` is a migrated copy of the backup. Rows are matched by name and time, never by id alone. A row
that both have is copied whole, so that a column added later is kept up to date without being named here.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from sqlalchemy import delete, exists, func, inspect, select, update
from sqlalchemy.orm import Session, undefer

from app.accounts.credentials import Purpose
from app.audit import Action
from app.db.base import EPOCH, Base
from app.db.sql import among
from app.directory import shapes
from app.directory.dirty import UNREAD, mark_articles_dirty
from app.directory.listings import rebuild_listing
from app.directory.people_sync import Entry, erase_people, remove_shares, sync_people
from app.directory.state_machine import State
from app.directory.transitions import erase_documents, holds_only_a_sample
from app.directory.visibility import Kind, load_hidden
from app.feeds.person_feeds import adopt
from app.feeds.quotas import measure_feeds
from app.maintenance.restore.history import (
    IDENTITY,
    History,
    Present,
    Standing,
    identities,
    identity_of,
    moment_of,
    standings,
)
from app.models.accounts import AccessToken, Credential, OAuthClient, OAuthGrant, User
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.feeds import WebFeed, WebItem
from app.models.moderation import AuditEntry, Report, Restriction
from app.models.state import HubState, hub_state
from app.models.timeline import PrivateFeed
from app.moderation.restrictions import apply_restriction
from app.protocol.urls import origin_of

Row = TypeVar("Row", bound=Base)
_FeedName = tuple[str, str]  # a handle and a basename

_SECRET_NAMES: dict[object, str] = {
    Purpose.TOKEN: "Revoked tokens",
    Purpose.SIGN_IN: "Ended sessions",
    Purpose.RESET: "Reset links",
    OAuthGrant: "Disconnected apps",
    PrivateFeed: "Secret feed addresses",
}
_SERVER_NAMES: dict[str, str] = {
    State.SUSPENDED: "Suspended servers",
    State.REJECTED: "Rejected servers",
    State.DELISTED: "Servers that left",
    State.PENDING: "Servers that are pending again",
}
_RESTRICTION_NAMES: dict[str, str] = {
    Kind.PERSON: "Hidden people",
    Kind.ARTICLE: "Hidden articles",
    Kind.PUBLISHER: "Hidden publishers",
    Kind.TOPIC: "Hidden topics",
    Kind.BLOCK: "Blocked domains",
}
_TURNED_DOWN = (State.SUSPENDED, State.REJECTED)
# These describe the rows that the draft holds, so they stay the backup's.
_ACCOUNT_CONTENTS = ("stored_bytes", "trimmed_at", "last_import")
_SERVER_CONTENTS = ("people_count", "roster_size", "stored_bytes", "validators", "staging_token", "holder")
_PROFILE = ("title", "sort_title", "description", "operator", "website", "avatar_url", "links", "terms")


@dataclass
class KeptOut:
    """Names and numbers, by kind."""

    named: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    counted: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)  # what could not be compared
    same_hub: bool = True


def keep_out_withdrawn(draft: Session, present: Present | None, exact: bool, now: datetime) -> KeptOut:
    if present is None or not present.is_same_hub(draft):
        _note_gap(draft, now)
        if present and present.can_read(HubState, User, Server, AuditEntry):
            return KeptOut(same_hub=False)
        return KeptOut(unreadable=["anything"])
    history = History.load(present.session if present.can_read(HubState) else draft)
    moment, from_backup = moment_of(draft), standings(draft)
    if present.can_read(User):
        history.catch_up(present, draft, moment)
    comparison = _Comparison(draft, present, history, moment, now)
    if not exact:
        comparison.run()
    if present.can_read(HubState):
        hub_state(draft).hub_id = present.session.scalar(select(HubState.hub_id))
    history.narrow_gaps(moment, from_backup)
    if present.can_read(*IDENTITY):
        history.rolled_back |= identities(present.session)
    else:
        history.open_gap(draft, now)
    history.rolled_back -= identities(draft)
    history.note_accounts(draft)
    history.save(draft)
    return comparison.kept_out


def _note_gap(draft: Session, now: datetime) -> None:
    history = History.load(draft)
    history.open_gap(draft, now)
    history.save(draft)


class _Comparison:
    def __init__(
        self, draft: Session, present: Present, history: History, moment: datetime, now: datetime
    ) -> None:
        self._draft, self._present, self._can_read = draft, present.session, present.can_read
        self._never_had = present.never_had
        self._history, self._moment, self._now = history, moment, now
        self._shut_out: set[int] = set()  # accounts with a new password, or disabled
        self._targets: set[str] = set()  # as the audit log names what was kept out
        self.kept_out = KeptOut()

    def run(self) -> None:
        steps: tuple[tuple[str, Callable[[], None], tuple[type[Base], ...]], ...] = (
            ("accounts", self._accounts, (User,)),
            ("tokens and sessions", lambda: self._secrets(Credential), (Credential,)),
            ("connected apps", lambda: self._secrets(OAuthGrant), (OAuthGrant, OAuthClient, AccessToken)),
            ("secret feed addresses", lambda: self._secrets(PrivateFeed), (PrivateFeed,)),
            ("what is hidden or blocked", self._restrictions, (Restriction,)),
            ("servers", self._servers, (Server,)),
            ("copies of people's feeds", self._copies, (Server, WebItem)),
            ("the audit log and reports", self._records, (AuditEntry, Report)),
        )
        for name, step, tables in steps:
            if self._can_read(*tables):
                step()
                self._draft.flush()
            else:
                self.kept_out.unreadable.append(name)

    def _note(self, kind: str, name: str, target: str | None = None) -> None:
        self.kept_out.named[kind].append(name)
        self._targets.add(target or name)

    def _was_removed(self, row: Base) -> bool:
        """For a row that the present database lacks."""
        return not (self._never_had(row) or self._history.explains_absence(row))

    def _accounts(self) -> None:
        present = {identity_of(user): user for user in _all(self._present, User)}
        for user in _all(self._draft, User):
            later = present.get(identity_of(user))
            if later is None:
                if self._was_removed(user):
                    self._note("Deleted accounts", user.name)
                    self._draft.delete(user)
                elif self._history.changed_before_rollback(user):
                    self._lock(user)
                    user.moderator = False
            elif not self._history.is_outdated(later, self._moment):
                self._update_account(user, later)

    def _update_account(self, user: User, later: User) -> None:
        """What only an earlier restore did to the present account is no withdrawal."""
        latest = self._history.latest_of(later) or Standing.of(later)
        if user.password_hash != later.password_hash and latest.password != Standing.of(user).password:
            if latest.password == Standing.of(later).password:
                self._note("Old passwords of", user.name)
                self._shut_out.add(user.id)
                user.password_hash = later.password_hash
            else:  # neither may be the newest
                self._lock(user)
        if later.disabled and latest.disabled and not user.disabled:
            self._note("Disabled accounts", user.name)
            self._shut_out.add(user.id)
            user.disabled = True
        if user.moderator and not (later.moderator or latest.moderator):
            self._note("Moderator rights of", user.name)
            user.moderator = False
        _copy(later, user, but=(*_ACCOUNT_CONTENTS, "password_hash", "moderator", "disabled"))

    def _lock(self, user: User) -> None:
        self._note("Accounts that changed in an unknown way, and need a reset link", user.name)
        method_and_salt = user.password_hash.rpartition("$")[0]
        user.password_hash = f"{method_and_salt}${secrets.token_hex(64)}"  # no password gives it
        self._shut_out.add(user.id)

    def _secrets(self, model: type[Credential | OAuthGrant | PrivateFeed]) -> None:
        present = {identity_of(row): row for row in _all(self._present, model)}
        rows: Sequence[Any] = _all(self._draft, model)
        for row in rows:
            later = present.get(identity_of(row))
            if isinstance(later, OAuthGrant):
                self._renew_grant(row, later)
            elif isinstance(later, Credential):
                _copy(later, row, but=("user_id",))
            elif later is None and (row.user_id in self._shut_out or self._was_removed(row)):
                expires_at = getattr(row, "expires_at", None)
                if expires_at is None or expires_at > self._now:
                    kind = _SECRET_NAMES.get(getattr(row, "kind", model), "Other credentials")
                    self.kept_out.counted[kind] += 1
                self._draft.delete(row)

    def _renew_grant(self, grant: OAuthGrant, later: OAuthGrant) -> None:
        """The backup's tokens may be spent, and the app holds the present ones."""
        if later.expires_at < grant.expires_at:  # an exact restore brought back even older ones
            return
        _copy(later, grant, but=("user_id",))
        _copy(later.client, grant.client)
        self._draft.execute(delete(AccessToken).where(AccessToken.grant_id == grant.id))
        for token in self._present.scalars(select(AccessToken).where(AccessToken.grant_id == later.id)):
            self._draft.add(_copy(token, AccessToken(grant_id=grant.id), but=("grant_id",)))

    def _restrictions(self) -> None:
        known = {(each.kind, each.target) for each in _all(self._draft, Restriction)}
        for later in _all(self._present, Restriction):
            is_new = (later.kind, later.target) not in known and later.kind in set(Kind)
            if is_new and not self._was_lifted(later):
                self._draft.add(_copy(later, Restriction()))
                apply_restriction(self._draft, Kind(later.kind), later.target, self._now)
                self._note(_RESTRICTION_NAMES.get(later.kind, "Hidden"), later.label, later.target)

    def _was_lifted(self, restriction: Restriction) -> bool:
        """Before the backup was taken, so only an earlier restore can have brought it back."""
        action = Action.UNBLOCKED if restriction.kind == Kind.BLOCK else Action.UNHID
        lifts = AuditEntry.action == action, AuditEntry.target == restriction.target
        return bool(
            self._draft.scalar(select(exists().where(*lifts, AuditEntry.at > restriction.created_at)))
        )

    def _servers(self) -> None:
        with_people = self._can_read(Person, SharedFeed, Share, Article)
        if not with_people:
            self.kept_out.unreadable.append("people and shares")
        present = {server.name: server for server in _all(self._present, Server)}
        for server in _all(self._draft, Server):
            later = present.pop(server.name, None)
            if later is None:
                if self._was_removed(server):
                    self._remove_server(server)
            elif later.state_since > server.state_since or later.last_good_at >= server.last_good_at:
                self._update_server(server, later, with_people)
        with_hidden = {address.partition("@")[2] for address in load_hidden(self._draft).people}
        with_copies = set(map(origin_of, _copied_addresses(self._draft)))
        for later in present.values():
            if later.state not in (State.LISTED, State.PENDING):  # the decision outlasts the application
                self._draft.add(_copy(later, Server(), but=_SERVER_CONTENTS))
                self._note(_SERVER_NAMES[later.state], later.name)
            elif later.name in with_hidden or later.shares_url in with_copies:
                self._add_application(later)

    def _add_application(self, later: Server) -> None:
        """Without its row, its people's feeds would pass for ordinary web feeds."""
        server = _copy(later, Server(), but=_SERVER_CONTENTS)
        self._draft.add(server)
        if later.state == State.LISTED:  # its approval is rolled back
            server.state, server.previous = State.PENDING, {}
            server.flag = server.crawl_priority = server.next_crawl_at = server.round_began_at = None
            self._note(_SERVER_NAMES[State.PENDING], server.name)

    def _remove_server(self, server: Server) -> None:
        if server.state in _TURNED_DOWN:
            self._keep_turned_down(server, State.DELISTED, None)
            return
        self._note(_SERVER_NAMES[State.DELISTED], server.name)
        erase_people(self._draft, server)
        server.state = State.DELISTED
        rebuild_listing(self._draft, server, self._now)
        mark_articles_dirty(
            self._draft, select(Share.article_id).join(SharedFeed).where(SharedFeed.server_id == server.id)
        )
        self._draft.flush()
        self._draft.delete(server)

    def _keep_turned_down(self, server: Server, state: str, reason: str | None) -> None:
        """The backup's decision was lifted, and the server then left or was rejected. Both must hold."""
        self._note(_SERVER_NAMES[state], server.name)
        server.previous = {"state": state, "reason": reason} if server.state == State.SUSPENDED else {}
        if state == State.DELISTED:
            erase_documents(self._draft, server)

    def _update_server(self, server: Server, later: Server, with_people: bool) -> None:
        """An approval, or a lifted suspension or rejection, is rolled back like any other addition."""
        was = server.state
        is_milder = later.state != was and later.state in (State.DELISTED, State.REJECTED)
        if was in _TURNED_DOWN and is_milder and later.state_since >= server.state_since:
            self._keep_turned_down(server, later.state, later.reason)
            return
        is_lifted = (
            was != State.LISTED and later.state != was and later.state in (State.LISTED, State.PENDING)
        )
        is_unread = with_people and _awaits_first_read(self._present, later)
        if later.state_since >= server.state_since and not is_lifted:
            _copy(later, server, but=_SERVER_CONTENTS + (_PROFILE if is_unread and not later.terms else ()))
            if later.state != was:
                self._note(_SERVER_NAMES[later.state], server.name)
        if server.state in (State.SUSPENDED, State.DELISTED):
            erase_people(self._draft, server)
        else:
            lost_people = False
            if with_people and not is_unread:
                lost_people = self._update_people(server, later)
                self._remove_shares(server, later)
            if lost_people or server.validators != later.validators:
                server.validators = {}  # the rows no longer match the documents that they were read from
        rebuild_listing(self._draft, server, self._now)

    def _update_people(self, server: Server, later: Server) -> bool:
        """Those who remain take their present profiles, without feeds that the backup lacks."""
        before, after = _profiles(self._draft, server), _profiles(self._present, later)
        if later.state == State.LISTED and holds_only_a_sample(self._present, later):
            after = before | after
        if before.items() <= after.items():
            return False
        self.kept_out.counted["People whom their server took back"] += len(before.keys() - after.keys())
        had = _feeds(self._draft, server)
        entries = [_entry(profile, had) for handle, profile in after.items() if handle in before]
        departed = sync_people(self._draft, server, entries, in_doubt=True)
        server.roster_size -= len(before) - len(entries)
        self.kept_out.counted["Shares that their server took back"] += len(departed)
        return True

    def _remove_shares(self, server: Server, later: Server) -> None:
        before, after = _feeds(self._draft, server), _feeds(self._present, later)
        changed = [
            name
            for name, feed in before.items()
            if name in after
            and _was_read(after[name])
            and not (feed.digest and feed.digest == after[name].digest)
        ]
        still_shared = _shares(self._present, {after[name].id: name for name in changed})
        shares = _shares(self._draft, {before[name].id: name for name in changed})
        if gone := shares.keys() - still_shared.keys():
            remove_shares(self._draft, among(Share.id, [shares[each] for each in gone]))
            feeds = among(SharedFeed.id, {before[name].id for name, _ in gone})
            self._draft.connection().execute(update(SharedFeed).where(feeds).values(UNREAD))
            self.kept_out.counted["Shares that their server took back"] += len(gone)

    def _copies(self) -> None:
        """A person's feed that was read as a web feed, and that the directory has taken over since."""
        origins = set(self._present.scalars(select(Server.shares_url)))
        gone = _copied_addresses(self._draft) - _copied_addresses(self._present)
        urls = {url for url in gone if origin_of(url) in origins}
        theirs = among(WebItem.shares_url, urls)
        feed_ids = set(self._draft.scalars(select(WebItem.feed_id).where(theirs)))
        self._draft.connection().execute(delete(WebItem).where(theirs))
        measure_feeds(self._draft, list(feed_ids))
        for feed in self._draft.scalars(select(WebFeed).where(among(WebFeed.id, feed_ids))).all():
            if url := next((each for each in (feed.read_url, feed.url) if each in urls), None):
                feed.next_read_at = feed.next_read_at and self._now
                adopt(self._draft, feed, url, self._now)
        self.kept_out.counted["Copies of people's feeds, until they are read again"] += len(feed_ids)

    def _records(self) -> None:
        """The log's entries on what was kept out, and the reports that those decisions closed."""
        latest = self._draft.scalar(select(func.max(AuditEntry.at))) or EPOCH
        entries = select(AuditEntry).where(AuditEntry.at >= latest, among(AuditEntry.target, self._targets))
        known = {(each.at, each.action, each.target) for each in self._draft.scalars(entries)}
        for entry in self._present.scalars(entries.order_by(AuditEntry.id)):
            if (entry.at, entry.action, entry.target) not in known:
                self._draft.add(_copy(entry, AuditEntry()))
        for report in self._draft.scalars(select(Report).where(Report.resolved_at.is_(None))).all():
            later = self._present.get(Report, report.id)
            is_settled = self._targets.intersection((report.target, report.target.partition("@")[2]))
            if (
                is_settled
                and later
                and (later.target, later.created_at) == (report.target, report.created_at)
            ):
                _copy(later, report)


def _all(session: Session, model: type[Row]) -> Sequence[Row]:
    return session.scalars(select(model).options(undefer("*"))).all()


def _copy(source: Row, target: Row, but: Collection[str] = ()) -> Row:
    for name in {*inspect(type(source)).column_attrs.keys()} - {"id", *but}:
        setattr(target, name, getattr(source, name))
    return target


def _profiles(session: Session, server: Server) -> dict[str, str]:
    people = select(Person.handle, Person.public_json).where(Person.server_id == server.id, Person.published)
    return dict(session.execute(people).all())


def _copied_addresses(session: Session) -> set[str]:
    """Those of stored web feeds that may lie in a person's folder."""
    return set(filter(None, session.scalars(select(WebItem.shares_url).distinct())))


def _awaits_first_read(session: Session, server: Server) -> bool:
    """A suspension or retirement erased its people, and it has not been read since that was lifted."""
    # A pending one with no profile has withdrawn.
    is_back = server.state == State.LISTED or (server.state == State.PENDING and bool(server.terms))
    is_erased = not server.validators and server.last_good_at < server.state_since
    return is_back and is_erased and not _profiles(session, server)


def _was_read(feed: Any) -> bool:
    """One that is empty for want of a good read has taken nothing back."""
    return bool(feed.downloaded_at or feed.stored_bytes or (feed.read_at > EPOCH and not feed.error))


def _feeds(session: Session, server: Server) -> dict[_FeedName, Any]:
    reads = SharedFeed.digest, SharedFeed.read_at, SharedFeed.downloaded_at, SharedFeed.error
    feeds = select(Person.handle, SharedFeed.basename, SharedFeed.id, SharedFeed.stored_bytes, *reads)
    feeds = feeds.join_from(SharedFeed, Person)
    rows = session.execute(feeds.where(SharedFeed.server_id == server.id, Person.published))
    return {(row.handle, row.basename): row for row in rows}


def _shares(session: Session, feeds: dict[int, _FeedName]) -> dict[tuple[_FeedName, str], int]:
    """Their ids, by feed and articleKey."""
    shares = select(Share.feed_id, Article.key, Share.id).join_from(Share, Article)
    rows = session.connection().execute(shares.where(among(Share.feed_id, feeds)))
    return {(feeds[feed_id], key): id for feed_id, key, id in rows}


def _entry(stored: str, known_feeds: Collection[_FeedName]) -> Entry:
    """From their stored JSON, which is what their server published."""
    person = msgspec.json.decode(stored, type=shapes.Person)
    person.feeds = [feed for feed in person.feeds if (person.handle, feed.basename) in known_feeds]
    return Entry(person.server, person)
