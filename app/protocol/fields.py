"""Parses an untrusted JSON document and reads its fields, collecting errors and warnings."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypedDict

from app.errors import HubError
from app.protocol.json_types import Address, schema_only
from app.protocol.urls import MAX_URL_LENGTH, dns_name, origin_of, web_url

Version = Literal[1]
VERSION: Version = 1
MAX_LINKS = 8
MAX_LINK_LABEL = 80
MAX_WARNINGS = 200
# The fullest valid roster of 16 MB has fewer values than this, and a real one far fewer faults.
MAX_VALUES, MAX_FAULTS = 1_300_000, 200_000

# Control characters other than line breaks, and surrogates that JSON escapes left unpaired.
_UNWANTED = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")

_STRING_OR_STRUCTURE = re.compile(r'"(?>[^"\\]++|\\.)*+"?|([\[{])|(,)', re.S)
_CONTAINER_COST = 2  # a list or an object costs about what two other values do

JsonObject = dict[str, Any]


class Link(TypedDict):
    label: str
    url: Address


Links = Annotated[list[Link], schema_only(maxItems=MAX_LINKS)]


class DocumentError(HubError):
    """A document cannot be used at all. Each problem names the document, the field and the fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


def has_more_values(text: str, limit: int) -> bool:
    """Whether JSON text holds more than `limit` values, estimated without parsing it.

    Two bytes of JSON can become two hundred in memory.
    """
    if text.count(",") + _CONTAINER_COST * (text.count("[") + text.count("{")) <= limit:
        return False
    # Some of those were inside strings. Valid JSON has at most two strings for each value.
    values = 0
    for tokens, token in enumerate(_STRING_OR_STRUCTURE.finditer(text)):
        if token.lastindex:
            values += _CONTAINER_COST if token.lastindex == 1 else 1
        if values > limit or tokens > 3 * limit:
            return True
    return False


def without_none(**fields: object) -> JsonObject:
    """The fields that are not None. Every document omits absent optional fields."""
    return {name: value for name, value in fields.items() if value is not None}


def clean(text: str) -> str:
    """Text without unpaired surrogates, or control characters other than line breaks."""
    return _UNWANTED.sub("", text)


def quoted(value: object) -> str:
    """An untrusted value, shortened and cleaned for use in a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = clean(json.dumps(value[:500] if isinstance(value, str) else value, ensure_ascii=False))
    return text if len(text) <= 80 else f"{text[:79]}…"


@dataclass
class FieldReader:
    """Reads one document. An error makes it unusable; a warning means that a value was dropped or clipped."""

    document: str
    max_warnings: int = MAX_WARNINGS
    errors: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _omitted_warnings: int = 0
    handle: str | None = None  # of the person whose entry is being read
    handle_by_warning: dict[str, str] = field(default_factory=dict)

    def open(self, body: bytes, server: str) -> JsonObject:
        """Parse the document and check the two fields that all three share."""
        top = self._parse(body)
        if type(top.get("version")) is not int or top["version"] != VERSION:
            self.refuse(top, "version", f"set it to the number {VERSION}")
        named = top.get("server")
        if not isinstance(named, str) or dns_name(named) != server:
            self.refuse(top, "server", f'set it to "{server}", the host that is registering')
        return top

    def refuse(self, top: JsonObject, name: str, fix: str) -> None:
        found = quoted(top[name]) if name in top else "missing"
        self.errors.append(f'{self.document}: "{name}" is {found}; {fix}.')

    def raise_errors(self) -> None:
        if self.errors:
            raise DocumentError(*self.errors)

    def warn(self, where: str, what: str, *, always: bool = False) -> None:
        if always or len(self._warnings) < self.max_warnings:
            self._warnings.append(f"{self.document}: {where} {what}.")
            if self.handle:
                self.handle_by_warning[self._warnings[-1]] = self.handle
        else:
            self._omitted_warnings += 1
            if self._omitted_warnings > MAX_FAULTS:
                first = self._warnings[0].partition(": ")[2] if self._warnings else ""
                raise DocumentError(
                    f"{self.document}: more than {MAX_FAULTS:,} entries are faulty; mend them. {first}"
                )

    @property
    def warnings(self) -> list[str]:
        more = [f"{self.document}: {self._omitted_warnings:,} more warnings are not listed."]
        return self._warnings + (more if self._omitted_warnings else [])

    def text(self, value: object, where: str, limit: int) -> str | None:
        if value is None:
            return None
        if not isinstance(value, str):
            self.warn(where, f"was dropped: it is {quoted(value)}; make it a string")
            return None
        text = clean(value)
        if len(text) > limit:
            self.warn(where, f"was clipped from {len(text):,} to {limit:,} characters")
        return text[:limit] if text[:limit].strip() else None

    def url(self, value: object, where: str) -> str | None:
        if value is None or value == "":
            return None
        href = web_url(value) if isinstance(value, str) else None
        if href is None:
            fix = f"use an absolute http(s) address of at most {MAX_URL_LENGTH:,} characters"
            self.warn(where, f"was dropped: it is {quoted(value)}; {fix}")
        return href

    def avatar(self, value: object, where: str, shares_url: str) -> str | None:
        href = self.url(value, where)
        if href and origin_of(href) != shares_url:
            self.warn(where, f"was dropped: it is {quoted(value)}; serve the image from {shares_url}")
            return None
        return href

    def entries(self, value: object, where: str) -> list[object]:
        if value is not None and not isinstance(value, list):
            self.warn(where, f"was dropped: it is {quoted(value)}; make it a list")
        return value if isinstance(value, list) else []

    def links(self, value: object, where: str) -> list[Link]:
        links: list[Link] = []
        for index, entry in enumerate(self.entries(value, where)):
            here = f"{where}[{index}]"
            if len(links) == MAX_LINKS:
                self.warn(here, f"and any after it were dropped: at most {MAX_LINKS} links are kept")
                break
            if not isinstance(entry, dict) or entry.get("url") in (None, ""):
                self.warn(here, 'was dropped: make it an object with a "label" and a "url"')
            elif href := self.url(entry["url"], f"{here}.url"):
                label = self.text(entry.get("label"), f"{here}.label", MAX_LINK_LABEL)
                links.append({"label": label or href.split("/")[2][:MAX_LINK_LABEL], "url": href})
        return links

    def _parse(self, body: bytes) -> JsonObject:
        try:
            text = body.decode(json.detect_encoding(body), "surrogatepass")
            if has_more_values(text, MAX_VALUES):
                raise DocumentError(
                    f"{self.document}: it holds far more values than the protocol uses; remove the rest."
                )
            top = json.loads(text)
        except json.JSONDecodeError as error:
            opening = error.doc.lstrip()[:1]
            if opening == "<":
                problem = "it is an HTML or XML page, not JSON; serve the file itself at this address"
            elif not opening:
                problem = "it is empty; publish a JSON object"
            else:
                place = f"line {error.lineno}, column {error.colno}"
                problem = f"it is not valid JSON; mend {place} ({error.msg.removesuffix(' at')})"
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = f"line {line} is not UTF-8 text; save the file as UTF-8"
        except (RecursionError, ValueError):
            problem = "it is nested too deeply or holds an enormous number; publish plain JSON"
        else:
            if isinstance(top, dict):
                return top
            problem = f"it holds {quoted(top)}; publish a JSON object"
        raise DocumentError(f"{self.document}: {problem}.")
