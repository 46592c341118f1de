"""The directory's pages: what is trending, articles, people and servers."""

from collections import Counter
from datetime import date, timedelta

from flask import Blueprint, Response, abort, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.directory.browse.articles import (
    find_article,
    latest_shares,
    latest_stories,
    sharers_of,
    trending_stories,
    trends_of,
)
from app.directory.browse.paging import page_of
from app.directory.browse.people import PEOPLE_ORDERS, find_person, kindred, list_people, people_to_follow
from app.directory.browse.servers import SERVER_ORDERS, find_listed, list_servers, network_totals
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.directory.trends.summary import CHART_DAYS
from app.models.directory import Article, Person, Server
from app.protocol.names import dns_name
from app.web.context import reads
from app.web.headers import DOCUMENT_SECONDS, public_page
from app.web.parameters import choice, page_number

STORIES_A_PAGE, PEOPLE_A_PAGE, SERVERS_A_PAGE = 25, 30, 30

blueprint = Blueprint("directory", __name__)
blueprint.after_request(public_page)


@blueprint.get("/")
def home() -> str:
    trends = trends_of(reads(), DEFAULT_WINDOW, limit=8)
    return render_template(
        "directory/home.html",
        totals=network_totals(reads()),
        trending=bool(trends),
        stories=trending_stories(reads(), trends) if trends else latest_stories(reads(), 8),
        people=people_to_follow(reads(), 6),
        servers=list_servers(reads(), "people", 1, 5).items,
    )


@blueprint.get("/trending")
def trending() -> str:
    period, order = choice("window", WINDOWS, DEFAULT_WINDOW), choice("order", ("shared",), "")
    publisher = (dns_name(request.args.get("publisher", "")) or "").removeprefix("www.")
    trends = trends_of(reads(), period)
    publishers = Counter(trend.article.publisher for trend in trends)
    if publisher:
        trends = [trend for trend in trends if trend.article.publisher == publisher]
    if order:
        trends.sort(key=lambda trend: -trend.people_count)
    page = page_of(trends, page_number(), STORIES_A_PAGE)
    return render_template(
        "directory/trending.html",
        page=page.showing(trending_stories(reads(), page.items)),
        period=period,
        order=order,
        publisher=publisher,
        publishers=sorted(publishers.items()),
    )


@blueprint.get("/articles/<key>")
def article(key: str) -> str:
    found = find_article(reads(), key) or abort(404, "Nobody here shares that article, or not any more.")
    sharers = sharers_of(reads(), found, page_number(), PEOPLE_A_PAGE)
    return render_template("directory/article.html", article=found, page=sharers, days=_shares_by_day(found))


@blueprint.get("/people")
def people() -> str:
    order, name = choice("order", PEOPLE_ORDERS, "active"), request.args.get("server", "").strip()
    server = find_listed(reads(), dns_name(name) or "") if name else None
    return render_template(
        "directory/people.html",
        page=list_people(reads(), order, server, page_number(), PEOPLE_A_PAGE),
        order=order,
        server=server,
        unknown_server=bool(name and not server),
        servers=list_servers(reads(), "people", 1, 100).items,
    )


@blueprint.get("/people/<server>/<handle>")
def person(server: str, handle: str) -> str:
    found = visible_person(server, handle)
    shares = latest_shares(reads(), found, 20)
    alike = kindred(reads(), found, (article for _, article in shares), 5)
    return render_template("directory/person.html", person=found, shares=shares, kindred=alike)


@blueprint.get("/servers")
def servers() -> str:
    order = choice("order", SERVER_ORDERS, "people")
    page = list_servers(reads(), order, page_number(), SERVERS_A_PAGE)
    return render_template("directory/servers.html", page=page, order=order)


@blueprint.get("/servers/<name>.html")
def server(name: str) -> Response:
    """One of the protocol's documents: it shows only what the listing holds, so that it can be exported."""
    found = listed_server(name)
    page = list_people(reads(), "name", found, 1, 2 * PEOPLE_A_PAGE)
    response = make_response(render_template("directory/server.html", server=found, page=page))
    return public_page(response, DOCUMENT_SECONDS)


@blueprint.get("/servers/<name>")
def bare_server(name: str) -> ResponseReturnValue:
    return redirect(f"/servers/{listed_server(name).name}.html", 301)


def listed_server(name: str) -> Server:
    return find_listed(reads(), dns_name(name) or "") or abort(404, "No such server is listed here.")


def visible_person(server: str, handle: str) -> Person:
    found = find_person(reads(), dns_name(server) or "", handle)
    return found or abort(404, "No such person is listed here.")


def _shares_by_day(article: Article) -> list[tuple[date, int]]:
    """Up to the last share, and for at least a week."""
    last = article.last_shared_at.date()
    first = date.fromisoformat(min(article.daily_shares, default=last.isoformat()))
    span = min(max((last - first).days + 1, 7), CHART_DAYS)
    days = (last - timedelta(days=back) for back in reversed(range(span)))
    return [(day, article.daily_shares.get(day.isoformat(), 0)) for day in days]
