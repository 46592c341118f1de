"""The tool for what an account's people share most."""

from app.directory.trends.score import DEFAULT_WINDOW
from app.protocol.fields import JsonObject
from app.protocol.times import timestamp
from app.reading.circle import MOST_POPULAR, SHARERS_NAMED
from app.web.api.directory_schemas import ARTICLE_FIELDS, SERVER_NAME, WINDOW
from app.web.api.schema_parts import list_of, moment, number, record, text
from app.web.mcp import directory_shapes as shapes
from app.web.mcp.tool import Tool
from app.web.reading.popular import circle_of

_DEFAULT_LISTED, _SUGGESTED = 20, 5


def _popular(user_id: int, window: str = DEFAULT_WINDOW, limit: int = _DEFAULT_LISTED) -> JsonObject:
    circle = circle_of(user_id, window)
    articles = [
        shapes.article(each.article)
        | {
            "followedCount": each.people_count,
            "lastSharedAt": timestamp(each.last_shared_at),
            "sharedBy": [
                {"server": person.server.name, "handle": person.handle, "displayName": person.display_name}
                for person in each.sharers
            ],
        }
        for each in circle.popular(circle.ranking[:limit])
    ]
    suggestions = circle.suggestions(_SUGGESTED)
    people = shapes.people(
        [each.person for each in suggestions], {each.person.id: each.reason for each in suggestions}
    )
    return {"window": window, "articles": articles, "peopleToFollow": people}


_SHARER = record({"server": SERVER_NAME, "handle": text(), "displayName": text()})
_AMONG_FOLLOWED = {
    "followedCount": number("How many of the people followed shared it within the window."),
    "lastSharedAt": moment(),
    "sharedBy": list_of(_SHARER, f"The latest {SHARERS_NAMED} of them."),
}

POPULAR_TOOL = Tool(
    name="get_popular_among_followed",
    title="See what followed people share most",
    description=(
        "Get the articles that the people whom the account follows shared most, with who shared each, and a"
        " few others who share the same. To follow one, give handle@server to follow_web_feed."
    ),
    takes={
        "window?": WINDOW,
        "limit?": number("How many, at most.", 1, maximum=MOST_POPULAR, default=_DEFAULT_LISTED),
    },
    gives=record(
        {
            "window": WINDOW,
            "articles": list_of(record(ARTICLE_FIELDS | shapes.PAGE | _AMONG_FOLLOWED)),
            "peopleToFollow": list_of(shapes.PERSON),
        }
    ),
    run=_popular,
)
