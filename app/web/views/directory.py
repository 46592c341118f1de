"""The directory's pages: trending and latest articles, publishers, people, servers and topics."""

from collections import Counter
from datetime import date, timedelta
from urllib.parse import quote

from flask import Blueprint, Response, abort, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.directory.browse.articles import (
    MOST_COUNTED,
    SHARES_ON_SERVER_PAGE,
    count_articles,
    count_shares,
    find_article,
    home_page,
    latest,
    latest_on_server,
    latest_shares,
    latest_stories,
    most_shared,
    recent_sharers,
    regular_sharers,
    sharers_of,
    stories_by_id,
    trending_stories,
    trends_of,
    window_counts,
)
from app.directory.browse.paging import Page, page_bounds, page_of
from app.directory.browse.people import (
    PEOPLE_ORDERS,
    find_person,
    list_people,
    people_in_order,
    people_to_follow,
    similar_people,
)
from app.directory.browse.servers import SERVER_ORDERS, find_listed, list_servers, network_totals
from app.directory.browse.topics import (
    article_ids,
    featured_topics,
    find_topic,
    has_feeds,
    languages_of,
    related_topics,
    topic_previews,
)
from app.directory.languages import language_name
from app.directory.topics import topic_slug
from app.directory.trends.articles import CHART_DAYS
from app.directory.trends.score import DEFAULT_WINDOW
from app.models.directory import Article, Person, Server
from app.models.topics import Topic
from app.protocol.urls import directory_name
from app.web.context import hub, reads
from app.web.filters import asked_language, asked_ranking, languages_offered, publisher_name
from app.web.headers import DOCUMENT_SECONDS, public_page
from app.web.parameters import choice, page_number
from app.web.personal import shared_page

_STORIES_PER_PAGE = 25
_SHARES_PER_PAGE = 20
_PEOPLE_PER_PAGE = 30
_SERVERS_PER_PAGE = 30
_FEATURED_TOPICS = 12
_TOPIC_STORIES_PER_PAGE = 20
_TOPIC_SIDEBAR_PEOPLE = 5
_FILE_ENDINGS = (".json", ".rss", ".opml")

blueprint = Blueprint("directory", __name__)
blueprint.after_request(public_page)
blueprint.add_app_template_filter(language_name)


@blueprint.get("/")
@shared_page
def home() -> str:
    trends = trends_of(reads(), DEFAULT_WINDOW, limit=8)
    ranked = {trend.article_id for trend in trends}
    newest = [story for story in latest_stories(reads(), 12) if story.article.id not in ranked]
    return render_template(
        "directory/home.html",
        totals=network_totals(reads()),
        trending=trending_stories(reads(), trends),
        newest=newest[: min(8, 11 - len(trends))],
        people=people_to_follow(reads(), 6),
        servers=list_servers(reads(), "people", 1, 5).items,
        topics=featured_topics(reads(), 8)[0],
        languages=languages_offered(),
    )


@blueprint.get("/trending")
@shared_page
def trending() -> str:
    ranking = asked_ranking(strict=False)
    trends = ranking.trends(reads(), hub().now())
    page = page_of(trends, page_number(), _STORIES_PER_PAGE)
    publishers = Counter(trend.article.publisher for trend in trends if not ranking.publisher)
    return render_template(
        "directory/trending.html",
        page=page.with_items(trending_stories(reads(), page.items)),
        ranking=ranking,
        publishers=[name for name, _ in publishers.most_common(12)],
        languages=languages_offered(),
    )


@blueprint.get("/latest")
@shared_page
def latest_articles() -> str:
    language, cursor = asked_language(strict=False), request.args.get("before", "")
    return render_template(
        "directory/latest.html",
        latest_page=latest(reads(), _STORIES_PER_PAGE, cursor, language),
        later_page=bool(cursor),
        language=language,
        languages=languages_offered(),
    )


@blueprint.get("/publishers/<name>")
@shared_page
def publisher(name: str) -> str:
    # An article's host may be an IP address, which is not a DNS name.
    name, cursor = publisher_name(name) or name, request.args.get("before", "")
    total = count_articles(reads(), name) or abort(404, "Nobody here shares an article from that site.")
    newest = bool(choice("order", ("latest",), ""))
    return render_template(
        "directory/publisher.html",
        publisher=name,
        home=home_page(reads(), name),
        total=total,
        is_exact=total < MOST_COUNTED,
        page=None if newest else most_shared(reads(), name, total, page_number(), _STORIES_PER_PAGE),
        latest_page=latest(reads(), _STORIES_PER_PAGE, cursor, publisher=name) if newest else None,
        later_page=bool(cursor),
        people=regular_sharers(reads(), name, 6),
    )


@blueprint.get("/articles/<key>")
@shared_page
def article(key: str) -> str:
    found = find_article(reads(), key) or abort(404, "Nobody here shares that article, or not any more.")
    return render_template(
        "directory/article.html",
        article=found,
        page=sharers_of(reads(), found, page_number(), _PEOPLE_PER_PAGE),
        windows=window_counts(reads(), found),
        days=_shares_by_day(found),
    )


@blueprint.get("/people")
@shared_page
def people() -> str:
    order, name = choice("order", PEOPLE_ORDERS, "active"), request.args.get("server", "").strip()
    server, language = (
        find_listed(reads(), directory_name(name) or "") if name else None,
        asked_language(strict=False),
    )
    return render_template(
        "directory/people.html",
        page=list_people(reads(), order, server, page_number(), _PEOPLE_PER_PAGE, language),
        order=order,
        server=server,
        unknown_server=bool(name and not server),
        servers=list_servers(reads(), "people", 1, 100).items,
        language=language,
        languages=languages_offered(),
    )


@blueprint.get("/people/<server>/<handle>")
@shared_page
def person(server: str, handle: str) -> str:
    found = visible_person(server, handle)
    total = count_shares(reads(), found)
    number, offset = page_bounds(page_number(), _SHARES_PER_PAGE, total)
    shares = latest_shares(reads(), found, _SHARES_PER_PAGE, offset)
    return render_template(
        "directory/person.html",
        person=found,
        page=Page(shares, number, _SHARES_PER_PAGE, total),
        similar_people=similar_people(reads(), found, recent_sharers(reads(), found), 5),
    )


@blueprint.get("/servers")
@shared_page
def servers() -> str:
    order = choice("order", SERVER_ORDERS, "people")
    page = list_servers(reads(), order, page_number(), _SERVERS_PER_PAGE)
    return render_template("directory/servers.html", page=page, order=order)


@blueprint.get("/servers/<name>")
@shared_page
def server(name: str) -> str:
    """A server's page. It is exported too, so it says nothing that depends on the clock."""
    return _server_page(name)


@blueprint.get("/servers/<name>.html")
@shared_page
def server_document(name: str) -> Response:
    """The same at the protocol's address, which browsers may keep. The site's own links avoid it."""
    return public_page(make_response(_server_page(name)), DOCUMENT_SECONDS)


@blueprint.get("/topics")
@shared_page
def topics() -> str:
    language = asked_language(strict=False)
    leading, others = featured_topics(reads(), _FEATURED_TOPICS, language)
    return render_template(
        "directory/topics.html",
        previews=topic_previews(reads(), leading, language),
        others=others,
        language=language,
        languages=languages_offered(),
    )


@blueprint.get("/topics/<path:name>")
@shared_page
def topic(name: str) -> ResponseReturnValue:
    language, show = asked_language(strict=False), choice("show", ("latest", "people"), "")
    if language and not find_topic(reads(), name, language):
        return redirect(topic_path(known_topic(name).name))
    topic = known_topic(name, language)
    if show == "people":
        ids = page_of(topic.people, page_number(), _PEOPLE_PER_PAGE)
        people, stories = people_in_order(reads(), ids.items), []
    else:
        ids = page_of(article_ids(reads(), topic, latest=bool(show)), page_number(), _TOPIC_STORIES_PER_PAGE)
        people, stories = (
            people_in_order(reads(), topic.people[:_TOPIC_SIDEBAR_PEOPLE]),
            stories_by_id(reads(), ids.items),
        )
    if show == "latest":
        stories.sort(key=lambda story: story.article.last_shared_at, reverse=True)
    return render_template(
        "directory/topic.html",
        topic=topic,
        show=show,
        page=ids,
        people=people,
        stories=stories,
        has_feeds=has_feeds(reads(), topic),
        related_topics=related_topics(reads(), topic, 8),
        languages=languages_of(reads(), topic),
    )


@blueprint.app_template_filter()
def topic_path(name: str) -> str:
    """A topic's URL path. A trailing hyphen, which lookups ignore, keeps "package.json" from being a file."""
    slug = topic_slug(name)
    return f"/topics/{quote(slug, safe='+')}{'-' if slug.endswith(_FILE_ENDINGS) else ''}"


def listed_server(name: str) -> Server:
    return find_listed(reads(), directory_name(name) or "") or abort(404, "No such server is listed here.")


def visible_person(server: str, handle: str) -> Person:
    found = find_person(reads(), directory_name(server) or "", handle)
    return found or abort(404, "No such person is listed here.")


def known_topic(name: str, language: str = "") -> Topic:
    return find_topic(reads(), name, language) or abort(404, "Nobody here shares under that topic.")


def _server_page(name: str) -> str:
    found = listed_server(name)
    return render_template(
        "directory/server.html",
        server=found,
        page=list_people(reads(), "name", found, 1, 2 * _PEOPLE_PER_PAGE),
        shares=latest_on_server(reads(), found.id, SHARES_ON_SERVER_PAGE),
    )


def _shares_by_day(article: Article) -> list[tuple[date, int]]:
    """Daily share counts for the chart, ending at the last share and covering at least a week."""
    last = article.last_shared_at.date()
    first = date.fromisoformat(min(article.daily_shares, default=last.isoformat()))
    span = min(max((last - first).days + 1, 7), CHART_DAYS)
    days = (last - timedelta(days=back) for back in reversed(range(span)))
    return [(day, article.daily_shares.get(day.isoformat(), 0)) for day in days]
