"""Checking what people type for publication: its length, its addresses, and that it holds no secret."""

import re
from collections.abc import Iterable
from http import HTTPStatus

from sqlalchemy import Text, cast, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.browse.articles import find_article
from app.errors import HubError
from app.hub import Hub
from app.models.feeds import NO_VARIANT, WebFeed, WebItem
from app.models.timeline import Subscription
from app.parsing.cards import tidy_remark
from app.protocol.article_key import KEY_PATTERN
from app.protocol.urls import MAX_URL_LENGTH, has_known_tld, host_of, web_url
from app.publisher.addresses import (
    clean_address,
    contains_secret,
    mentions_private_feed,
    secrets_in,
    why_private,
)

_ARTICLE_PAGE = re.compile(rf"/articles/({KEY_PATTERN.pattern})(?:[?#].*)?")
_SECRET_PAGES = "/reset/", "/feeds/"
_MEDIA_FILE = re.compile(r"\.(?:mp[34]|m4[abv]|aac|og[agv]|opus|flac|wav|webm|mov)(?:[?#]|$)", re.I)


class SharingError(HubError):
    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(reason)
        self.status = status


def typed_text(text: str | None, what: str, limit: int, one_line: bool = True) -> str | None:
    """Clean someone's own words, or return None. Too many are refused, since clipping would lose some."""
    cleaned = tidy_remark(text or "")
    cleaned = " ".join(cleaned.split()) if one_line else cleaned
    if len(cleaned) > limit:
        raise SharingError(f"The {what} has {len(cleaned):,} characters; shorten it to {limit:,}.")
    return cleaned or None


def typed_url(text: str) -> str | None:
    """A web address, whose scheme may be left out."""
    if url := web_url(text.strip()):
        return url
    url = web_url(f"https://{text.strip()}")
    is_plain = url and "@" not in text.partition("/")[0] and "." in host_of(url)
    return url if url and is_plain and has_known_tld(host_of(url)) else None


def article_address(session: Session, hub: Hub, typed: str) -> str:
    """The article's address that was typed. The hub's own page about an article stands for that article."""
    url = typed_url(typed)
    if url is None:
        raise SharingError(f"That is not a web address of up to {MAX_URL_LENGTH:,} characters.")
    if not (own := _own_pages(hub).match(url.partition("://")[2])):
        return url
    page = _ARTICLE_PAGE.fullmatch(own[1])
    if not (page and (article := find_article(session, page[1]))):  # some others are secrets
        raise SharingError("That is one of this hub’s own pages. Share an article’s address instead.")
    return article.url


def followed_feeds(session: Session, user_id: int) -> dict[str, int]:
    """The ids of an account's web feeds, by every address that they are read at."""
    feeds = select(WebFeed.id, WebFeed.url, WebFeed.read_url).join(
        Subscription, Subscription.feed_id == WebFeed.id
    )
    rows = session.execute(feeds.where(Subscription.user_id == user_id))
    return {url: id for id, *urls in rows for url in urls if url}


def secrets_of(feeds: Iterable[str]) -> frozenset[str]:
    return frozenset[str]().union(*map(secrets_in, feeds))


def public_address(session: Session, url: str, feeds: dict[str, int]) -> str:
    """The address to publish, without tracking or credentials. Raises if the publisher would leave it out."""
    why = why_private(url, feeds) or (_is_enclosure(session, url, feeds) and "it is an episode’s own file")
    if why:
        raise SharingError(f"That cannot be shared, since {why}. Share the article’s public page instead.")
    return clean_address(url)


def refuse_secrets(hub: Hub, text: str | None, what: str, secrets: frozenset[str]) -> None:
    if text and (contains_secret(text, secrets) or mentions_private_feed(text)):
        raise SharingError(f"The {what} seems to hold a private feed’s address or key. Take that out first.")
    if text and any(path.startswith(_SECRET_PAGES) for path in _own_pages(hub).findall(text)):
        raise SharingError(f"The {what} holds one of this hub’s secret links. Take that out first.")


def _own_pages(hub: Hub) -> re.Pattern[str]:
    """Matches the hub's addresses, less their scheme, however its host is spelled. Captures the path."""
    host, _, port = hub.settings.base_url.partition("://")[2].removeprefix("www.").partition(":")
    return re.compile(rf"(?:www\.)?{re.escape(host)}\.?{port and ':'}{re.escape(port)}(/\S*)", re.I)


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
