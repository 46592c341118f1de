"""What people call their shares, and when two names are one topic. Pure functions."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

from app.directory.search_terms import without_accents
from app.protocol.fields import clean

MAX_TOPIC = 60
TOPICS_PER_SHARE = 5

_TOPIC_FEEDS = ("tag-", "cat-")
_AFTER_OWNER = r"(?:['’]s\s+|\s*[·•|:]\s*|\s+[-–—/]\s+)"
# A slash would divide the topic's address.
_BETWEEN_WORDS = re.compile(r"[\s/\\-]+")


def topic_name(text: str) -> str | None:
    """None for what is no name: punctuation alone, or a sentence."""
    name = " ".join(clean(text[: 10 * MAX_TOPIC]).split()).lstrip("# ")
    return name if len(name) <= MAX_TOPIC and any(map(str.isalnum, name)) else None


def topic_slug(name: str) -> str:
    """The name as it stands in addresses and documents."""
    return _BETWEEN_WORDS.sub("-", unicodedata.normalize("NFC", name).lower()).strip("-")


@lru_cache(maxsize=4096)
def topic_key(name: str) -> str:
    """The same for a name, its slug, and spellings that differ only in case or accents."""
    return topic_slug(without_accents(clean(name)))[: 2 * MAX_TOPIC]


def is_one_of(name: str | None, keys: Collection[str]) -> bool:
    return bool(name and keys and topic_key(name) in keys)


def feed_topic(basename: str, title: str, handle: str, display_name: str) -> str | None:
    """A feed that has no title of its own is called by its basename, which names nothing."""
    if not basename.startswith(_TOPIC_FEEDS) or title == basename:
        return None
    for owner in sorted((handle, display_name), key=len, reverse=True):
        if title[: len(owner)].casefold() == owner.casefold():
            rest = title[len(owner) :]
            if separator := re.match(_AFTER_OWNER, rest):
                return topic_name(rest[separator.end() :])
    return topic_name(title)


def item_topics(categories: Iterable[str]) -> str | None:
    """As a share stores them: one name to a line."""
    names = filter(None, map(topic_name, islice(categories, TOPICS_PER_SHARE)))
    return "\n".join({topic_key(name): name for name in names}.values()) or None


def topics_of_share(feed_topic: str | None, stored: str | None) -> list[str]:
    return [*filter(None, [feed_topic]), *(stored.split("\n") if stored else ())]
