"""Decides whether two cards are one item: within a feed, between reads of it, and across feeds.

It also gives each card a stable id.
"""

import re
from collections import Counter
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from hashlib import sha256

from app.parsing.alerts import severity_rank
from app.parsing.dates import parse_date
from app.parsing.model import Alert, Card
from app.parsing.text import tidy
from app.protocol.article_key import normalise
from app.protocol.urls import MAX_URL_LENGTH, web_url

MAX_ID = MAX_URL_LENGTH
_DIGEST_LENGTH = 16

Key = tuple[str, str | None]

_SESSION = re.compile(
    r";[^/?]*|(?<=[?&])(?:[\w.-]*sess(?:ion)?_?(?:id)?|sid(?==\w{12})|cfid|cftoken|oscsid)=[^&]*&?", re.I
)
_REVISION = re.compile(r"#\d{1,3}$")
_WORD = re.compile(r"[^\W\u2e80-\ud7af]+|[\u2e80-\ud7af]")  # Chinese and Japanese have no spaces
_MIN_SIMILARITY = 0.6  # the fraction of words that an edit leaves in place
_MAX_EDITED_WORDS = 3
_BETWEEN_BULLETINS = timedelta(hours=3)
_RANKS = {"future": 1, "expected": 2, "immediate": 3, "possible": 1, "likely": 2, "observed": 3}  # CAP's
_BULLETIN = re.compile(
    r"(?:\w++[ -]){1,4}?(?:warning|advisory|outlook|bulletin|watch(?= ))(?: (?:issued|for|until|#?\d).*)?",
    re.I,
)


class DistinctCards:
    """Collects one card per item, so that no two have both the same id and the same link.

    An item is identified by its id and link. But some feeds link every post to one page, and some make ids
    from the clock, so a repeat that is clearly another post is kept.
    """

    def __init__(self) -> None:
        self.cards: list[Card] = []
        self._first: dict[Key, tuple[int, str | None]] = {}  # its index, and when it was updated
        self._repeated: dict[Key, _DuplicateIds] = {}

    def add(self, card: Card, updated: str | None = None) -> None:
        given_id = card.id if card.id.isalnum() else tidy(card.id)
        card.id = given_id or (card.article_url and card.url) or _fingerprint(card)
        if len(card.id) > MAX_ID:
            card.id = _with_suffix(card.id, _id_digest(card.id))
        key = card.id, card.url
        index, first_updated = self._first.setdefault(key, (len(self.cards), updated))
        if index == len(self.cards):
            self.cards.append(card)
            return
        repeats = self._repeated.get(key) or self._repeated.setdefault(key, _DuplicateIds(self.cards[index]))
        old_time, new_time = parse_date(first_updated), parse_date(updated)
        # Atom may list an entry's revisions (RFC 4287, section 4.1.1), whose only dates then differ.
        is_revision = (
            old_time and new_time == card.published_at and card.article_key == self.cards[index].article_key
        )
        if not is_revision and repeats.admit(card, has_id=bool(given_id)):
            self.cards.append(card)
        elif old_time and new_time and new_time > old_time and len(repeats.cards) == 1:
            self.cards[index], self._first[key] = card, (index, updated)
            del self._repeated[key]

    def finish(self) -> list[Card]:
        for repeats in self._repeated.values():
            # All of them get a suffix, so that none changes its id as newer ones arrive.
            for card in repeats.cards if len(repeats.cards) > 1 else ():
                card.id = _with_suffix(card.id, _fingerprint(card))
        return self.cards


def is_same_item(old: Card, new: Card) -> bool:
    """Whether a card that was just read is an edit of a stored one of the same feed, and not a new item.

    Showing an item twice is a nuisance and hiding a warning is a danger, so doubt makes it new.
    """
    same_id = _identity(old) == _identity(new)
    if old.alert and new.alert and (_is_escalated(old, new) or not (same_id or old.alert == new.alert)):
        return False
    if not same_id:
        return _is_revision(old, new) or _is_renamed(old, new)
    if normalised_url(old) == normalised_url(new):
        return _is_edit(old, new)
    # One id with two links is two items, unless nearly all else agrees.
    return _is_renamed(old, new) or (bool(old.excerpt) and old.excerpt == new.excerpt and _is_soon(old, new))


def is_later(old: Card, new: Card) -> bool:
    return _gap(old, new) > timedelta()


def normalised_url(card: Card) -> str:
    """A card's normalised address, without session ids."""
    return _SESSION.sub("", normalise(card.url)).rstrip("?&") if card.url else ""


def variant_of(card: Card) -> str:
    """A hash that tells an alert or an episode from others on the same page. Empty for an article."""
    if card.alert:
        return digest(card.id, card.title, card.alert.severity, card.alert.area, card.alert.expires)
    return episode_variant(card.title) if _is_episode(card) else ""


def is_bulletin(card: Card) -> bool:
    """Whether the title is that of a warning not written in CAP, in English. These also share pages."""
    return bool(_BULLETIN.fullmatch(card.title))


def episode_variant(title: str) -> str:
    return digest("episode", title.casefold())


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="replace")).hexdigest()[:12]


class _DuplicateIds:
    """Different posts with one id and link."""

    def __init__(self, first: Card) -> None:
        self.cards = [first]
        self._seen = set(_traits(first))

    def admit(self, card: Card, has_id: bool) -> bool:
        """Add the card if it is a different post from the others, and return whether it is."""
        article, title, date, excerpt = (trait not in self._seen for trait in _traits(card))
        # An edit may change any of these. Only when all differ is the publisher's id overruled.
        if not (article or ((title and date and excerpt) if has_id else (title or (date and excerpt)))):
            return False
        self.cards.append(card)
        self._seen.update(_traits(card))
        return True


def _traits(card: Card) -> list[tuple[int, object]]:
    return list(enumerate((card.article_key, card.title, card.published_at, card.excerpt)))


def _fingerprint(card: Card) -> str:
    """A hash of the fields least likely to be edited, so that it is stable between reads."""
    file = card.enclosure and _path(card.enclosure.url)
    return _id_digest(f"{card.article_key} {card.title} {file} {card.published_at or card.excerpt}")


def _with_suffix(name: str, digest: str) -> str:
    return f"{name[: MAX_ID - _DIGEST_LENGTH - 1]}#{digest}"


def _id_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _identity(card: Card) -> object:
    """The publisher's id, else what stands in for one: the link without session ids, and any file."""
    if _has_own_id(card):
        return card.id
    return normalised_url(card), card.id.partition("#")[2], card.enclosure and _path(card.enclosure.url)


def _is_revision(old: Card, new: Card) -> bool:
    """Whether the ids are just the article's link with a revision number, as the BBC's are."""
    page = _REVISION.sub("", old.id)
    if page != _REVISION.sub("", new.id) or not web_url(page) or normalised_url(old) != normalised_url(new):
        return False
    # A number that is in the link too picks one item out of its page.
    return all(card.url and "#" not in card.url and _path(card.url) == _path(page) for card in (old, new))


def _is_renamed(old: Card, new: Card) -> bool:
    """Whether one item has a new id or link under its old date, as an aggregator's may."""
    date, same_title, same_text = new.published_at, old.title == new.title, old.excerpt == new.excerpt
    same_page = normalised_url(old) == normalised_url(new)
    if old.published_at != date:
        return False
    if date is None:
        same_path = _path(normalised_url(old)) == _path(normalised_url(new))
        is_elsewhere = not (same_page or (same_path and new.excerpt))
        return same_title and same_text and not (is_elsewhere or is_bulletin(new))
    if same_page and same_text and _REVISION.sub("", old.id) == _REVISION.sub("", new.id) and _is_exact(date):
        return True
    added = int(same_page and same_text and _is_exact(date))  # as when the guid is made from the headline
    if _is_minor_edit(old.title, new.title, added) and _is_minor_edit(old.excerpt, new.excerpt):
        return True
    return same_title and not same_page and _is_exact(date)  # on one page, bulletins share headlines


def _is_edit(old: Card, new: Card) -> bool:
    """Whether `new` is an edit of `old`, given one id and link, which successive bulletins may have too."""
    date = new.published_at if old.published_at else None
    if date and not is_later(old, new):
        has_proof = _has_own_id(new) or _is_exact(date)
        return has_proof or _is_minor_edit(old.title, new.title, _MAX_EDITED_WORDS)
    # Under a later date, a headline that says something else is news.
    if (date or not _has_own_id(new)) and not _is_minor_edit(old.title, new.title, int(_has_own_id(new))):
        return False
    if is_bulletin(new) and not new.alert and (old.title != new.title or not _is_soon(old, new)):
        return False
    if not (old.excerpt and new.excerpt) or (new.alert and _has_own_id(new)):
        return True
    if date and _is_soon(old, new):
        return SequenceMatcher(None, _words(old.excerpt), _words(new.excerpt)).ratio() >= _MIN_SIMILARITY
    # Bulletins are mostly boilerplate, and a forecast may differ from the last by one word.
    return _is_minor_edit(old.excerpt, new.excerpt, _MAX_EDITED_WORDS, rewordings=0 if date else 2)


def _is_minor_edit(one: str | None, other: str | None, additions: int = 0, rewordings: int = 0) -> bool:
    """Whether the only changes are typo fixes, `additions` words added or cut, and `rewordings` replaced."""
    if one == other or not (one and other):
        return one == other
    before, after = _words(one), _words(other)
    changes = [
        change for change in SequenceMatcher(None, before, after).get_opcodes() if change[0] != "equal"
    ]
    if len(changes) > 1 and changes[-1][2] == len(before) and "…" in (one[-1], other[-1]):
        changes.pop()  # any edit moves the place where an excerpt is cut
    for kind, start, end, other_start, other_end in changes:
        old, new = " ".join(before[start:end]), " ".join(after[other_start:other_end])
        if kind != "replace":
            additions -= end - start + other_end - other_start
        elif not _is_typo(old, new):
            rewordings -= max(end - start, other_end - other_start)
    return rewordings >= 0 and additions >= 0


def _is_typo(old: str, new: str) -> bool:
    """A prefix is none: it makes safe unsafe, and Wetter Unwetter."""
    shorter, longer = sorted((old, new), key=len)
    if _numbers(old) != _numbers(new) or (longer.endswith(shorter) and len(longer) > len(shorter) + 1):
        return False
    return SequenceMatcher(None, old, new).ratio() >= 0.65


def _is_escalated(old: Card, new: Card) -> bool:
    """Whether an alert is of another event, graver in any way, for a new area, or issued afresh."""
    before, after = old.alert, new.alert
    assert before and after
    if before.event != after.event or severity_rank(after.severity) > severity_rank(before.severity):
        return True
    if _rank(after.urgency) > _rank(before.urgency) or _rank(after.certainty) > _rank(before.certainty):
        return True
    if _areas(after) - _areas(before) or before.area_digest not in (None, after.area_digest):
        return True
    if not (before.expires and after.expires and after.expires > before.expires):
        return False
    # An extension comes before the old one ends, and adds under a day.
    is_late = bool(new.published_at and new.published_at > before.expires)
    return is_late or after.expires - before.expires >= timedelta(days=1)


def _rank(word: str | None) -> int:
    return _RANKS.get((word or "").lower(), 0)


def _areas(alert: Alert) -> Counter[str]:
    return Counter(filter(None, map(str.strip, re.split("[;,]", (alert.area or "").casefold()))))


def _gap(old: Card, new: Card) -> timedelta:
    return new.published_at - old.published_at if old.published_at and new.published_at else timedelta()


def _is_exact(date: datetime) -> bool:
    """A bare day or a whole hour proves little, since different bulletins share those."""
    return bool(date.minute or date.second)


def _is_soon(old: Card, new: Card) -> bool:
    return abs(_gap(old, new)) < _BETWEEN_BULLETINS


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _has_own_id(card: Card) -> bool:
    return card.id != card.url


def _path(url: str) -> str:
    return url.partition("?")[0]


def _is_episode(card: Card) -> bool:
    return bool(card.enclosure and (card.enclosure.type or "audio").startswith(("audio", "video")))
