"""The tool for what an account's people share most."""

from typing import Annotated, TypedDict

from msgspec import Meta

from app.directory.trends.score import DEFAULT_WINDOW
from app.protocol.times import timestamp
from app.reading.popular import MOST_POPULAR, SHARERS_NAMED
from app.web.api.directory_schemas import Window
from app.web.mcp import directory_shapes as shapes
from app.web.mcp.tool import Tool
from app.web.reading.popular import popular_for
from app.web.schema_parts import Count, Moment, Positive, about

_DEFAULT_LISTED, _SUGGESTED = 20, 5

_Limit = Annotated[Positive, Meta(description="How many, at most.", le=MOST_POPULAR)]


class PopularArticle(shapes.ArticleOnHub):
    followedCount: Annotated[Count, about("How many of the people followed shared it within the window.")]
    lastSharedAt: Moment
    sharedBy: Annotated[list[shapes.Sharer], about(f"The latest {SHARERS_NAMED} of them.")]


class Popular(TypedDict):
    window: Window
    articles: list[PopularArticle]
    peopleToFollow: list[shapes.PersonOnHub]


def _popular(user_id: int, window: Window = DEFAULT_WINDOW, limit: _Limit = _DEFAULT_LISTED) -> Popular:
    followed = popular_for(user_id, window)
    articles: list[PopularArticle] = [
        {
            **shapes.article(each.article),
            "followedCount": each.people_count,
            "lastSharedAt": timestamp(each.last_shared_at),
            "sharedBy": list(map(shapes.sharer, each.sharers)),
        }
        for each in followed.popular(followed.ranking[:limit])
    ]
    suggestions = followed.suggestions(_SUGGESTED)
    people = shapes.people(
        [each.person for each in suggestions], {each.person.id: each.reason for each in suggestions}
    )
    return {"window": window, "articles": articles, "peopleToFollow": people}


POPULAR_TOOL = Tool(
    name="get_popular_among_followed",
    title="See what followed people share most",
    description=(
        "Get the articles that the people whom the account follows shared most, with who shared each, and a"
        " few others who share the same. To follow one, give handle@server to follow_web_feed."
    ),
    run=_popular,
)
