"""Decides whether two cards are one item: within a feed, between reads of it, and across feeds.

It also gives each card a stable id.
"""

import re
from datetime import timedelta
from difflib import SequenceMatcher
from hashlib import sha256

from app.parsing.alerts import severity_rank
from app.parsing.dates import parse_date
from app.parsing.model import Card
from app.parsing.text import tidy
from app.protocol.article_key import normalise
from app.protocol.urls import MAX_URL_LENGTH

MAX_ID = MAX_URL_LENGTH
_DIGEST_LENGTH = 16

Key = tuple[str, str | None]

_SESSION = re.compile(
    r";[^/?]*|(?<=[?&])(?:[\w.-]*sess(?:ion)?_?(?:id)?|sid(?==\w{12})|cfid|cftoken|oscsid)=[^&]*&?", re.I
)
_WORD = re.compile(r"[^\W\u2e80-\ud7af]+|[\u2e80-\ud7af]")  # Chinese and Japanese have no spaces
_MIN_SIMILARITY = 0.6  # the fraction of words that an edit leaves in place
_MAX_EDITED_WORDS = 3
_BETWEEN_BULLETINS = timedelta(hours=3)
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
    """Whether a card that was just read is an edit of a stored one of the same feed, and not a new item."""
    same_id, same_title, same_text = old.id == new.id, old.title == new.title, old.excerpt == new.excerpt
    if old.alert and new.alert:
        if severity_rank(new.alert.severity) > severity_rank(old.alert.severity) or _is_reissued(old, new):
            return False
        if not same_id:
            return same_title and same_text and old.alert == new.alert
        if _has_own_id(new):
            return True
    if old.enclosure and new.enclosure:
        if _enclosure_url(old) == _enclosure_url(new):
            return same_id or same_title
        if not (same_id and _has_own_id(new)):  # hosts move files, but do not give one episode two ids
            return same_title and same_text and old.published_at == new.published_at is not None
    if normalised_url(old) == normalised_url(new):
        return _is_edit(old, new)
    # Under another link, nearly all else must agree: one id with two links is two items.
    if (
        same_id
        and _has_own_id(new)
        and same_text
        and old.excerpt
        and abs(_gap(old, new)) < _BETWEEN_BULLETINS
    ):
        return True
    if old.published_at != new.published_at or not (old.published_at or old.excerpt):
        return False
    if same_id and _has_own_id(new):
        return same_title
    same_path = normalised_url(old).partition("?")[0] == normalised_url(new).partition("?")[0]
    return same_title and same_text and (same_path or bool(old.published_at and old.excerpt))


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
    file = card.enclosure and card.enclosure.url.partition("?")[0]
    return _id_digest(f"{card.article_key} {card.title} {file} {card.published_at or card.excerpt}")


def _with_suffix(name: str, digest: str) -> str:
    return f"{name[: MAX_ID - _DIGEST_LENGTH - 1]}#{digest}"


def _id_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _is_edit(old: Card, new: Card) -> bool:
    """Whether `new` is an edit of `old`, given that both link to one page, as successive bulletins do too."""
    same_id, gap = old.id == new.id, _gap(old, new)
    is_dated, is_soon = bool(old.published_at and new.published_at), abs(gap) < _BETWEEN_BULLETINS
    if same_id and old.published_at and gap <= timedelta():
        return True
    if not same_id and _numbers(old.title) != _numbers(new.title) and (gap or not is_dated):
        return False  # the next release, or the next advisory
    if old.excerpt and new.excerpt:
        if old.excerpt == new.excerpt:
            # Some feeds give every item the site's slogan and home page.
            return _are_similar(old.title, new.title) or is_soon or (same_id and _has_own_id(new))
        # Bulletins are mostly boilerplate, and a forecast may differ from the last by one word.
        if is_dated and is_soon and (same_id or not gap or old.title != new.title):
            return _are_similar(old.excerpt, new.excerpt)
        return _is_minor_edit(old.excerpt, new.excerpt, rewordings=2 if same_id and not is_dated else 0)
    if same_id and _has_own_id(new):
        return True
    if old.title == new.title:
        return same_id or is_soon
    return (
        is_soon
        and (same_id or _numbers(old.title) == _numbers(new.title))
        and _are_similar(old.title, new.title)
    )


def _is_minor_edit(one: str, other: str, rewordings: int) -> bool:
    """Whether the only changes are typo fixes, a few words added or dropped, and `rewordings` replaced."""
    before, after = _WORD.findall(one.casefold()), _WORD.findall(other.casefold())
    changes = [
        change for change in SequenceMatcher(None, before, after).get_opcodes() if change[0] != "equal"
    ]
    if len(changes) > 1 and changes[-1][2] == len(before) and "…" in (one[-1], other[-1]):
        changes.pop()  # any edit moves the place where an excerpt is cut
    moved = 0
    for kind, start, end, other_start, other_end in changes:
        old, new = " ".join(before[start:end]), " ".join(after[other_start:other_end])
        if kind != "replace":
            moved += end - start + other_end - other_start
        elif _numbers(old) != _numbers(new) or SequenceMatcher(None, old, new).ratio() < 0.65:
            rewordings -= max(end - start, other_end - other_start)
    return rewordings >= 0 and moved <= _MAX_EDITED_WORDS


def _is_reissued(old: Card, new: Card) -> bool:
    """Whether `new` is a fresh alert. An extension comes before the old one ends, and adds under a day."""
    ended, ends = (card.alert.expires if card.alert else None for card in (old, new))
    if not (ended and ends and ends > ended):
        return False
    return ends - ended >= timedelta(days=1) or bool(new.published_at and new.published_at > ended)


def _gap(old: Card, new: Card) -> timedelta:
    return new.published_at - old.published_at if old.published_at and new.published_at else timedelta()


def _are_similar(one: str, other: str) -> bool:
    matcher = SequenceMatcher(None, _WORD.findall(one.casefold()), _WORD.findall(other.casefold()))
    # A typo in one of very few words leaves none in place, but most of the letters.
    return matcher.ratio() >= _MIN_SIMILARITY or (
        len(one) < 40 and SequenceMatcher(None, one, other).ratio() >= 0.75
    )


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _has_own_id(card: Card) -> bool:
    return card.id != card.url


def _enclosure_url(card: Card) -> str | None:
    return card.enclosure.url.partition("?")[0] if card.enclosure else None


def _is_episode(card: Card) -> bool:
    return bool(card.enclosure and (card.enclosure.type or "audio").startswith(("audio", "video")))
