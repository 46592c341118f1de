"""How much of one document the slow libraries are given. A stranger could keep them busy for a minute."""

from collections import Counter
from contextvars import ContextVar

MOST_CHARACTERS = 200_000  # for each library
_PER_CALL = 15

_spent: ContextVar[Counter[str]] = ContextVar("spent")


def start_document() -> None:
    _spent.set(Counter())


def affords(library: str, text: str) -> bool:
    spent = _spent.get(Counter[str]())
    spent[library] += len(text) + _PER_CALL
    return spent[library] <= MOST_CHARACTERS
