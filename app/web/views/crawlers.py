"""robots.txt and the sitemap."""

from flask import Blueprint, Response, render_template

from app.directory.browse.articles import trends_of
from app.directory.browse.people import active_addresses
from app.directory.browse.servers import list_servers
from app.directory.listings import TOPICS, stored_list
from app.web.context import absolute, reads
from app.web.headers import same_for_everyone
from app.web.views.directory import topic_path

_PAGES = (
    "/",
    "/trending",
    "/latest",
    "/topics",
    "/people",
    "/discover",
    "/servers",
    "/about",
    "/register",
    "/docs/protocol",
    "/docs/web-feeds",
)
_DISALLOWED = (
    "/admin",
    "/account",
    "/discover?",
    "/discover.opml",
    "/feeds/",
    "/login",
    "/oauth/",
    "/share?",
    "/signup",
    "/reading",
    "/register/",
    "/report",
    "/search",
    "/v1/",
    "/status/",
)
_MAX_SERVERS, _MAX_PEOPLE = 500, 1000  # the rest are reached by links

blueprint = Blueprint("crawlers", __name__)


@blueprint.get("/robots.txt")
def robots() -> Response:
    lines = [
        "User-agent: *",
        *(f"Disallow: {path}" for path in _DISALLOWED),
        f"Sitemap: {absolute('/sitemap.xml')}",
    ]
    return same_for_everyone(Response("\n".join(lines) + "\n", mimetype="text/plain"))


@blueprint.get("/sitemap.xml")
def sitemap() -> Response:
    paths = [
        *_PAGES,
        *(
            f"/servers/{server.name}.html"
            for server in list_servers(reads(), "people", 1, _MAX_SERVERS).items
        ),
        *(f"/people/{server}/{handle}" for server, handle in active_addresses(reads(), _MAX_PEOPLE)),
        *(topic_path(topic["name"]) for topic in stored_list(reads(), TOPICS)),
        *(f"/articles/{trend.article.key}" for trend in trends_of(reads(), "month")),
    ]
    return same_for_everyone(
        Response(render_template("crawlers/sitemap.xml", paths=paths), mimetype="application/xml")
    )
