"""Which items are the same item, and the id that each goes by."""

from collections import Counter
from hashlib import sha256

from app.parsing.model import Card
from app.parsing.text import tidy
from app.protocol.urls import MAX_URL_LENGTH

_DIGEST_LENGTH = 16


class DistinctCards:
    """Collects cards, the first of each. In the end no two have both the same id and the same link."""

    def __init__(self) -> None:
        self._cards: dict[tuple[str, str | None, str], Card] = {}

    def __len__(self) -> int:
        return len(self._cards)

    def add(self, card: Card) -> None:
        given = tidy(card.id)
        # An item is its id and link. Sharing another article makes it another item, and so, where the
        # publisher gives no id, does another headline: some feeds link every item to one page.
        mark = card.article_url or ""
        if not given:
            mark += f" {card.title}"
            if not card.url:
                mark += f" {card.enclosure.url if card.enclosure else card.published_at or card.excerpt}"
        card.id = given or card.url or _digest(mark)
        self._cards.setdefault((card.id, card.url, mark), card)

    def finish(self) -> list[Card]:
        uses = Counter([key[:2] for key in self._cards])
        for (name, url, mark), card in self._cards.items():
            # All who would share an id are marked, so that none changes its id as newer ones arrive.
            if len(name) > MAX_URL_LENGTH or uses[name, url] > 1:
                card.id = f"{name[: MAX_URL_LENGTH - _DIGEST_LENGTH - 1]}#{_digest(name + mark)}"
        return list(self._cards.values())


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
