"""Which items are the same item, and the id that each goes by.

Whether two cards are one item: from one read of a feed to the next, and from one feed to another.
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


class DistinctCards:
    """Collects one card for each item. In the end no two have both the same id and the same link.

    An item is its id and its link. But some feeds link every post to one page, and some make ids from
    the clock, so a repeat that is plainly another post is kept.
    """

    def __init__(self) -> None:
        self.cards: list[Card] = []
        self._first: dict[Key, tuple[int, str | None]] = {}  # its place, and when it was updated
        self._repeated: dict[Key, _DuplicateIds] = {}

    def add(self, card: Card, updated: str | None = None) -> None:
        given = card.id if card.id.isalnum() else tidy(card.id)
        card.id = given or (card.article_url and card.url) or _fingerprint(card)
        if len(card.id) > MAX_ID:
            card.id = _marked(card.id, _digest(card.id))
        key = card.id, card.url
        place, first_updated = self._first.setdefault(key, (len(self.cards), updated))
        if place == len(self.cards):
            self.cards.append(card)
            return
        repeats = self._repeated.get(key) or self._repeated.setdefault(key, _DuplicateIds(self.cards[place]))
        was, now = parse_date(first_updated), parse_date(updated)
        # Atom may list an entry's revisions (RFC 4287, section 4.1.1), whose only dates then differ.
        is_revision = was and now == card.published_at and card.article_key == self.cards[place].article_key
        if not is_revision and repeats.admit(card, has_id=bool(given)):
            self.cards.append(card)
        elif was and now and now > was and len(repeats.cards) == 1:
            self.cards[place], self._first[key] = card, (place, updated)
            del self._repeated[key]

    def finish(self) -> list[Card]:
        for repeats in self._repeated.values():
            # All of them are marked, so that none changes its id as newer ones arrive.
            for card in repeats.cards if len(repeats.cards) > 1 else ():
                card.id = _marked(card.id, _fingerprint(card))
        return self.cards


class _DuplicateIds:
    """Different posts with one id and link."""

    def __init__(self, first: Card) -> None:
        self.cards = [first]
        self._seen = set(_traits(first))

    def admit(self, card: Card, has_id: bool) -> bool:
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
    """Made of what is least likely to be edited, so that it holds from one read to the next."""
    file = card.enclosure and card.enclosure.url.partition("?")[0]
    return _digest(f"{card.article_key} {card.title} {file} {card.published_at or card.excerpt}")


def _marked(name: str, digest: str) -> str:
    return f"{name[: MAX_ID - _DIGEST_LENGTH - 1]}#{digest}"


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


_SESSION = re.compile(
    r";[^/?]*|(?<=[?&])(?:[\w.-]*sess(?:ion)?_?(?:id)?|sid(?==\w{12})|cfid|cftoken|oscsid)=[^&]*&?", re.I
)
_WORD = re.compile(r"[^\W\u2e80-\ud7af]+|[\u2e80-\ud7af]")  # Chinese and Japanese have no spaces
_ALIKE = 0.6  # the share of words that an edit leaves in place
_WORDS_OF_AN_EDIT = 3
_BETWEEN_BULLETINS = timedelta(hours=3)
_BULLETIN = re.compile(
    r"(?:\w++[ -]){1,4}?(?:warning|advisory|outlook|bulletin|watch(?= ))(?: (?:issued|for|until|#?\d).*)?",
    re.I,
)


def is_same_item(old: Card, new: Card) -> bool:
    """Whether a card that was just read is an edit of a stored one of the same feed, and not news."""
    same_id, same_title, same_text = old.id == new.id, old.title == new.title, old.excerpt == new.excerpt
    if old.alert and new.alert:
        if severity_rank(new.alert.severity) > severity_rank(old.alert.severity) or _is_reissued(old, new):
            return False
        if not same_id:
            return same_title and same_text and old.alert == new.alert
        if _has_own_id(new):
            return True
    if old.enclosure and new.enclosure:
        if _file(old) == _file(new):
            return same_id or same_title
        if not (same_id and _has_own_id(new)):  # hosts move files, but do not give one episode two ids
            return same_title and same_text and old.published_at == new.published_at is not None
    if page_of(old) == page_of(new):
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
    same_path = page_of(old).partition("?")[0] == page_of(new).partition("?")[0]
    return same_title and same_text and (same_path or bool(old.published_at and old.excerpt))


def page_of(card: Card) -> str:
    """Its address, less what changes from one visit to the next."""
    return _SESSION.sub("", normalise(card.url)).rstrip("?&") if card.url else ""


def variant_of(card: Card) -> str:
    """What tells an alert or an episode from others that link to the same page. Empty for an article."""
    if card.alert:
        return digest(card.id, card.title, card.alert.severity, card.alert.area, card.alert.expires)
    return episode_variant(card.title) if _is_episode(card) else ""


def is_bulletin(card: Card) -> bool:
    """Warnings that are not written in CAP link to shared pages too. Only English ones are known."""
    return bool(_BULLETIN.fullmatch(card.title))


def episode_variant(title: str) -> str:
    return digest("episode", title.casefold())


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="replace")).hexdigest()[:12]


def _is_edit(old: Card, new: Card) -> bool:
    """Both have one page, which a bulletin keeps as surely as an article does."""
    same_id, gap = old.id == new.id, _gap(old, new)
    is_dated, is_soon = bool(old.published_at and new.published_at), abs(gap) < _BETWEEN_BULLETINS
    if same_id and old.published_at and gap <= timedelta():
        return True
    if not same_id and _numbers(old.title) != _numbers(new.title) and (gap or not is_dated):
        return False  # the next release, or the next advisory
    if old.excerpt and new.excerpt:
        if old.excerpt == new.excerpt:
            # Some feeds give every item the site's slogan and home page.
            return _are_alike(old.title, new.title) or is_soon or (same_id and _has_own_id(new))
        # Bulletins are mostly boilerplate, and a forecast may differ from the last by one word.
        if is_dated and is_soon and (same_id or not gap or old.title != new.title):
            return _are_alike(old.excerpt, new.excerpt)
        return _is_mended(old.excerpt, new.excerpt, rewordings=2 if same_id and not is_dated else 0)
    if same_id and _has_own_id(new):
        return True
    if old.title == new.title:
        return same_id or is_soon
    return (
        is_soon
        and (same_id or _numbers(old.title) == _numbers(new.title))
        and _are_alike(old.title, new.title)
    )


def _is_mended(one: str, other: str, rewordings: int) -> bool:
    """Whether only typos were mended, a few words added or dropped, and at most so many replaced."""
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
    return rewordings >= 0 and moved <= _WORDS_OF_AN_EDIT


def _is_reissued(old: Card, new: Card) -> bool:
    """An alert that is only extended is sent again before it ends, and for some hours more."""
    ended, ends = (card.alert.expires if card.alert else None for card in (old, new))
    if not (ended and ends and ends > ended):
        return False
    return ends - ended >= timedelta(days=1) or bool(new.published_at and new.published_at > ended)


def _gap(old: Card, new: Card) -> timedelta:
    return new.published_at - old.published_at if old.published_at and new.published_at else timedelta()


def _are_alike(one: str, other: str) -> bool:
    matcher = SequenceMatcher(None, _WORD.findall(one.casefold()), _WORD.findall(other.casefold()))
    # A typo in one of very few words leaves none in place, but most of the letters.
    return matcher.ratio() >= _ALIKE or (len(one) < 40 and SequenceMatcher(None, one, other).ratio() >= 0.75)


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _has_own_id(card: Card) -> bool:
    return card.id != card.url


def _file(card: Card) -> str | None:
    return card.enclosure.url.partition("?")[0] if card.enclosure else None


def _is_episode(card: Card) -> bool:
    return bool(card.enclosure and (card.enclosure.type or "audio").startswith(("audio", "video")))
