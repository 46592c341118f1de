"""Measuring JSON before it is parsed. Two bytes of it can become two hundred in memory."""

import re

_STRING_OR_STRUCTURE = re.compile(r'"(?>[^"\\]++|\\.)*+"?|([\[{])|(,)', re.S)
_CONTAINER = 2  # a list or an object costs about what two other values do


def has_more_values(text: str, most: int) -> bool:
    if text.count(",") + _CONTAINER * (text.count("[") + text.count("{")) <= most:
        return False
    # Some of those were inside strings. Valid JSON has at most two strings for each value.
    values = 0
    for tokens, token in enumerate(_STRING_OR_STRUCTURE.finditer(text)):
        if token.lastindex:
            values += _CONTAINER if token.lastindex == 1 else 1
        if values > most or tokens > 3 * most:
            return True
    return False
