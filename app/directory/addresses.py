"""Finding URLs, people and article keys in typed or pasted text, for search, agents and the console."""

import re
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from app.protocol.article_key import KEY_PATTERN, key_of
from app.protocol.fields import clean
from app.protocol.urls import MAX_URL_LENGTH, dns_name, has_known_tld, host_of, parse_address, serialise
from app.publisher.addresses import clean_address

_TOKEN = re.compile(r"""[^\s<>"“”„«»‹›「」『』（）、。，！？；—`]+""")
_SCHEMES = re.compile(r"(?:https?|feeds?|rss|itpc|pcast|podcast):/*(?:https?://)?", re.I)
_SCHEME_IN_TEXT = re.compile(rf"(?<![a-z0-9]){_SCHEMES.pattern}", re.I)
_MAX_ADDRESSES = 4
_OPENING, _CLOSING = "'‘([{*_", "'’.,;:!?*…"
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_HUB_PAGE = re.compile(
    rf"https?://[^/]+/(?:(?:admin/)?articles/(?P<key>{KEY_PATTERN.pattern})(?:\.json)?"
    r"|people/(?P<server>[^/]+)/(?P<handle>[^/?#]+?)(?:\.rss|\.opml)?|topics/(?P<topic>[^?#]+)"
    r"|(?:publishers|(?:admin/)?servers|status)/(?P<host>[^/?#]+?)(?:\.(?:html|json|rss|opml))?)/?(?:[?#].*)?"
)


@dataclass(frozen=True)
class Address:
    """One recognised address. A URL of a hub's own page also carries what that page is about."""

    text: str  # as it was written
    url: str | None = None
    keys: tuple[str, ...] = ()  # the articleKeys that it may stand for
    person: tuple[str, str] | None = None  # handle and server
    page_key: str | None = None
    topic: str | None = None
    page_host: str | None = None  # a publisher or a server
    is_bare_name: bool = False  # with no scheme or path, so perhaps a word, as "Node.js" is

    @property
    def host(self) -> str | None:
        return host_of(self.url) if self.url else None

    @property
    def is_site(self) -> bool:
        return bool(self.url and self.url.count("/") == 3 and self.url.endswith("/"))


def recognise(typed: str) -> Address | None:
    """The first web address in a text, or else the first person."""
    return next(iter(addresses_in(typed)), None)


def addresses_in(typed: str) -> list[Address]:
    """The first few addresses in a text, URLs first. A bare name or key counts only on its own."""
    text = clean(typed[: 2 * MAX_URL_LENGTH].replace("\t", " ")).strip()
    tokens = _TOKEN.findall(text.replace("](", " "))
    if len(tokens) == 1 and KEY_PATTERN.fullmatch(key := _trimmed(tokens[0].lstrip(_OPENING))):
        return [Address(key, keys=(key,), page_key=key)]
    # Characters that split tokens may be part of an address that was pasted alone.
    alone = text if len(text.split()) == 1 else ""
    found = (_address(token, alone) for token in tokens)
    accepted = (each for each in found if each and (len(tokens) == 1 or not each.is_bare_name))
    return sorted(islice(accepted, _MAX_ADDRESSES), key=lambda each: each.url is None)


def _address(token: str, alone: str) -> Address | None:
    inner = _SCHEME_IN_TEXT.search(token)
    written = (
        token[inner.start() :] if inner and "/" not in token[: inner.start()] else token.lstrip(_OPENING)
    )
    text, scheme = _trimmed(written), _SCHEMES.match(written)
    if not scheme and (person := parse_address(text)):
        return Address(text, person=person)
    start = scheme.end() if scheme else 0
    url = _url(text, start)
    if url is None or not (scheme or _looks_like_site(text, url)):
        return None
    # A final full stop or bracket usually belongs to the sentence, but some URLs do end in one.
    spellings = [alone] * alone.startswith(text) + [written, text.replace("&amp;", "&")]
    urls = [each for each in (url, *(_url(each, start) for each in spellings)) if each]
    keys = map(key_of, [*urls, *map(clean_address, urls)])  # some servers share URLs without cleaning them
    page = found.groupdict() if (found := _HUB_PAGE.fullmatch(url)) else {}
    return Address(
        text,
        url,
        tuple(dict.fromkeys(filter(None, [*keys, page.get("key")]))),
        parse_address(f"{page['handle']}@{page['server']}") if page.get("handle") else None,
        page.get("key"),
        unquote(page["topic"]) if page.get("topic") else None,
        dns_name(unquote(page.get("host") or "")),
        is_bare_name=not (scheme or "/" in text or text.lower().startswith("www.")),
    )


def _url(text: str, start: int) -> str | None:
    return (
        serialise(f"{'http' if text[:5].lower() == 'http:' else 'https'}://{text[start:]}")
        if text[start:]
        else None
    )


def _looks_like_site(text: str, url: str) -> bool:
    name = dns_name(host_of(url))
    return bool(name and has_known_tld(name) and "@" not in text.partition("/")[0] and text[0] != "/")


def _trimmed(text: str) -> str:
    """Strip trailing sentence punctuation and unmatched closing brackets."""
    unopened = {closing: text.count(closing) - text.count(opening) for closing, opening in _BRACKETS.items()}
    end = len(text)
    while end and (text[end - 1] in _CLOSING or unopened.get(text[end - 1], 0) > 0):
        end -= 1
        unopened[text[end]] = unopened.get(text[end], 0) - 1
    return text[:end]
