"""The search page, which also opens pasted addresses and previews their feeds."""

import re

from flask import Blueprint, g, make_response, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from app.directory.browse.search import MAX_QUERY, exact_match, search
from app.directory.browse.servers import find_listed
from app.models.directory import Person
from app.protocol.names import dns_name
from app.reading.addresses import looks_like_address
from app.reading.errors import ReadingError
from app.reading.followed import is_following
from app.web.context import reads
from app.web.headers import public_page
from app.web.outbound import limited_preview
from app.web.sessions import signed_in

_RESULTS_OF_EACH_KIND = 20

blueprint = Blueprint("search", __name__)


@blueprint.get("/search")
def page() -> Response:
    typed = _typed()
    match = exact_match(reads(), typed)
    if isinstance(match, Person):
        return redirect(url_for("directory.person", server=match.server.name, handle=match.handle))
    if match:
        return redirect(url_for("directory.article", key=match.key))

    feed = problem = None
    server = find_listed(reads(), dns_name(re.sub(r"^https?://|/$", "", typed)) or "")
    is_site = looks_like_address(typed) and not server
    if is_site:
        try:
            feed = limited_preview(typed)
        except ReadingError as error:
            problem = str(error)
    user = signed_in()
    html = render_template(
        "search/page.html",
        typed=typed,
        results=search(reads(), server.name if server else typed, _RESULTS_OF_EACH_KIND),
        feed=feed,
        feed_problem=problem,
        followed=bool(user and feed and is_following(reads(), user.id, feed["feedUrl"])),
    )
    return make_response(html) if is_site else public_page(make_response(html))


@blueprint.get("/search/results")
def results() -> Response:
    """For results as one types. A half-typed address must not be fetched, so this never previews."""
    typed = _typed()
    g.part_of = url_for(".page", q=typed)
    html = render_template(
        "search/results.html",
        typed=typed,
        results=search(reads(), typed, _RESULTS_OF_EACH_KIND),
        opens=looks_like_address(typed) or exact_match(reads(), typed) is not None,
    )
    return public_page(make_response(html))


def _typed() -> str:
    return request.args.get("q", "").strip()[:MAX_QUERY]
