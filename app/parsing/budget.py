"""Limits how much of one document is passed to slow libraries.

A hostile feed could otherwise keep them busy for a minute.
"""

from collections import Counter
from contextvars import ContextVar

MAX_CHARACTERS = 200_000  # per library
_CALL_COST = 15  # in characters

_spent: ContextVar[Counter[str]] = ContextVar("spent")


def start_document() -> None:
    _spent.set(Counter())


def charge(library: str, text: str) -> bool:
    """Charge the text to the library's budget for this document, and return whether it fits."""
    spent = _spent.get(Counter[str]())
    spent[library] += len(text) + _CALL_COST
    return spent[library] <= MAX_CHARACTERS
