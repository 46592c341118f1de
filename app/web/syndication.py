"""The directory to take away: trending as RSS and JSON Feed, and people's feeds as OPML."""

from collections.abc import Iterable
from datetime import datetime

from flask import Blueprint, Response, request

from app.directory.browse.articles import trends_of
from app.directory.browse.documents import people_document
from app.directory.browse.people import visible_feeds
from app.directory.browse.servers import listed_at
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.models.directory import Article, Person, Server
from app.parsing.opml import Outline, stream_opml
from app.protocol.fields import present
from app.web.context import hub, reads, streamed_from_snapshot
from app.web.directory import listed_server, visible_person
from app.web.feed_formats import Channel, Item
from app.web.headers import already_held, same_for_everyone
from app.web.parameters import choice

blueprint = Blueprint("syndication", __name__)


@blueprint.get("/trending.rss")
def trending_rss() -> Response:
    return same_for_everyone(_trending().as_rss())


@blueprint.get("/trending.feed.json")
def trending_json_feed() -> Response:
    return same_for_everyone(_trending().as_json_feed())


@blueprint.get("/people.opml")
def network_opml() -> Response:
    """As large as /people.json, and so likewise built only when that has changed."""
    return _opml(f"Everyone on {hub().settings.site_name}", None, people_document(reads()).changed_at)


@blueprint.get("/servers/<name>.opml")
def server_opml(name: str) -> Response:
    server = listed_server(name)
    return _opml(f"Everyone on {server.title}", server, listed_at(reads(), server))


@blueprint.get("/people/<server>/<handle>.opml")
def person_opml(server: str, handle: str) -> Response:
    person = visible_person(server, handle)
    return _opml(person.display_name, person)


def opml_response(document: bytes | Iterable[bytes]) -> Response:
    return Response(document, mimetype="text/x-opml", headers={"Content-Disposition": "attachment"})


def _trending() -> Channel:
    period = choice("window", WINDOWS, DEFAULT_WINDOW)
    return Channel(
        f"{hub().settings.site_name}: trending this {period}",
        f"The articles that people on independent feed readers shared most in the past {period}.",
        f"/trending?window={period}",
        f"{request.path}?window={period}",
        [article_item(trend.article, trend.last_shared_at) for trend in trends_of(reads(), period)],
    )


def article_item(article: Article, at: datetime) -> Item:
    card = present(title=article.title, url=article.url, excerpt=article.excerpt, imageUrl=article.image_url)
    return Item(article.key, at, card, f"/articles/{article.key}")


def _opml(title: str, of: Server | Person | None, changed_at: datetime | None = None) -> Response:
    outlines = (Outline(url, name, (server,), page) for server, name, url, page in visible_feeds(reads(), of))
    response = same_for_everyone(opml_response(stream_opml(title, outlines)))
    return response if changed_at and already_held(response, changed_at) else streamed_from_snapshot(response)
