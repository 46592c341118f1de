"""The search page, which also opens pasted addresses and previews their feeds."""

from typing import Any

from flask import Blueprint, g, make_response, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from app.directory.addresses import Address, recognise
from app.directory.browse.articles import count_articles
from app.directory.browse.paging import Page, last_page
from app.directory.browse.search import KINDS, MAX_QUERY, exact_match, hub_page, search, server_at
from app.feeds.errors import FeedError
from app.models.directory import Article, Person, Server
from app.models.topics import Topic
from app.protocol.urls import publisher_of
from app.timeline.subscriptions import is_following
from app.web.context import hub, reads
from app.web.headers import public_page
from app.web.outbound import limited_preview
from app.web.parameters import choice, page_number
from app.web.sessions import signed_in
from app.web.views.directory import topic_path

_PAGE_SIZE_ALL_KINDS, _PAGE_SIZE_ONE_KIND = 12, 24

blueprint = Blueprint("search", __name__)


@blueprint.get("/search")
def page() -> Response:
    typed = _query()
    if path := _named_page(typed):
        return redirect(path)

    context, feed, problem = _search_context(typed), None, None
    if site := context["site"]:
        try:
            feed = limited_preview(site.text)
        except FeedError as error:
            problem = str(error)
    user = signed_in()
    followed = bool(user and feed and is_following(reads(), user.id, feed["feedUrl"]))
    html = render_template("search/page.html", **context, feed=feed, feed_problem=problem, followed=followed)
    return make_response(html) if site else public_page(make_response(html))


@blueprint.get("/search/results")
def results() -> Response:
    """The fragment for search-as-you-type. It never previews, since a half-typed URL must not be fetched."""
    typed = _query()
    g.part_of = url_for(".page", q=typed)
    context = _search_context(typed)
    context["opens"] = bool(context["site"] or _named_page(typed))
    return public_page(make_response(render_template("search/results.html", **context)))


def _named_page(typed: str) -> str | None:
    match exact_match(reads(), typed) or hub_page(reads(), typed, hub().settings.base_url):
        case Person() as person:
            return url_for("directory.person", server=person.server.name, handle=person.handle)
        case Article() as article:
            return url_for("directory.article", key=article.key)
        case Server() as server:
            return url_for("directory.server", name=server.name)
        case Topic() as topic:
            return topic_path(topic.name)
        case publisher:
            return publisher and url_for("directory.publisher", name=publisher)


def _search_context(typed: str) -> dict[str, Any]:
    """Run the search, and return the template's context.

    A bare name counts as a word first, and as a site if someone shares from it or nothing else matches.
    """
    address = recognise(typed)
    web: Address | None = address if address and address.url else None
    server = server_at(reads(), web) if web else None
    publisher = publisher_of(web.url) if web and web.url else None
    publisher = publisher if publisher and count_articles(reads(), publisher) else None

    kind, words = choice("kind", KINDS, ""), server.name if server else typed
    size, number = _PAGE_SIZE_ONE_KIND if kind else _PAGE_SIZE_ALL_KINDS, page_number()
    results = search(reads(), words, size, number)
    kind = kind if results.totals[kind] else ""
    total = results.totals[kind] if kind else max(results.totals.values(), default=0)
    if number > last_page(total, size):
        number = last_page(total, size)
        results = search(reads(), words, size, number)
    is_word = bool(web and web.is_bare_name and results and not publisher)
    return {
        "typed": typed,
        "results": results,
        "kind": kind,
        "page": Page((), number, size, total),
        "publisher": publisher,
        "site": None if server or is_word or kind or number > 1 else web,
        "maybe_site": web if is_word and not server else None,
        "unknown_person": address.text if address and address.person and not web else None,
        "opens": False,
    }


def _query() -> str:
    return request.args.get("q", "").strip()[:MAX_QUERY]
