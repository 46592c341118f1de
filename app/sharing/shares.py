"""An account's own shares: what may be shared, the card that a share gets, and storing and removing it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from sqlalchemy import Text, cast, delete, func, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.aggregate import aggregate_after_share
from app.directory.browse.articles import find_article
from app.directory.state_machine import State
from app.directory.topics import MAX_TOPIC, TOPICS_PER_SHARE, topic_key, topic_name
from app.directory.trends.articles import forget_pages, queue_pages, recompute_at_once
from app.hub import Hub
from app.models.directory import ArticlePage
from app.models.feeds import NO_VARIANT, WebFeed, WebItem
from app.models.sharing import LocalProfile, LocalShare
from app.models.timeline import Subscription
from app.parsing.cards import address_as_title
from app.parsing.model import MAX_HEADLINE, MAX_REMARK
from app.parsing.text import line
from app.protocol.article_key import KEY_PATTERN, key_of
from app.protocol.fields import quoted
from app.protocol.urls import MAX_URL_LENGTH, origin_of
from app.publisher.addresses import (
    clean_address,
    contains_secret,
    mentions_private_feed,
    secrets_in,
    why_private,
)
from app.publisher.shares import Share, without_secrets
from app.sharing.headlines import take_card_from_page
from app.sharing.own_server import own_server, sync_profile
from app.sharing.profiles import SharingError, find_profile, publish, require_sharing, typed_text, typed_url

MAX_SHARES = 20_000
FEW_SHARES = 200  # all that a profile may hold before it is approved, or while the hub's quota is full
SHARES_PER_PAGE = 50

_ARTICLE_PAGE = re.compile(rf"/articles/({KEY_PATTERN.pattern})(?:[?#].*)?")
_MEDIA_FILE = re.compile(r"\.(?:mp[34]|m4[abv]|aac|og[agv]|opus|flac|wav|webm|mov)(?:[?#]|$)", re.I)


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
    """Check an address and choose its card, without fetching or storing anything."""
    feeds = _followed_feeds(session, user_id)
    url, title = _public_address(session, hub, typed, feeds), line(title, MAX_HEADLINE)
    key, secrets = key_of(url), frozenset[str]().union(*map(secrets_in, feeds))
    profile = find_profile(session, user_id)
    existing = _find_share(session, profile, key) if profile else None
    if existing:
        card = Share(key, existing.url, existing.title, existing.excerpt, existing.image_url)
        provisional = existing.provisional
    elif from_feed := _timeline_card(session, url, title, feeds):
        card, provisional = from_feed, False
    elif (article := find_article(session, key)) and title in (None, article.title):
        card = Share(key, url, article.title, article.excerpt, article.image_url)
        provisional = article.disputed  # repeating one server's words must not count as agreeing with them
    else:
        card, provisional = Share(key, url, address_as_title(url)), True
    if title not in (None, card.title):
        _refuse_secrets(title, "headline", secrets)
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
    _refuse_secrets(" ".join([words or "", *names]), "remark or a topic", draft.secrets)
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
        if share.provisional and (page := session.get(ArticlePage, card.key)):
            take_card_from_page(share, page)
        elif share.provisional:
            queue_pages(session, {card.key: card.url}, hub.now())
        session.add(share)
        publish(session, hub, profile)
        recompute_at_once(session, card.key)
    aggregate_after_share(hub)
    return share


def unshare_article(hub: Hub, user_id: int, typed: str) -> LocalShare:
    """Erase a share, given any address of its article."""
    url = _parsed(typed)
    with hub.db.write() as session:
        profile = find_profile(session, user_id)
        keys = key_of(url), key_of(clean_address(url))
        share = profile and next(filter(None, (_find_share(session, profile, key) for key in keys)), None)
        if not (profile and share):
            raise SharingError("You do not share that article.", HTTPStatus.NOT_FOUND)
        session.connection().execute(delete(LocalShare).where(LocalShare.id == share.id))
        sync_profile(session, profile, hub.now())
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


def _parsed(typed: str) -> str:
    if url := typed_url(typed):
        return url
    raise SharingError(f"That is not a web address of up to {MAX_URL_LENGTH:,} characters.")


def _followed_feeds(session: Session, user_id: int) -> dict[str, int]:
    """The ids of an account's web feeds, by every address that they are read at."""
    feeds = select(WebFeed.id, WebFeed.url, WebFeed.read_url).join(
        Subscription, Subscription.feed_id == WebFeed.id
    )
    rows = session.execute(feeds.where(Subscription.user_id == user_id))
    return {url: id for id, *urls in rows for url in urls if url}


def _public_address(session: Session, hub: Hub, typed: str, feeds: dict[str, int]) -> str:
    """The address to publish, without tracking or credentials. Raises if the publisher would leave it out."""
    url = _parsed(typed)
    if origin_of(url) == hub.settings.base_url:  # some of which are secrets, such as a reset link
        page = _ARTICLE_PAGE.fullmatch(url, len(hub.settings.base_url))
        if not (page and (article := find_article(session, page[1]))):
            raise SharingError("That is one of this hub’s own pages. Share an article’s address instead.")
        url = article.url
    why = why_private(url, feeds) or (_is_enclosure(session, url, feeds) and "it is an episode’s own file")
    if why:
        raise SharingError(f"That cannot be shared, since {why}. Share the article’s public page instead.")
    return clean_address(url)


def _is_enclosure(session: Session, url: str, feeds: dict[str, int]) -> bool:
    """No index helps here, so feeds with no secret are searched only for what looks like a media file."""
    ids = {id for address, id in feeds.items() if _MEDIA_FILE.search(url) or secrets_in(address)}
    file = url.partition("#")[0].partition("?")[0].partition("://")[2]
    mentions = cast(WebItem.card, Text).contains(file, autoescape=True)
    episodes = select(WebItem.card).where(
        among(WebItem.feed_id, ids), WebItem.variant != NO_VARIANT, mentions
    )
    files = (card["enclosure"]["url"] for card in session.scalars(episodes.limit(50)) if "enclosure" in card)
    return bool(ids) and any(each.partition("?")[0].partition("://")[2] == file for each in files)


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
    return without_secrets(share, {secret for address in feeds for secret in secrets_in(address)})


def _refuse_secrets(text: str | None, what: str, secrets: frozenset[str]) -> None:
    if text and (contains_secret(text, secrets) or mentions_private_feed(text)):
        raise SharingError(f"The {what} seems to hold a private feed’s address or key. Take that out first.")
