"""The list of topics, and each topic's page."""

from urllib.parse import quote

from flask import Blueprint, abort, redirect, render_template
from flask.typing import ResponseReturnValue

from app.directory.browse.articles import stories_by_id
from app.directory.browse.paging import page_of
from app.directory.browse.people import people_in_order
from app.directory.browse.topics import (
    article_ids,
    featured_topics,
    find_topic,
    has_feeds,
    languages_of,
    neighbours,
    showcases,
)
from app.directory.languages import language_name
from app.directory.topics import topic_slug
from app.models.interests import Topic
from app.web.context import reads
from app.web.filters import asked_language, languages_offered
from app.web.headers import public_page
from app.web.parameters import choice, page_number
from app.web.shared_pages import shared_page

_SHOWCASED, _STORIES_PER_PAGE, _PEOPLE_PER_PAGE, _PEOPLE_BESIDE = 12, 20, 30, 5
_FILE_ENDINGS = (".json", ".rss", ".opml")

blueprint = Blueprint("topics", __name__)
blueprint.after_request(public_page)


@blueprint.app_template_filter()
def topic_path(name: str) -> str:
    """A final hyphen, which is no part of a topic, keeps one called "package.json" from being a file."""
    slug = topic_slug(name)
    return f"/topics/{quote(slug, safe='+')}{'-' if slug.endswith(_FILE_ENDINGS) else ''}"


blueprint.add_app_template_filter(language_name)


@blueprint.get("/topics")
@shared_page
def index() -> str:
    language = asked_language(strict=False)
    leading, others = featured_topics(reads(), _SHOWCASED, language)
    return render_template(
        "directory/topics.html",
        showcases=showcases(reads(), leading, language),
        others=others,
        language=language,
        languages=languages_offered(),
    )


@blueprint.get("/topics/<path:name>")
@shared_page
def page(name: str) -> ResponseReturnValue:
    language, show = asked_language(strict=False), choice("show", ("latest", "people"), "")
    if language and not find_topic(reads(), name, language):
        return redirect(topic_path(known_topic(name).name))
    topic = known_topic(name, language)
    if show == "people":
        ids = page_of(topic.people, page_number(), _PEOPLE_PER_PAGE)
        people, stories = people_in_order(reads(), ids.items), []
    else:
        ids = page_of(article_ids(reads(), topic, latest=bool(show)), page_number(), _STORIES_PER_PAGE)
        people, stories = (
            people_in_order(reads(), topic.people[:_PEOPLE_BESIDE]),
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
        neighbours=neighbours(reads(), topic, 8),
        languages=languages_of(reads(), topic),
    )


def known_topic(name: str, language: str = "") -> Topic:
    return find_topic(reads(), name, language) or abort(404, "Nobody here shares under that topic.")
