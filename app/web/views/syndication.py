"""The directory as feeds: articles as RSS and JSON Feed, and people's feeds as OPML.

Private feeds are written with `Channel` too.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from email.utils import format_datetime
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode

from flask import Blueprint, Response, abort, render_template, request
from msgspec import UNSET, Meta

from app.directory.browse.articles import Story, latest, latest_on_server, latest_shares, stories_by_id
from app.directory.browse.documents import people_document
from app.directory.browse.people import visible_feeds, visible_people
from app.directory.browse.servers import listed_at
from app.directory.browse.topics import article_ids, topic_feeds, topic_people
from app.directory.languages import language_name
from app.directory.shapes import Language
from app.directory.visibility import load_hidden
from app.models.directory import Article, Person, Server
from app.parsing.model import MAX_ITEMS
from app.parsing.opml import Outline, stream_opml
from app.protocol.fields import JsonObject, without_none
from app.protocol.json_types import (
    UNDOCUMENTED,
    Address,
    ArticleKey,
    Shape,
    Timestamp,
    about,
    timestamp,
    to_json,
)
from app.web.context import absolute, hub, reads, streamed_from_snapshot
from app.web.filters import RANKING_QUERY, asked_language, asked_ranking
from app.web.headers import is_not_modified, same_for_everyone
from app.web.operations import document
from app.web.views.directory import known_topic, listed_server, topic_path, visible_person

_MAX_ITEMS = 50

blueprint = Blueprint("syndication", __name__)


# The schemas are those of /trending.feed.json. A private feed's items can have more fields, and no url.
class JsonFeedItem(Shape, kw_only=True, rename=None):
    id: ArticleKey
    url: Address
    title: str
    content_text: str
    image: Address | None = None
    date_published: Annotated[Timestamp, about("When it was last shared.")]
    authors: Annotated[list[JsonObject] | None, UNDOCUMENTED] = None
    language: Language | None = None
    attachments: Annotated[list[JsonObject] | None, UNDOCUMENTED] = None


class JsonFeed(Shape, rename=None):
    version: Literal["https://jsonfeed.org/version/1.1"]
    title: str
    description: str
    home_page_url: Address
    feed_url: Address
    items: Annotated[list[JsonFeedItem], about("Best first.")]


@dataclass(frozen=True)
class Item:
    id: str
    at: datetime
    card: JsonObject
    sharers_path: str | None = None  # the hub's page about the article
    remark: str | None = None


@dataclass(frozen=True)
class Channel:
    """A list of cards that can be written as RSS or JSON Feed."""

    title: str
    description: str
    page_path: str
    own_path: str
    items: list[Item]

    def as_rss(self) -> Response:
        xml = render_template("syndication/rss.xml", channel=self, date=format_datetime)
        # JSON can carry these two noncharacters, and XML cannot.
        return Response(xml.replace("\ufffe", "").replace("\uffff", ""), mimetype="application/rss+xml")

    def as_json_feed(self) -> Response:
        feed = JsonFeed(
            version="https://jsonfeed.org/version/1.1",
            title=self.title,
            description=self.description,
            home_page_url=absolute(self.page_path),
            feed_url=absolute(self.own_path),
            items=list(map(_json_item, self.items)),
        )
        return Response(to_json(feed), mimetype="application/feed+json")


@blueprint.get("/trending.rss")
def trending_rss() -> Response:
    return same_for_everyone(_trending_channel().as_rss())


@blueprint.get("/trending.feed.json")
@document(
    "getTrendingFeed",
    Annotated[JsonFeed, Meta(title="TrendingFeed")],
    media_type="application/feed+json",
    query=RANKING_QUERY,
)
def trending_json_feed() -> Response:
    """The articles that are trending, as a JSON Feed."""
    return same_for_everyone(_trending_channel().as_json_feed())


@blueprint.get("/latest.rss")
def latest_rss() -> Response:
    language = asked_language()
    description = "What people on independent feed readers have just shared."
    return _stories_rss(
        f"latest shares{_language_suffix(language)}",
        description,
        "/latest",
        {"language": language},
        latest(reads(), _MAX_ITEMS, language=language).stories,
    )


@blueprint.get("/topics/<path:name>.rss")
def topic_rss(name: str) -> Response:
    topic = known_topic(name, asked_language())
    stories = stories_by_id(reads(), article_ids(reads(), topic, latest=True)[:_MAX_ITEMS])
    stories.sort(key=lambda story: story.article.last_shared_at, reverse=True)
    description = f"What people on independent feed readers share under {topic.name}."
    return _stories_rss(
        topic.name + _language_suffix(topic.language),
        description,
        topic_path(topic.name),
        {"language": topic.language},
        stories,
    )


@blueprint.get("/servers/<name>.rss")
def server_rss(name: str) -> Response:
    server = listed_server(name)
    items = [
        Item(row.key, row.shared_at, _card(row) | {"author": row.display_name}, f"/articles/{row.key}")
        for row in latest_on_server(reads(), server.id, _MAX_ITEMS)
    ]
    path, description = f"/servers/{server.name}", f"What people on {server.name} have just shared."
    return same_for_everyone(Channel(server.title, description, path, f"{path}.rss", items).as_rss())


@blueprint.get("/people/<server>/<handle>.rss")
def person_rss(server: str, handle: str) -> Response:
    """All of a person's feeds in one."""
    person, hidden = visible_person(server, handle), load_hidden(reads())
    items = [
        Item(
            article.key,
            share.shared_at,
            _card(share) | json.loads(share.details or "{}"),
            f"/articles/{article.key}",
            hidden.shown_remark(share.remark, person.address, article.key),
        )
        for share, article in latest_shares(reads(), person, MAX_ITEMS)
    ]
    path, description = f"/people/{person.server.name}/{person.handle}", f"What {person.address} shares."
    return same_for_everyone(Channel(person.display_name, description, path, f"{path}.rss", items).as_rss())


@blueprint.get("/people.opml")
def network_opml() -> Response:
    """Everyone's feeds. This is as large as /people.json, so it is rebuilt only when that has changed."""
    language = asked_language()
    title = f"Everyone on {hub().settings.site_name}{_language_suffix(language)}"
    changed_at = None if language else people_document(reads()).changed_at
    return _opml(title, _outlines(None, language), changed_at)


@blueprint.get("/servers/<name>.opml")
def server_opml(name: str) -> Response:
    server, language = listed_server(name), asked_language()
    changed_at = None if language else listed_at(reads(), server)
    return _opml(
        f"Everyone on {server.title}{_language_suffix(language)}",
        _outlines(server, language),
        changed_at,
    )


@blueprint.get("/people/<server>/<handle>.opml")
def person_opml(server: str, handle: str) -> Response:
    person = visible_person(server, handle)
    return _opml(person.display_name, _outlines(person))


@blueprint.get("/topics/<path:name>.opml")
def topic_opml(name: str) -> Response:
    topic = known_topic(name, asked_language())
    outlines = (
        person_outlines(topic_people(reads(), topic))
        if _is_per_person()
        else _feed_outlines(topic_feeds(reads(), topic))
    )
    return _opml(topic.name + _language_suffix(topic.language), outlines)


def person_outlines(people: Iterable[Any]) -> Iterator[Outline]:
    """An outline for the merged feed of each (server, handle, name)."""
    folder = absolute("/people")  # the request has ended by the time that these are read
    return (
        Outline(f"{folder}/{server}/{handle}.rss", name, (server,), f"{folder}/{server}/{handle}")
        for server, handle, name in people
    )


def opml_response(opml: bytes | Iterable[bytes]) -> Response:
    return Response(opml, mimetype="text/x-opml", headers={"Content-Disposition": "attachment"})


def article_item(article: Article, at: datetime) -> Item:
    card = _card(article) | without_none(language=article.language or None)
    return Item(article.key, at, card, f"/articles/{article.key}")


def _card(text: Any) -> JsonObject:
    """The card of an article or a share."""
    return without_none(title=text.title, url=text.url, excerpt=text.excerpt, imageUrl=text.image_url)


def _json_item(item: Item) -> JsonFeedItem:
    card, file = item.card, item.card.get("enclosure")
    attachment = file and without_none(
        url=file["url"], mime_type=file.get("type", "audio/mpeg"), duration_in_seconds=file.get("seconds")
    )
    return JsonFeedItem(
        id=item.id,
        url=card.get("url", UNSET),
        title=card["title"],
        content_text=card.get("excerpt") or card["title"],
        image=card.get("imageUrl"),
        date_published=timestamp(item.at),
        authors=[{"name": card["author"]}] if card.get("author") else None,
        language=card.get("language"),
        attachments=[attachment] if attachment else None,
    )


def _trending_channel() -> Channel:
    ranking = asked_ranking()
    when = "today" if ranking.window == "day" else f"this {ranking.window}"
    what = f"{'most shared' if ranking.most_shared else 'trending'} {when}"
    source = f" from {ranking.publisher}" if ranking.publisher else ""
    return _channel(
        what + source + _language_suffix(ranking.language),
        f"The articles that people on independent feed readers shared most in the past {ranking.window}.",
        "/trending",
        ranking.parameters,
        [article_item(trend.article, trend.last_shared_at) for trend in ranking.trends(reads(), hub().now())],
    )


def _stories_rss(
    title: str, description: str, page: str, filters: dict[str, str], stories: list[Story]
) -> Response:
    items = [article_item(story.article, story.article.last_shared_at) for story in stories]
    return same_for_everyone(_channel(title, description, page, filters, items).as_rss())


def _channel(title: str, description: str, page: str, filters: dict[str, str], items: list[Item]) -> Channel:
    query = urlencode({name: value for name, value in filters.items() if value})
    page_path, own_path = (f"{path}?{query}".removesuffix("?") for path in (page, quote(request.path)))
    return Channel(f"{hub().settings.site_name}: {title}", description, page_path, own_path, items)


def _language_suffix(language: str) -> str:
    return f" ({language_name(language)})" if language else ""


def _is_per_person() -> bool:
    per = request.args.get("per", "")
    if per not in ("", "feed", "person"):
        abort(400, '"per" must be person or feed.')
    return per == "person"


def _outlines(of: Server | Person | None, language: str = "") -> Iterator[Outline]:
    if _is_per_person():
        return person_outlines(visible_people(reads(), of, language))
    return _feed_outlines(visible_feeds(reads(), of, language))


def _feed_outlines(feeds: Iterable[Any]) -> Iterator[Outline]:
    return (Outline(url, name, (server,), page) for server, name, url, page in feeds)


def _opml(title: str, outlines: Iterable[Outline], changed_at: datetime | None = None) -> Response:
    response = same_for_everyone(opml_response(stream_opml(title, outlines)))
    return (
        response if changed_at and is_not_modified(response, changed_at) else streamed_from_snapshot(response)
    )
