"""Which items are the same item, and the id that each goes by."""

from hashlib import sha256

from app.parsing.dates import parse_date
from app.parsing.model import Card
from app.parsing.text import tidy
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
