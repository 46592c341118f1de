"""One share: the little that is published of a source's item."""

import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from app.fetch.policy import is_public
from app.parsing import cards
from app.parsing.links import link
from app.parsing.raw import RawEntry
from app.parsing.text import line
from app.protocol.article_key import untracked
from app.protocol.urls import host_of, serialise, web_url
from app.publishing.config import MAX_TOPIC, Source
from app.publishing.kinds import KINDS

MAX_CATEGORIES = 5

# What articleKey version 1 leaves. Two people's copies of one article would differ by these.
_CAMPAIGN = re.compile(
    r"xtor|xtref|wt[_.](?:mc|mc_id|z?mc|ref|t)|ncid|ocid|cmpid|ns_(?:campaign|mchannel|source|linkname|fee)"
    r"|mc_[ce]id|(?:mtm|pk|piwik|matomo)_(?:campaign|source|medium|content|kwd|keyword|cid)|mkt_tok|s_cid"
    r"|_hs(?:enc|mi)|hsctatracking|(?:ms|d|y|tt|tw)clid|msclkid|[gw]braid|gad_source|igshid|mbid|smid|smtyp"
    r"|vero_(?:id|conv)|oly_(?:anon|enc)_id|sara_(?:ref|ecid)|ftag|__twitter_impression|utm_\w+"
    # These may be a subscriber's key, and differ from one reader to the next as well.
    r"|(?:access_|auth_)?token|auth|api_?key",
    re.I,
)
_SECRET_NAME = re.compile(r"t|.*(?:key|token|secret|auth|pass|sig).*", re.I)
_PRIVATE_NAMES = (
    ".local",
    ".localhost",
    ".localdomain",
    ".lan",
    ".home",
    ".home.arpa",
    ".internal",
    ".ts.net",
)
_SHORTEST_SECRET = 6  # anything shorter turns up in addresses by chance


class Share(NamedTuple):
    key: str
    url: str
    title: str
    excerpt: str | None = None
    image_url: str | None = None
    categories: tuple[str, ...] = ()
    shared_at: int | None = None  # Unix time; until it has been settled, the item's own date
    folder: int | None = None  # Miniflux's id for its first category


def without_campaign(href: str) -> str:
    """Some publishers put these in the fragment."""
    if "=" not in href:
        return href
    rest, _, fragment = untracked(href).partition("#")
    address, _, query = rest.partition("?")
    query, fragment = (
        "&".join(
            pair
            for pair in part.split("&")
            if "=" not in pair or not _CAMPAIGN.fullmatch(pair.partition("=")[0])
        )
        for part in (query, fragment)
    )
    return f"{address}{'?' if query else ''}{query}{'#' if fragment else ''}{fragment}"


class ShareMaker:
    """Makes shares of one source's entries, and lets nothing through that gives the source away."""

    def __init__(self, source: Source) -> None:
        self._kind, parts = KINDS[source.kind], urlsplit(source.url)
        public = serialise(source.url) or ""
        self.base = urljoin(public, ".")  # for relative links, which must not inherit a token
        values = [value for name, value in parse_qsl(parts.query) if _SECRET_NAME.fullmatch(name)]
        self._secrets = [
            each for each in (*values, unquote(parts.password or "")) if len(each) >= _SHORTEST_SECRET
        ]
        self._home = None
        if self._kind.path:
            path = parts.path.rpartition(self._kind.path)[0] if self._kind.path in parts.path else parts.path
            self._home = _schemeless(urljoin(public, f"{path.rstrip('/')}/"))

    def make(self, entry: RawEntry, folder: int | None = None) -> Share | None:
        """None for an entry that names no article, such as a note."""
        kind = self._kind
        entry = kind.article(entry)
        if kind.boilerplate:
            bodies = [(kind.boilerplate.sub("", text), markup, base) for text, markup, base in entry.bodies]
            entry = replace(entry, bodies=bodies)
        page = web_url(entry.original) if entry.original else cards.first_link(entry.links, self.base)
        if (page := page or link(entry.permalink)) is None or self._is_private(page):
            return None
        entry.original = without_campaign(page)
        card = cards.make_card(entry, cards.Source(self.base, page, None))
        if card is None or card.article_url is None or card.article_key is None:
            return None
        image, date = card.image_url, card.shared_at or card.published_at
        if image and (self._is_private(image) or (kind.proxied and kind.proxied.search(image))):
            image = None
        names = (line(name, MAX_TOPIC) for name in entry.categories) if kind.own_tags else ()
        return Share(
            key=card.article_key,
            url=card.article_url,
            title=card.title,
            excerpt=card.excerpt,
            image_url=image,
            categories=tuple(dict.fromkeys(filter(None, names)))[:MAX_CATEGORIES],
            shared_at=int(date.timestamp()) if date else None,
            folder=folder,
        )

    def _is_private(self, url: str) -> bool:
        if _is_on_a_private_network(host_of(url)):
            return True
        if self._home and _schemeless(f"{url}/").startswith(self._home):
            return True
        return any(secret in unquote(url) for secret in self._secrets)


def _is_on_a_private_network(host: str) -> bool:
    try:
        return not is_public(host.strip("[]"))
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_NAMES)


def _schemeless(url: str) -> str:
    return url.partition("://")[2]
