"""An account's profile and shares: the JSON, the operations that REST and MCP share, and the REST routes."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, Literal

from flask import Blueprint, abort, request
from msgspec import Meta

from app.directory.shapes import Remark
from app.directory.state_machine import State
from app.directory.topics import TOPICS_PER_SHARE
from app.models.sharing import LocalProfile, LocalShare
from app.parsing.model import MAX_REMARK
from app.protocol.documents import MAX_HANDLE
from app.protocol.json_types import Address, ArticleKey, NonEmpty, Shape, Timestamp, about, timestamp
from app.sharing import profiles, shares
from app.sharing.checks import SharingError
from app.web.api.bearer import NEEDS_SHARE, NEEDS_TOKEN, TOKEN, bearer_access, sharing_token_holder
from app.web.bodies import parse_json, read_body
from app.web.context import hub, reads
from app.web.operations import RATE_LIMITED, Body, ResponseSpec, arguments_of, check_arguments, operation
from app.web.rate_limits import Limit, hit
from app.web.sessions import csrf

MAX_SHARE_BYTES = 64 * 1024

_Handle = Annotated[
    NonEmpty,
    Meta(
        description=f"Public, and part of every address: up to {MAX_HANDLE} of a-z, 0-9 and -.",
        examples=["ada"],
    ),
]
_DisplayName = Annotated[str, about("The name to show. It is the handle by default.")]
_Bio = Annotated[str, about("A few words about the person.")]
_Website = Annotated[str, about("The address of their own site.")]
_Url = Annotated[NonEmpty, Meta(description="The article's address.", examples=["https://example.org/tides"])]
_NewRemark = Annotated[
    str, about(f"Why they share it, in their own words: public plain text of up to {MAX_REMARK} characters.")
]
_Topics = Annotated[list[str], about(f"Up to {TOPICS_PER_SHARE} public labels. Each gets a feed.")]
_Title = Annotated[str, about("A headline. Leave it out, and the hub finds the article's own.")]
_Cursor = Annotated[str, about("The cursor that came with the previous page.")]

_TAG = "Sharing"
_NO_PROFILE = "You have no profile."
_WRITE_ERRORS = {
    **NEEDS_TOKEN,
    **RATE_LIMITED,
    400: "`bad_request`: a field is malformed or too long, or it holds something private.",
    403: f"{NEEDS_SHARE[403]} `forbidden`: sharing is off, or the profile is suspended or full.",
    413: f"`too_large`: the body is over {MAX_SHARE_BYTES >> 10} KB.",
}

blueprint = Blueprint("sharing_api", __name__, url_prefix="/v1/me")
csrf.exempt(blueprint)


class OwnProfile(Shape, kw_only=True):
    handle: str
    display_name: str
    bio: str | None = None
    website: Address | None = None
    server: Annotated[str, about("This hub's name as a server. Others follow handle@server.")]
    status: Annotated[Literal["pending", "listed", "rejected", "suspended"], about("Only listed is public.")]
    reason: Annotated[str, about("A moderator's, for a rejection or a suspension.")] | None = None


class OwnShare(Shape, kw_only=True):
    article_key: ArticleKey
    url: Address
    title: str
    shared_at: Timestamp
    remark: Remark | None = None
    topics: list[str]


class ProfileResult(Shape):
    profile: OwnProfile


class ShareResult(Shape):
    share: OwnShare


class SharePage(Shape):
    shares: Annotated[list[OwnShare], about("Newest first.")]
    cursor: Annotated[str, about("Present when there are older shares.")] | None = None


def get_profile(user_id: int) -> ProfileResult:
    profile = profiles.find_profile(reads(), user_id)
    if profile is None:
        raise SharingError(_NO_PROFILE, HTTPStatus.NOT_FOUND)
    return _profile(profile)


def set_profile(
    user_id: int,
    handle: _Handle,
    displayName: _DisplayName | None = None,
    bio: _Bio | None = None,
    website: _Website | None = None,
) -> ProfileResult:
    hit(Limit.PROFILE_CHANGES, user_id)
    return _profile(profiles.set_profile(hub(), user_id, handle, displayName, bio, website))


def share_article(
    user_id: int,
    url: _Url,
    remark: _NewRemark | None = None,
    topics: _Topics | None = None,
    title: _Title | None = None,
) -> ShareResult:
    hit(Limit.SHARES, user_id)
    return ShareResult(_share(shares.share_article(hub(), user_id, url, remark, topics, title)))


def unshare_article(user_id: int, url: _Url) -> ShareResult:
    hit(Limit.UNSHARES, user_id)
    return ShareResult(_share(shares.unshare_article(hub(), user_id, url)))


def list_shares(user_id: int, cursor: _Cursor | None = None) -> SharePage:
    profile = profiles.find_profile(reads(), user_id)
    found, older = shares.list_shares(reads(), profile, cursor) if profile else ((), None)
    return SharePage(list(map(_share, found)), older)


@blueprint.get("/profile")
@operation(
    "getProfile",
    _TAG,
    ResponseSpec("The profile.", ProfileResult),
    errors=NEEDS_TOKEN | {404: f"`not_found`: {_NO_PROFILE.lower()}"},
    security=TOKEN,
)
def profile_route() -> ProfileResult:
    """Your profile, and whether it is public."""
    return get_profile(bearer_access().user_id)


@blueprint.put("/profile")
@operation(
    "setProfile",
    _TAG,
    ResponseSpec("The profile.", ProfileResult),
    body=Body(set_profile),
    errors=_WRITE_ERRORS | {409: "`conflict`: the handle is taken."},
    security=TOKEN,
)
def set_profile_route() -> ProfileResult:
    """Make or replace your public profile.

    A field that is left out is cleared. A rejected profile goes back to the moderators.
    """
    return set_profile(sharing_token_holder(), **_body_for(set_profile))


@blueprint.delete("/profile")
@operation(
    "deleteProfile",
    _TAG,
    ResponseSpec("The profile that was erased.", ProfileResult),
    errors=NEEDS_TOKEN | NEEDS_SHARE | {404: f"`not_found`: {_NO_PROFILE.lower()}"},
    security=TOKEN,
)
def delete_profile_route() -> ProfileResult:
    """Erase your profile and all its shares."""
    user_id = sharing_token_holder()
    erased = get_profile(user_id)
    profiles.delete_profile(hub(), user_id)
    return erased


@blueprint.get("/shares")
@operation(
    "listMyShares",
    _TAG,
    ResponseSpec("One page.", SharePage),
    query=arguments_of(list_shares),
    errors=NEEDS_TOKEN | {400: "`bad_request`: the cursor is malformed."},
    security=TOKEN,
)
def shares_route() -> SharePage:
    """Your shares."""
    return list_shares(bearer_access().user_id, request.args.get("cursor"))


@blueprint.post("/shares")
@operation(
    "shareArticle",
    _TAG,
    ResponseSpec("The share.", ShareResult),
    body=Body(share_article),
    errors=_WRITE_ERRORS | {409: "`conflict`: you have no profile."},
    security=TOKEN,
)
def share_route() -> ShareResult:
    """Share an article.

    Sharing it again edits the share and keeps its time. A field that is left out then stays as it is.
    """
    return share_article(sharing_token_holder(), **_body_for(share_article))


@blueprint.delete("/shares")
@operation(
    "unshareArticle",
    _TAG,
    ResponseSpec("The share that was erased.", ShareResult),
    query=arguments_of(unshare_article),
    errors={
        **NEEDS_TOKEN,
        **NEEDS_SHARE,
        **RATE_LIMITED,
        400: "`bad_request`: the url is missing or malformed.",
        404: "`not_found`: you do not share it.",
    },
    security=TOKEN,
)
def unshare_route() -> ShareResult:
    """Erase one share, by any address of its article."""
    return unshare_article(sharing_token_holder(), request.args.get("url", ""))


def _body_for(action: Callable[..., Shape]) -> dict[str, Any]:
    """The action's arguments, from the JSON body. Other fields are ignored, so an answer can be sent back."""
    try:
        body = parse_json(read_body(MAX_SHARE_BYTES))
    except ValueError:
        body = None
    if not isinstance(body, dict):
        abort(400, "Send a JSON object.")
    known = arguments_of(action)
    return check_arguments({name: body[name] for name in known if name in body}, known)


def _profile(profile: LocalProfile) -> ProfileResult:
    return ProfileResult(
        OwnProfile(
            handle=profile.handle or "",
            display_name=profile.display_name,
            bio=profile.bio,
            website=profile.website,
            server=hub().settings.host,
            status=State(profile.state).value,  # type: ignore[arg-type]
            reason=profile.reason,
        )
    )


def _share(share: LocalShare) -> OwnShare:
    return OwnShare(
        article_key=share.key,
        url=share.url,
        title=share.title,
        shared_at=timestamp(share.shared_at),
        remark=share.remark,
        topics=share.topics,
    )
