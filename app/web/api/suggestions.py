"""Suggested people for REST and MCP, and reading the sites out of what a visitor gives."""

import re
from typing import Annotated

from flask import Blueprint, request
from msgspec import Meta

from app.directory.browse.suggestions import MAX_SITES, MAX_SUGGESTED, known_sites, sites_of, suggest_people
from app.directory.shapes import ServerName
from app.feeds.errors import ErrorCode, FeedError
from app.parsing.opml import read_addresses
from app.protocol.json_types import Address, ArticleKey, NonEmpty, Positive, Shape, about, schema_only
from app.timeline.opml import MAX_OPML_BYTES, MAX_OUTLINES, TOO_LARGE, parse_opml
from app.timeline.subscriptions import followed_people, followed_sites
from app.web.api.bearer import NEEDS_TOKEN, TOKEN, bearer_access
from app.web.api.rest import EXAMPLE_OPML, OPML_TYPE
from app.web.bodies import read_body, takes_upload
from app.web.context import absolute, hub, reads
from app.web.operations import RATE_LIMITED, Body, ResponseSpec, operation
from app.web.rate_limits import Limit, caller, hit
from app.web.sessions import csrf

_Opml = Annotated[NonEmpty, about(f"The text of another reader's OPML export. {TOO_LARGE}")]
_Sites = Annotated[list[str], about("Addresses of sites that the person reads, with or instead of OPML.")]
_SEPARATORS = re.compile(r"[\s,;<>\"()\[\]，、；]+")

blueprint = Blueprint("suggestions", __name__, url_prefix="/v1")
csrf.exempt(blueprint)


class SuggestedHeadline(Shape):
    article_key: ArticleKey
    title: str
    url: Address


class SuggestedPerson(Shape):
    server: ServerName
    handle: str
    display_name: str
    sites: Annotated[list[str], about("Those of your sites that they share from, the rarest first.")]
    shares_count: Annotated[Positive, about("How many articles they share from those sites.")]
    headlines: Annotated[list[SuggestedHeadline], about("A few that they share from other sites.")]
    feed_url: Annotated[Address, about("One feed of all their shares.")]


class Suggestions(Shape):
    people: Annotated[list[SuggestedPerson], about("Best first."), schema_only(maxItems=MAX_SUGGESTED)]


_RESPONSE = ResponseSpec("The people who share from those sites.", Suggestions)


def sites_in_opml(source: bytes | str) -> set[str]:
    hit(Limit.SUGGESTION_FILES, caller())
    return sites_of(parse_opml(hub(), source, read_addresses)[:MAX_OUTLINES])


def sites_in_text(text: str) -> set[str]:
    """The sites in typed text. An address may be a site's, an article's or a feed's."""
    words = _SEPARATORS.split(text.replace("\0", ""), MAX_SITES)[:MAX_SITES]
    addresses = [word.strip(".") for word in words if "." in word.strip(".")]
    return sites_of(
        (each, None) if re.match(r"(?:\w+://)?(?:feeds?\d?|rss)\.", each) else (None, each)
        for each in addresses
    )


def suggest(user_id: int | None, opml: _Opml | None = None, sites: _Sites | None = None) -> Suggestions:
    if opml is None and sites is None:
        if user_id is None:
            raise FeedError(ErrorCode.BAD_REQUEST, 'Give "opml" or "sites".')
        return _suggestions(user_id, followed_sites(reads(), user_id))
    return _suggestions(
        user_id, (sites_in_opml(opml) if opml else set()) | sites_in_text(" ".join(sites or ()))
    )


@blueprint.post("/suggestions")
@takes_upload(MAX_OPML_BYTES + 1)
@operation(
    "suggestPeople",
    "Directory",
    _RESPONSE,
    body=Body(Annotated[str, Meta(examples=[EXAMPLE_OPML])], OPML_TYPE),
    errors={
        **RATE_LIMITED,
        **NEEDS_TOKEN,
        400: "`bad_request`: the body is not OPML.",
        413: f"`too_large`: {TOO_LARGE}",
    },
)
def from_file() -> Suggestions:
    """Find the people who share from the sites in an OPML file.

    Nothing is stored or fetched. No token is needed; with one, people whom you follow are left out.
    """
    user_id = bearer_access().user_id if "Authorization" in request.headers else None
    return _suggestions(user_id, sites_in_opml(read_body(MAX_OPML_BYTES, TOO_LARGE)))


@blueprint.get("/me/suggestions")
@operation("suggestPeopleForMe", "Web feeds", _RESPONSE, errors=NEEDS_TOKEN | RATE_LIMITED, security=TOKEN)
def from_follows() -> Suggestions:
    """Find more people who share from the sites that you follow."""
    return suggest(bearer_access().user_id)


def _suggestions(user_id: int | None, names: set[str]) -> Suggestions:
    hit(Limit.SUGGESTIONS, caller())
    followed = followed_people(reads(), user_id) if user_id else ()
    return Suggestions(
        [
            SuggestedPerson(
                each.server,
                each.handle,
                each.display_name,
                each.sites,
                each.shares_count,
                [SuggestedHeadline(*headline) for headline in each.headlines],
                absolute(f"/people/{each.server}/{each.handle}.rss"),
            )
            for each in suggest_people(reads(), known_sites(reads(), names), followed)
        ]
    )
