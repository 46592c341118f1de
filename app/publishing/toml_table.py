"""Reading one table of the operator's file. Each mistake is one line that names the key and the mend."""

import json
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any, NoReturn

from app.errors import HubError
from app.protocol.fields import clean
from app.protocol.urls import web_url

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


class ConfigError(HubError):
    """No message repeats a value that could be a token."""


def nearest(word: str, known: Collection[str]) -> str:
    """The mend for an unknown word."""
    close = get_close_matches(word.lower(), known, 1, cutoff=0.55)
    return f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(known)}."


class Table:
    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self.values, self.path = values, path

    def name_of(self, key: str) -> str:
        spelled = key if _BARE_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
        return f"{self.path}.{spelled}" if self.path else spelled

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise ConfigError(f"{self.name_of(key)} {problem}")

    def allow(self, keys: Collection[str], misplaced: Collection[str] = ()) -> None:
        """`misplaced` are top-level keys, which land in the last table when added at the file's end."""
        for key in self.values:
            if key not in keys and key in misplaced:
                self.refuse(key, "belongs at the top of the file; move it above the first [people…] line.")
            if key not in keys:
                self.refuse(key, f"is not a known key; {nearest(key, keys)}")

    def text(self, key: str, limit: int = 4096) -> str | None:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            self.refuse(key, "must be text; put it in quotes.")
        text = clean(value.replace("\t", " ")).strip()
        if len(text) > limit:
            self.refuse(key, f"has {len(text):,} characters; shorten it to {limit:,}.")
        return text or None

    def required(self, key: str, mend: str, limit: int = 4096) -> str:
        return self.text(key, limit) or self.refuse(key, f"is missing; {mend}.")

    def url(self, key: str) -> str | None:
        text = self.text(key)
        return text and (
            web_url(text) or self.refuse(key, "must be a whole address, beginning with https://.")
        )

    def switch(self, key: str, default: bool) -> bool:
        value = self.values.get(key, default)
        return (
            value if isinstance(value, bool) else self.refuse(key, "must be true or false, without quotes.")
        )

    def whole_number(self, key: str, default: int, most: int) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or not 0 < value <= most:
            self.refuse(key, f"must be a whole number from 1 to {most}, without quotes.")
        return value

    def texts(self, key: str) -> list[str]:
        """A list, or one text in place of a list of one."""
        value = self.values.get(key, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            self.refuse(key, 'must be a list of texts in quotes, as in ["one", "two"].')
        return [text.strip() for text in texts]

    def table(self, key: str) -> "Table":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            example = self.name_of(key) + ("" if self.path else ".HANDLE")
            self.refuse(key, f"must be a table; begin it with [{example}], in single brackets.")
        return Table(value, self.name_of(key))

    def tables(self, key: str) -> Iterator["Table"]:
        value = self.values.get(key, [])
        for number, each in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(each, dict):
                self.refuse(key, f"must be a list of tables; begin each with [[{self.name_of(key)}]].")
            yield Table(each, f"{self.name_of(key)}[{number}]")
