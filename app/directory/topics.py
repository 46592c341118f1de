"""Topic names: extracting them from feeds and items, and normalising them to slugs and keys."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

from app.directory.search_terms import without_accents
from app.protocol.fields import clean

MAX_TOPIC = 60
TOPICS_PER_SHARE = 5

_TOPIC_FEED_PREFIXES = ("tag-", "cat-")
_AFTER_OWNER = r"(?:['’]s\s+|\s*[·•|:]\s*|\s+[-–—/]\s+)"
# A slash would split the topic's URL path.
_BETWEEN_WORDS = re.compile(r"[\s/\\-]+")


def topic_name(text: str) -> str | None:
    """Clean up a topic's name. Returns None if it is only punctuation, or too long to be a name."""
    name = " ".join(clean(text[: 10 * MAX_TOPIC]).split()).lstrip("# ")
    return name if len(name) <= MAX_TOPIC and any(map(str.isalnum, name)) else None


def topic_slug(name: str) -> str:
    """The form of a name used in URLs and JSON documents."""
    return _BETWEEN_WORDS.sub("-", unicodedata.normalize("NFC", name).lower()).strip("-")


@lru_cache(maxsize=4096)
def topic_key(name: str) -> str:
    """A topic's identity: equal for a name, its slug, and spellings that differ only in case or accents."""
    return topic_slug(without_accents(clean(name)))[: 2 * MAX_TOPIC]


def is_topic_in(name: str | None, keys: Collection[str]) -> bool:
    return bool(name and keys and topic_key(name) in keys)


def feed_topic(basename: str, title: str, handle: str, display_name: str) -> str | None:
    """The topic in a tag or category feed's title, without any leading owner's name.

    An untitled feed has its basename as its title, and so has no topic.
    """
    if not basename.startswith(_TOPIC_FEED_PREFIXES) or title == basename:
        return None
    for owner in sorted((handle, display_name), key=len, reverse=True):
        if title[: len(owner)].casefold() == owner.casefold():
            rest = title[len(owner) :]
            if separator := re.match(_AFTER_OWNER, rest):
                return topic_name(rest[separator.end() :])
    return topic_name(title)


def item_topics(categories: Iterable[str]) -> str | None:
    """An item's categories in the form of `Share.topics`: one name per line."""
    names = filter(None, map(topic_name, islice(categories, TOPICS_PER_SHARE)))
    return "\n".join({topic_key(name): name for name in names}.values()) or None


def topics_of_share(feed_topic: str | None, stored: str | None) -> list[str]:
    """A share's topic names: its feed's topic, then its own stored ones."""
    return [*filter(None, [feed_topic]), *(stored.split("\n") if stored else ())]
