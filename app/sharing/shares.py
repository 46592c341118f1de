"""An account's own shares: what may be shared, the card that a share gets, and storing and removing it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.aggregate import aggregate_after_share
from app.directory.browse.articles import find_article
from app.directory.state_machine import State
from app.directory.topics import MAX_TOPIC, TOPICS_PER_SHARE, topic_key, topic_name
from app.directory.trends.articles import forget_pages, recompute_at_once
from app.hub import Hub
from app.models.feeds import WebItem
from app.models.sharing import LocalProfile, LocalShare
from app.parsing.cards import address_as_title
from app.parsing.model import MAX_HEADLINE, MAX_REMARK
from app.parsing.text import line
from app.protocol.article_key import key_of
from app.protocol.fields import quoted
from app.publisher.addresses import (
    clean_address,
    why_private,
)
from app.publisher.shares import Share, without_secrets
from app.sharing.checks import (
    SharingError,
    article_address,
    followed_feeds,
    public_address,
    refuse_secrets,
    secrets_of,
    typed_text,
)
from app.sharing.headlines import complete_card, withdraw_headlines
from app.sharing.own_server import own_server, sync_profile
from app.sharing.profiles import find_profile, publish, require_sharing

MAX_SHARES = 20_000
FEW_SHARES = 200  # all that a profile may hold before it is approved, or while the hub's quota is full
SHARES_PER_PAGE = 50


@dataclass(frozen=True)
class Draft:
    """What sharing an address would publish."""

    card: Share
    provisional: bool  # as in `LocalShare`
    secrets: frozenset[str]  # of the feeds that the account follows
    existing: LocalShare | None = None

    @property
    def is_bare(self) -> bool:
        return self.card.title == address_as_title(self.card.url)


def draft_share(session: Session, hub: Hub, user_id: int, typed: str, title: str | None = None) -> Draft:
    """Check an address and choose its card, without fetching or storing anything.

    An empty `title` takes back the headline of an existing share.
    """
    feeds = followed_feeds(session, user_id)
    url = public_address(session, article_address(session, hub, typed), feeds)
    key, secrets = key_of(url), secrets_of(feeds)
    profile = find_profile(session, user_id)
    existing = _find_share(session, profile, key) if profile else None
    starts_over, title = existing and title == "", line(title, MAX_HEADLINE)
    if existing and not starts_over:
        card = Share(key, existing.url, existing.title, existing.excerpt, existing.image_url)
        provisional = existing.provisional
    elif from_feed := _timeline_card(session, url, title, feeds):
        card, provisional = from_feed, False
    elif not starts_over and (article := find_article(session, key)) and title in (None, article.title):
        card = Share(key, url, article.title, article.excerpt, article.image_url)
        provisional = article.disputed
    else:
        card, provisional = Share(key, url, address_as_title(url)), True
    if title not in (None, card.title):
        refuse_secrets(hub, title, "headline", secrets)
        card, provisional = card._replace(title=title or ""), False
    return Draft(card, provisional, secrets, existing)


def check_share(
    session: Session,
    hub: Hub,
    user_id: int,
    url: str,
    remark: str | None,
    topics: Sequence[str] | None,
    title: str | None,
) -> tuple[Draft, str | None, list[str]]:
    """The draft, the remark and the topics as they would be published. Raises if they may not be."""
    words, names = typed_text(remark, "remark", MAX_REMARK, one_line=False), topic_names(topics or ())
    draft = draft_share(session, hub, user_id, url, title)
    refuse_secrets(hub, " ".join([words or "", *names]), "remark or a topic", draft.secrets)
    return draft, words, names


def share_article(
    hub: Hub,
    user_id: int,
    url: str,
    remark: str | None = None,
    topics: Sequence[str] | None = None,
    title: str | None = None,
) -> LocalShare:
    """Share an article, or edit its share. Whatever is None is left as it is."""
    with hub.db.read() as session:
        _sharing_profile(session, hub, user_id)
        draft, words, names = check_share(session, hub, user_id, url, remark, topics, title)
    with hub.db.write() as session:
        profile, card = _sharing_profile(session, hub, user_id), draft.card
        share = _find_share(session, profile, card.key)
        if share is None:
            _require_room(session, hub, profile)
            at = hub.now().replace(microsecond=0)  # feeds give whole seconds
            share = LocalShare(profile_id=profile.id, key=card.key, url=card.url, topics=[], shared_at=at)
        share.title, share.excerpt, share.image_url = card.title, card.excerpt, card.image_url
        share.provisional = draft.provisional
        share.remark = share.remark if remark is None else words
        share.topics = share.topics if topics is None else names
        session.add(share)
        if share.provisional:
            complete_card(session, share, hub.now())
        profile.revision += profile.state == State.PENDING  # a moderator approves the shares too
        publish(session, hub, profile, card.key)
        recompute_at_once(session, card.key)
    aggregate_after_share(hub)
    return share


def unshare_article(hub: Hub, user_id: int, typed: str) -> LocalShare:
    """Erase a share, given any address of its article."""
    with hub.db.write() as session:
        url, profile = article_address(session, hub, typed), find_profile(session, user_id)
        keys = key_of(url), key_of(clean_address(url))
        share = profile and next(filter(None, (_find_share(session, profile, key) for key in keys)), None)
        if not (profile and share):
            raise SharingError("You do not share that article.", HTTPStatus.NOT_FOUND)
        withdraw_headlines(session, profile, hub.now(), share.key)
        session.connection().execute(delete(LocalShare).where(LocalShare.id == share.id))
        sync_profile(session, profile, hub.now(), share.key)
        recompute_at_once(session, share.key)
        forget_pages(session, [share.key])
    aggregate_after_share(hub)
    return share


def list_shares(
    session: Session, profile: LocalProfile, cursor: str | None = None, size: int = SHARES_PER_PAGE
) -> tuple[Sequence[LocalShare], str | None]:
    """A page of a profile's shares, newest first, and the next page's cursor."""
    shares = select(LocalShare).where(LocalShare.profile_id == profile.id).order_by(LocalShare.id.desc())
    if cursor:
        if not re.fullmatch("[0-9]{1,18}", cursor):
            raise SharingError("That is not a cursor. Pass the one from the previous page as it is.")
        shares = shares.where(LocalShare.id < int(cursor))
    found = session.scalars(shares.limit(size + 1)).all()
    return found[:size], str(found[size - 1].id) if found[size:] else None


def count_shares(session: Session, profile: LocalProfile) -> int:
    return session.scalar(select(func.count()).where(LocalShare.profile_id == profile.id)) or 0


def topic_names(typed: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for text in filter(str.strip, typed):
        name = topic_name(typed_text(text, "topic", MAX_TOPIC) or "")
        if name is None:
            raise SharingError(f"The topic {quoted(text)} needs a letter or a digit.")
        names.setdefault(topic_key(name), name)
        if len(names) > TOPICS_PER_SHARE:
            raise SharingError(f"A share can have {TOPICS_PER_SHARE} topics; take some away.")
    return list(names.values())


def _sharing_profile(session: Session, hub: Hub, user_id: int) -> LocalProfile:
    require_sharing(session, hub)
    profile = find_profile(session, user_id)
    if profile is None:
        where = f"{hub.settings.base_url}/account/sharing"
        raise SharingError(
            f"Sharing needs a public profile. Make one first, at {where}.", HTTPStatus.CONFLICT
        )
    if profile.state == State.SUSPENDED:
        raise SharingError(
            f"A moderator has suspended your profile: “{profile.reason}”", HTTPStatus.FORBIDDEN
        )
    return profile


def _find_share(session: Session, profile: LocalProfile, key: str) -> LocalShare | None:
    return session.scalar(
        select(LocalShare).where(LocalShare.profile_id == profile.id, LocalShare.key == key)
    )


def _require_room(session: Session, hub: Hub, profile: LocalProfile) -> None:
    count, server = count_shares(session, profile), own_server(session)
    if count < FEW_SHARES:
        return
    if profile.state != State.LISTED:
        why = f"A profile can hold {FEW_SHARES} shares until a moderator approves it."
    elif count >= MAX_SHARES:
        why = f"A profile can hold {MAX_SHARES:,} shares. Remove some first."
    elif server and server.stored_bytes > hub.settings.server_quota_mb * 10**6:
        why = "This hub has no room for more shares. Ask its owner to make some."
    else:
        return
    raise SharingError(why, HTTPStatus.FORBIDDEN)


def _timeline_card(session: Session, url: str, title: str | None, feeds: dict[str, int]) -> Share | None:
    """The article's card in a followed feed, less anything private. `title` picks among episodes."""
    key = key_of(url)
    items = select(WebItem.card).where(WebItem.story == key, WebItem.history.is_(None))
    items = items.where(among(WebItem.feed_id + 0, set(feeds.values()))).order_by(WebItem.id.desc())
    cards = session.scalars(items.limit(2000)).all()
    if not cards:
        return None
    card = next((each for each in cards if each["title"] == title), cards[0])
    image = card.get("imageUrl")
    share = Share(
        key, url, card["title"], card.get("excerpt"), None if image and why_private(image, feeds) else image
    )
    return without_secrets(share, secrets_of(feeds))
