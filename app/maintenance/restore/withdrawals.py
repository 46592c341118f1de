"""Removes from a backup whatever the current database shows to have been withdrawn since.

The `draft` is a migrated copy of the backup, and `later` is a draft row's counterpart in the current
database. Rows are matched by name and time, never by id alone. A row that both have is copied whole, so that
a new column is covered without being named here.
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
from app.directory.dirty import FORCE_REFETCH, mark_articles_dirty
from app.directory.listings import rebuild_listing
from app.directory.people_sync import RosterEntry, erase_people, remove_shares, sync_people
from app.directory.state_machine import State
from app.directory.transitions import erase_documents, has_partial_roster
from app.directory.visibility import TargetKind, load_hidden
from app.feeds.person_feeds import adopt
from app.feeds.quotas import measure_feeds
from app.maintenance.restore.history import (
    IDENTITY,
    AccountState,
    CurrentDatabase,
    History,
    account_digests,
    backup_time,
    identities,
    identity_of,
)
from app.models.accounts import AccessToken, Credential, OAuthClient, OAuthGrant, User
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.feeds import WebFeed, WebItem
from app.models.moderation import AuditEntry, Report, Restriction
from app.models.sharing import LocalProfile, LocalShare, ReservedHandle
from app.models.state import HubState, hub_state
from app.models.timeline import PrivateFeed
from app.moderation.restrictions import apply_restriction
from app.protocol.urls import origin_of
from app.sharing.own_server import remove_person
from app.sharing.profiles import erase_profile, find_profile

Row = TypeVar("Row", bound=Base)
_FeedName = tuple[str, str]  # a handle and a basename

_SECRET_LABELS: dict[object, str] = {
    Purpose.TOKEN: "Revoked tokens",
    Purpose.SIGN_IN: "Ended sessions",
    Purpose.RESET: "Reset links",
    OAuthGrant: "Disconnected apps",
    PrivateFeed: "Secret feed addresses",
}
_SERVER_LABELS: dict[str, str] = {
    State.SUSPENDED: "Suspended servers",
    State.REJECTED: "Rejected servers",
    State.DELISTED: "Servers that left",
    State.PENDING: "Servers that are pending again",
}
_RESTRICTION_LABELS: dict[str, str] = {
    TargetKind.PERSON: "Hidden people",
    TargetKind.ARTICLE: "Hidden articles",
    TargetKind.PUBLISHER: "Hidden publishers",
    TargetKind.TOPIC: "Hidden topics",
    TargetKind.REMARK: "Hidden remarks",
    TargetKind.BLOCK: "Blocked domains",
}
_SHARING_TABLES = (User, LocalProfile, LocalShare, ReservedHandle)
_TURNED_DOWN = (State.SUSPENDED, State.REJECTED)
# These columns describe the rows in the draft, so they keep the backup's values.
_ACCOUNT_CONTENTS = ("stored_bytes", "trimmed_at", "last_import")
_SERVER_CONTENTS = ("people_count", "roster_size", "stored_bytes", "validators", "staging_token", "holder")
_PROFILE = ("title", "sort_title", "description", "operator", "website", "avatar_url", "links", "terms")


@dataclass
class KeptOut:
    """What a restore left out, as names and counts by kind."""

    named: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    counted: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)  # what could not be compared
    same_hub: bool = True


def keep_out_withdrawn(
    draft: Session, current: CurrentDatabase | None, exact: bool, now: datetime
) -> KeptOut:
    """Remove withdrawn data from the draft, unless `exact`, and update the draft's restore history."""
    if current is None or not current.is_same_hub(draft):
        _record_gap(draft, now)
        if current and current.can_read(HubState, User, Server, AuditEntry):
            return KeptOut(same_hub=False)
        return KeptOut(unreadable=["anything"])
    history = History.load(current.session if current.can_read(HubState) else draft)
    moment, from_backup = backup_time(draft), account_digests(draft)
    if current.can_read(User):
        history.catch_up(current, draft, moment)
    comparison = _Comparison(draft, current, history, moment, now)
    if not exact:
        comparison.run()
    if current.can_read(HubState):
        hub_state(draft).hub_id = current.session.scalar(select(HubState.hub_id))
    history.narrow_gaps(moment, from_backup)
    if current.can_read(*IDENTITY):
        history.rolled_back |= identities(current.session)
    else:
        history.open_gap(draft, now)
    history.rolled_back -= identities(draft)
    history.note_accounts(draft)
    history.save(draft)
    return comparison.kept_out


def _record_gap(draft: Session, now: datetime) -> None:
    history = History.load(draft)
    history.open_gap(draft, now)
    history.save(draft)


class _Comparison:
    """Compares the draft with the current database, table by table, and edits the draft."""

    def __init__(
        self, draft: Session, current: CurrentDatabase, history: History, moment: datetime, now: datetime
    ) -> None:
        self._draft, self._current, self._can_read = draft, current.session, current.can_read
        self._never_had = current.never_had
        self._history, self._moment, self._now = history, moment, now
        self._locked_out: set[int] = set()  # accounts with a new password, or disabled
        self._targets: set[str] = set()  # audit log targets of what was kept out
        self.kept_out = KeptOut()

    def run(self) -> None:
        steps: tuple[tuple[str, Callable[[], None], tuple[type[Base], ...]], ...] = (
            ("accounts", self._compare_accounts, (User,)),
            ("tokens and sessions", lambda: self._compare_secrets(Credential), (Credential,)),
            (
                "connected apps",
                lambda: self._compare_secrets(OAuthGrant),
                (OAuthGrant, OAuthClient, AccessToken),
            ),
            ("secret feed addresses", lambda: self._compare_secrets(PrivateFeed), (PrivateFeed,)),
            ("what is hidden or blocked", self._compare_restrictions, (Restriction,)),
            ("profiles and their shares", self._compare_profiles, _SHARING_TABLES),
            ("servers", self._compare_servers, (Server,)),
            ("copies of people's feeds", self._compare_stored_feeds, (Server, WebItem)),
            ("the audit log and reports", self._copy_log_and_reports, (AuditEntry, Report)),
        )
        for name, step, tables in steps:
            if self._can_read(*tables):
                step()
                self._draft.flush()
            else:
                self.kept_out.unreadable.append(name)

    def _record_kept_out(self, kind: str, name: str, target: str | None = None) -> None:
        self.kept_out.named[kind].append(name)
        self._targets.add(target or name)

    def _was_removed(self, row: Base) -> bool:
        """Whether a row that the current database lacks was really withdrawn."""
        return not (self._never_had(row) or self._history.explains_absence(row))

    def _compare_accounts(self) -> None:
        current = {identity_of(user): user for user in _all_rows(self._current, User)}
        for user in _all_rows(self._draft, User):
            later = current.get(identity_of(user))
            if later is None:
                if self._was_removed(user):
                    self._record_kept_out("Deleted accounts", user.name)
                    erase_profile(self._draft, user.id, self._now)
                    self._draft.delete(user)
                elif self._history.changed_before_rollback(user):
                    self._lock(user)
                    user.moderator = False
            elif not self._history.is_outdated(later, self._moment):
                self._update_account(user, later)

    def _update_account(self, user: User, later: User) -> None:
        """Carry over a new password, disabling or demotion, unless only an earlier restore caused it."""
        latest = self._history.latest_of(later) or AccountState.of(later)
        if user.password_hash != later.password_hash and latest.password != AccountState.of(user).password:
            if latest.password == AccountState.of(later).password:
                self._record_kept_out("Old passwords of", user.name)
                self._locked_out.add(user.id)
                user.password_hash = later.password_hash
            else:  # neither may be the newest
                self._lock(user)
        if later.disabled and latest.disabled and not user.disabled:
            self._record_kept_out("Disabled accounts", user.name)
            self._locked_out.add(user.id)
            user.disabled = True
            if profile := find_profile(self._draft, user.id):
                profile.dirty = True
        if user.moderator and not (later.moderator or latest.moderator):
            self._record_kept_out("Moderator rights of", user.name)
            user.moderator = False
        _copy_columns(later, user, exclude=(*_ACCOUNT_CONTENTS, "password_hash", "moderator", "disabled"))

    def _lock(self, user: User) -> None:
        self._record_kept_out("Accounts that changed in an unknown way, and need a reset link", user.name)
        method_and_salt = user.password_hash.rpartition("$")[0]
        user.password_hash = f"{method_and_salt}${secrets.token_hex(64)}"  # matches no password
        self._locked_out.add(user.id)

    def _compare_secrets(self, model: type[Credential | OAuthGrant | PrivateFeed]) -> None:
        current = {identity_of(row): row for row in _all_rows(self._current, model)}
        rows: Sequence[Any] = _all_rows(self._draft, model)
        for row in rows:
            later = current.get(identity_of(row))
            if isinstance(later, OAuthGrant):
                self._renew_grant(row, later)
            elif isinstance(later, Credential):
                _copy_columns(later, row, exclude=("user_id",))
            elif later is None and (row.user_id in self._locked_out or self._was_removed(row)):
                expires_at = getattr(row, "expires_at", None)
                if expires_at is None or expires_at > self._now:
                    kind = _SECRET_LABELS.get(getattr(row, "kind", model), "Other credentials")
                    self.kept_out.counted[kind] += 1
                self._draft.delete(row)

    def _renew_grant(self, grant: OAuthGrant, later: OAuthGrant) -> None:
        """Carry over the current tokens, which the app holds. The backup's may be used up."""
        if later.expires_at < grant.expires_at:  # an exact restore brought back even older ones
            return
        _copy_columns(later, grant, exclude=("user_id",))
        _copy_columns(later.client, grant.client)
        self._draft.execute(delete(AccessToken).where(AccessToken.grant_id == grant.id))
        for token in self._current.scalars(select(AccessToken).where(AccessToken.grant_id == later.id)):
            self._draft.add(_copy_columns(token, AccessToken(grant_id=grant.id), exclude=("grant_id",)))

    def _compare_restrictions(self) -> None:
        known = {(each.kind, each.target) for each in _all_rows(self._draft, Restriction)}
        for later in _all_rows(self._current, Restriction):
            is_new = (later.kind, later.target) not in known and later.kind in set(TargetKind)
            if is_new and not self._was_lifted(later):
                self._draft.add(_copy_columns(later, Restriction()))
                apply_restriction(self._draft, TargetKind(later.kind), later.target, self._now)
                self._record_kept_out(
                    _RESTRICTION_LABELS.get(later.kind, "Hidden"), later.label, later.target
                )

    def _was_lifted(self, restriction: Restriction) -> bool:
        """Whether it was lifted before the backup, so that only an earlier restore brought it back."""
        action = Action.UNBLOCKED if restriction.kind == TargetKind.BLOCK else Action.UNHID
        lifts = AuditEntry.action == action, AuditEntry.target == restriction.target
        return bool(
            self._draft.scalar(select(exists().where(*lifts, AuditEntry.at > restriction.created_at)))
        )

    def _compare_profiles(self) -> None:
        """Remove erased profiles and shares, and give the rest their current words and any later takedown."""
        current = {identity_of(each): each for each in _all_rows(self._current, LocalProfile)}
        pairs = [(each, current.get(identity_of(each))) for each in _all_rows(self._draft, LocalProfile)]
        for profile, later in pairs:
            if profile.handle and (later.handle is None if later else self._was_removed(profile)):
                self._record_kept_out("Erased profiles", profile.handle)
                erase_profile(self._draft, profile.user_id, self._now)
                if later and profile not in self._draft:  # its row keeps a moderator's decision
                    self._draft.add(_copy_columns(later, LocalProfile(id=later.id)))
        for profile, later in pairs:
            if later and later.handle and profile.handle:
                self._update_profile(profile, later)
                self._update_own_shares(profile, later)
        owners = {identity_of(user): user.id for user in _all_rows(self._draft, User)}
        in_draft = {user.id: owners.get(identity_of(user)) for user in _all_rows(self._current, User)}
        for handle in _all_rows(self._current, ReservedHandle):
            if self._draft.get(ReservedHandle, handle.digest) is None:
                self._draft.add(
                    ReservedHandle(digest=handle.digest, user_id=in_draft.get(handle.user_id or 0))
                )

    def _update_profile(self, profile: LocalProfile, later: LocalProfile) -> None:
        """Unlike a server's, an approval is kept too: the current text is what was approved."""
        if later.revision < profile.revision or later.state_since < profile.state_since:
            return  # only an earlier restore made it differ
        if later.state != profile.state and later.state in _TURNED_DOWN:
            self._record_kept_out(f"{later.state.capitalize()} profiles", f"{later.handle}")
        if (later.revision, later.state) != (profile.revision, profile.state):
            holders = select(LocalProfile.id).where(LocalProfile.handle == later.handle)
            keep_handle = ("handle",) if self._draft.scalar(holders) else ()
            if not keep_handle:
                remove_person(self._draft, profile.handle or "", self._now)
            _copy_columns(later, profile, exclude=("user_id", *keep_handle)).dirty = True

    def _update_own_shares(self, profile: LocalProfile, later: LocalProfile) -> None:
        current = {identity_of(each): each for each in _own_shares(self._current, later)}
        for share in _own_shares(self._draft, profile):
            if now := current.get(identity_of(share)):
                if self._draft.is_modified(_copy_columns(now, share, exclude=("profile_id",))):
                    profile.dirty = True
            elif self._was_removed(share):
                self.kept_out.counted["Shares that their owner removed"] += 1
                self._draft.delete(share)
                profile.dirty = True

    def _compare_servers(self) -> None:
        with_people = self._can_read(Person, SharedFeed, Share, Article)
        if not with_people:
            self.kept_out.unreadable.append("people and shares")
        # The hub's own server is a copy of the profiles, which are compared themselves.
        current = {server.name: server for server in _all_rows(self._current, Server) if not server.local}
        for server in _all_rows(self._draft, Server):
            if server.local:
                current.pop(server.name, None)
                continue
            later = current.pop(server.name, None)
            if later is None:
                if self._was_removed(server):
                    self._remove_server(server)
            elif later.state_since > server.state_since or later.last_good_at >= server.last_good_at:
                self._update_server(server, later, with_people)
        with_hidden = {address.partition("@")[2] for address in load_hidden(self._draft).people}
        with_stored_feeds = set(map(origin_of, _stored_shares_urls(self._draft)))
        for later in current.values():
            if later.state not in (State.LISTED, State.PENDING):  # the decision outlasts the application
                self._draft.add(_copy_columns(later, Server(), exclude=_SERVER_CONTENTS))
                self._record_kept_out(_SERVER_LABELS[later.state], later.name)
            elif later.name in with_hidden or later.shares_url in with_stored_feeds:
                self._add_application(later)

    def _add_application(self, later: Server) -> None:
        """Add a server that the backup lacks, as pending, or its people's feeds would pass for web feeds."""
        server = _copy_columns(later, Server(), exclude=_SERVER_CONTENTS)
        self._draft.add(server)
        if later.state == State.LISTED:  # its approval is rolled back
            server.state, server.previous = State.PENDING, {}
            server.flag = server.crawl_priority = server.next_crawl_at = server.round_began_at = None
            self._record_kept_out(_SERVER_LABELS[State.PENDING], server.name)

    def _remove_server(self, server: Server) -> None:
        if server.state in _TURNED_DOWN:
            self._keep_turned_down(server, State.DELISTED, None)
            return
        self._record_kept_out(_SERVER_LABELS[State.DELISTED], server.name)
        erase_people(self._draft, server)
        server.state = State.DELISTED
        rebuild_listing(self._draft, server, self._now)
        mark_articles_dirty(
            self._draft, select(Share.article_id).join(SharedFeed).where(SharedFeed.server_id == server.id)
        )
        self._draft.flush()
        self._draft.delete(server)

    def _keep_turned_down(self, server: Server, state: str, reason: str | None) -> None:
        """Apply both the backup's decision, lifted since, and the server's later exit or rejection."""
        self._record_kept_out(_SERVER_LABELS[state], server.name)
        server.previous = {"state": state, "reason": reason} if server.state == State.SUSPENDED else {}
        if state == State.DELISTED:
            erase_documents(self._draft, server)

    def _update_server(self, server: Server, later: Server, with_people: bool) -> None:
        """Carry over a server's state. An approval, or a lifted suspension or rejection, is rolled back."""
        old_state = server.state
        is_milder = later.state != old_state and later.state in (State.DELISTED, State.REJECTED)
        if old_state in _TURNED_DOWN and is_milder and later.state_since >= server.state_since:
            self._keep_turned_down(server, later.state, later.reason)
            return
        is_lifted = (
            old_state != State.LISTED
            and later.state != old_state
            and later.state in (State.LISTED, State.PENDING)
        )
        is_unread = with_people and _awaits_first_read(self._current, later)
        if later.state_since >= server.state_since and not is_lifted:
            _copy_columns(
                later, server, exclude=_SERVER_CONTENTS + (_PROFILE if is_unread and not later.terms else ())
            )
            if later.state != old_state:
                self._record_kept_out(_SERVER_LABELS[later.state], server.name)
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
        """Remove people who left, and return whether anything changed.

        The rest get their current profiles, without the feeds that the backup lacks.
        """
        before, after = _profiles(self._draft, server), _profiles(self._current, later)
        if later.state == State.LISTED and has_partial_roster(self._current, later):
            after = before | after
        if before.items() <= after.items():
            return False
        self.kept_out.counted["People whom their server took back"] += len(before.keys() - after.keys())
        known_feeds = _feeds(self._draft, server)
        entries = [_entry(profile, known_feeds) for handle, profile in after.items() if handle in before]
        departed = sync_people(self._draft, server, entries, in_doubt=True)
        server.roster_size -= len(before) - len(entries)
        self.kept_out.counted["Shares that their server took back"] += len(departed)
        return True

    def _remove_shares(self, server: Server, later: Server) -> None:
        before, after = _feeds(self._draft, server), _feeds(self._current, later)
        changed = [
            name
            for name, feed in before.items()
            if name in after
            and _was_read(after[name])
            and not (feed.digest and feed.digest == after[name].digest)
        ]
        still_shared = _shares(self._current, {after[name].id: name for name in changed})
        shares = _shares(self._draft, {before[name].id: name for name in changed})
        if gone := shares.keys() - still_shared.keys():
            remove_shares(self._draft, among(Share.id, [shares[each] for each in gone]))
            feeds = among(SharedFeed.id, {before[name].id for name, _ in gone})
            self._draft.connection().execute(update(SharedFeed).where(feeds).values(FORCE_REFETCH))
            self.kept_out.counted["Shares that their server took back"] += len(gone)

    def _compare_stored_feeds(self) -> None:
        """Delete the items of people's feeds that were stored as web feeds, then joined the directory."""
        origins = set(self._current.scalars(select(Server.shares_url)))
        gone = _stored_shares_urls(self._draft) - _stored_shares_urls(self._current)
        urls = {url for url in gone if origin_of(url) in origins}
        from_those_urls = among(WebItem.shares_url, urls)
        feed_ids = set(self._draft.scalars(select(WebItem.feed_id).where(from_those_urls)))
        self._draft.connection().execute(delete(WebItem).where(from_those_urls))
        measure_feeds(self._draft, list(feed_ids))
        for feed in self._draft.scalars(select(WebFeed).where(among(WebFeed.id, feed_ids))).all():
            if url := next((each for each in (feed.read_url, feed.url) if each in urls), None):
                feed.next_read_at = feed.next_read_at and self._now
                adopt(self._draft, feed, url, self._now)
        self.kept_out.counted["Copies of people's feeds, until they are read again"] += len(feed_ids)

    def _copy_log_and_reports(self) -> None:
        """Copy the audit entries on what was kept out, and close the reports that those decisions closed."""
        latest = self._draft.scalar(select(func.max(AuditEntry.at))) or EPOCH
        entries = select(AuditEntry).where(AuditEntry.at >= latest, among(AuditEntry.target, self._targets))
        known = {(each.at, each.action, each.target) for each in self._draft.scalars(entries)}
        for entry in self._current.scalars(entries.order_by(AuditEntry.id)):
            if (entry.at, entry.action, entry.target) not in known:
                self._draft.add(_copy_columns(entry, AuditEntry()))
        for report in self._draft.scalars(select(Report).where(Report.resolved_at.is_(None))).all():
            later = self._current.get(Report, report.id)
            is_resolved = self._targets.intersection((report.target, report.target.partition("@")[2]))
            if (
                is_resolved
                and later
                and (later.target, later.created_at) == (report.target, report.created_at)
            ):
                _copy_columns(later, report)


def _all_rows(session: Session, model: type[Row]) -> Sequence[Row]:
    return session.scalars(select(model).options(undefer("*"))).all()


def _copy_columns(source: Row, target: Row, exclude: Collection[str] = ()) -> Row:
    for name in {*inspect(type(source)).column_attrs.keys()} - {"id", *exclude}:
        setattr(target, name, getattr(source, name))
    return target


def _own_shares(session: Session, profile: LocalProfile) -> Sequence[LocalShare]:
    return session.scalars(select(LocalShare).where(LocalShare.profile_id == profile.id)).all()


def _profiles(session: Session, server: Server) -> dict[str, str]:
    people = select(Person.handle, Person.public_json).where(Person.server_id == server.id, Person.published)
    return dict(session.execute(people).all())


def _stored_shares_urls(session: Session) -> set[str]:
    """The URLs of stored web feeds that may be in a person's folder."""
    return set(filter(None, session.scalars(select(WebItem.shares_url).distinct())))


def _awaits_first_read(session: Session, server: Server) -> bool:
    """Whether a suspension or retirement erased its people, and it has not been read since it came back."""
    # A pending server with no profile has withdrawn.
    is_back = server.state == State.LISTED or (server.state == State.PENDING and bool(server.terms))
    is_erased = not server.validators and server.last_good_at < server.state_since
    return is_back and is_erased and not _profiles(session, server)


def _was_read(feed: Any) -> bool:
    """Whether the feed was read successfully. One that is empty for lack of a read has withdrawn nothing."""
    return bool(feed.downloaded_at or feed.stored_bytes or (feed.read_at > EPOCH and not feed.error))


def _feeds(session: Session, server: Server) -> dict[_FeedName, Any]:
    reads = SharedFeed.digest, SharedFeed.read_at, SharedFeed.downloaded_at, SharedFeed.error
    feeds = select(Person.handle, SharedFeed.basename, SharedFeed.id, SharedFeed.stored_bytes, *reads)
    feeds = feeds.join_from(SharedFeed, Person)
    rows = session.execute(feeds.where(SharedFeed.server_id == server.id, Person.published))
    return {(row.handle, row.basename): row for row in rows}


def _shares(session: Session, feeds: dict[int, _FeedName]) -> dict[tuple[_FeedName, str], int]:
    """Share ids, keyed by feed and articleKey."""
    shares = select(Share.feed_id, Article.key, Share.id).join_from(Share, Article)
    rows = session.connection().execute(shares.where(among(Share.feed_id, feeds)))
    return {(feeds[feed_id], key): id for feed_id, key, id in rows}


def _entry(stored: str, known_feeds: Collection[_FeedName]) -> RosterEntry:
    """Build a roster entry from a person's stored JSON, keeping only the known feeds."""
    person = msgspec.json.decode(stored, type=shapes.Person)
    person.feeds = [feed for feed in person.feeds if (person.handle, feed.basename) in known_feeds]
    return RosterEntry(person.server, person)
