"""Reading all that one source holds, page by page."""

import json
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from app.fetch.errors import FetchError
from app.parsing.cards import first_link
from app.parsing.feed import read_raw
from app.parsing.model import MAX_ITEMS, ParseError
from app.parsing.raw import Media, RawEntry
from app.publishing.client import TOKEN_HEADER, Answer, Client
from app.publishing.config import Source
from app.publishing.kinds import KINDS, MINIFLUX
from app.publishing.shares import Share, ShareMaker
from app.publishing.toml_table import nearest

MAX_PAGES = 100
MINIFLUX_PAGE, MAX_MINIFLUX_PAGES = 250, 400

_SMALLEST_WINDOW = 10  # a feed of unknown size with fewer items is taken to be all there is
_DEFAULT_CATEGORY = "All"  # Miniflux files every feed there until it is moved

# Many sources are waited for at once, but only one page at a time is unpacked in memory.
_parsing = threading.Lock()

T = TypeVar("T")


@dataclass
class Reading:
    shares: dict[str, Share] = field(default_factory=dict)  # by articleKey, in the source's order
    size: int = 0  # entries, with those that name no article
    full: bool = False  # it may hold more than it gave

    def add(self, share: Share | None) -> None:
        self.size += 1
        if share:
            self.shares.setdefault(share.key, share)


def read_source(source: Source) -> Reading:
    """Raises FetchError, whose words are safe to show."""
    with Client(source.timeout) as client:
        return (_MinifluxReader if source.kind == MINIFLUX else _FeedReader)(client, source).read()


def _page(client: Client, url: str, parse: Callable[[Answer], T], **options: Any) -> T:
    answer = client.ask("GET", url, **options)
    with answer.body:
        if answer.status != 200:
            mend = "; check its address and token" if answer.status in (401, 403, 404, 422) else ""
            raise FetchError(answer.complaint + mend)
        with _parsing:
            return parse(answer)


class _FeedReader:
    def __init__(self, client: Client, source: Source) -> None:
        self._client, self._kind, self._maker = client, KINDS[source.kind], ShareMaker(source)
        self._url = urlsplit(source.url)
        self._query = dict(parse_qsl(self._url.query, keep_blank_values=True))
        self._reading = Reading()
        self._seen: set[object] = set()

    def read(self) -> Reading:
        kind, reading = self._kind, self._reading
        url: str | None = self._address(offset=0)
        offset = 0
        for _ in range(MAX_PAGES):
            assert url
            before = reading.size
            count, next_page = _page(self._client, url, self._parse)
            offset += count
            if count and reading.size == before:  # the same page again, so paging does not work here
                reading.full = True
                break
            if kind.offset_parameter:
                # A server may give fewer than were asked for without saying so.
                reading.full = count > 0 and count >= min(self._sizes())
                url = self._address(offset) if reading.full else None
            else:
                url = self._on_own_host(next_page) if next_page and kind.follows_next else None
                reading.full = bool(url) or (before == 0 and self._fills_a_window(count))
            if not url or reading.size >= MAX_ITEMS:
                break
        return reading

    def _parse(self, answer: Answer) -> tuple[int, str | None]:
        try:
            raw, truncated = read_raw(answer.read(), self._maker.base, answer.content_type)
        except ParseError as error:
            raise FetchError(f"{error}; use an address such as {self._kind.example}") from None
        if truncated:
            raise FetchError("its feed ends early")
        for entry in raw.entries:
            if (identity := (entry.id, *entry.links, *entry.titles)) not in self._seen:
                self._seen.add(identity)
                self._reading.add(self._maker.make(entry))
        return raw.entry_count, first_link(raw.next_page, self._url.geturl())

    def _address(self, offset: int) -> str:
        kind = self._kind
        added = {kind.size_parameter: kind.size} if kind.size_parameter else {}
        added = {name: value for name, value in added.items() if name not in self._query}
        if offset and kind.offset_parameter:
            added[kind.offset_parameter] = offset
        query = "&".join(filter(None, (self._url.query, urlencode(added))))
        return self._url._replace(query=query).geturl()

    def _sizes(self) -> list[int]:
        """How many a full page holds: what was asked for, or the default if the server takes no notice."""
        kind = self._kind
        asked = str(self._query.get(kind.size_parameter, kind.size)) if kind.size_parameter else ""
        sizes = (int(asked) if asked.isdecimal() else None, kind.default_size)
        return [size for size in sizes if size]

    def _fills_a_window(self, count: int) -> bool:
        return count in self._sizes() if self._kind.default_size else count >= _SMALLEST_WINDOW

    def _on_own_host(self, url: str) -> str:
        """A program writes its public name into links, though it may be read at a private one."""
        return urlsplit(url)._replace(scheme=self._url.scheme, netloc=self._url.netloc).geturl()


class _MinifluxReader:
    """It goes by id: `changed_at` moves on reading, and its ties make pages overlap and skip."""

    def __init__(self, client: Client, source: Source) -> None:
        self._client, self._source, self._maker = client, source, ShareMaker(source)
        self._categories = {name.casefold() for name in source.categories}
        self._met: set[str] = set()  # the categories of its entries
        self._reading = Reading()

    def read(self) -> Reading:
        source, headers = self._source, {TOKEN_HEADER: self._token()}
        url = urljoin(re.sub(r"(/v1(/entries)?)?/?(\?.*)?$", "/", source.url, count=1), "v1/entries")
        # The API cannot pick out shared entries, so for those it is read whole.
        query: dict[str, object] = {"starred": "true"} if source.share == "starred" else {}
        query |= {"order": "id", "direction": "asc", "limit": MINIFLUX_PAGE}
        offset = total = 0
        for _ in range(MAX_MINIFLUX_PAGES):
            before, params = total, query | {"offset": offset}
            count, total = _page(self._client, url, self._parse, params=params, headers=headers)
            if total < before:  # some went from pages already read, so others have moved up into those
                offset = max(offset - (before - total), 0)
            elif count and offset + count < total:
                offset += count
            else:
                self._check_categories(url, headers)
                return self._reading
        raise FetchError(f"it has more than {MINIFLUX_PAGE * MAX_MINIFLUX_PAGES:,} entries to look through")

    def _check_categories(self, url: str, headers: dict[str, str]) -> None:
        """A misspelt one would silently unpublish all that it was meant to select."""
        missing = [name for name in self._source.categories if name.casefold() not in self._met]
        if not missing:
            return
        try:
            listed = _page(
                self._client,
                urljoin(url, "categories"),
                lambda answer: json.loads(answer.read()),
                headers=headers,
            )
            known = [str(category["title"]) for category in listed]
        except (FetchError, ValueError, LookupError, TypeError):
            return  # the entries were read, and this was only a precaution
        for name in missing:
            if name.casefold() not in map(str.casefold, known):
                raise FetchError(f'it has no category "{name}"; {nearest(name, known)}'.removesuffix("."))

    def _token(self) -> str:
        variable = self._source.token_env or ""
        token = self._source.token or os.environ.get(variable, "").strip()
        if not token:
            # A key that was pasted in place of a variable's name must not be repeated.
            named = variable if re.fullmatch(r"[A-Z][A-Z0-9_]{0,30}", variable) else "that token_env names"
            raise FetchError(f"the environment variable {named} is not set; set it to the API key")
        if not (token.isascii() and token.isprintable()):
            raise FetchError("its API key holds characters that no key has; copy it again")
        return token

    def _parse(self, answer: Answer) -> tuple[int, int]:
        try:
            page = json.loads(answer.read())
            entries = page["entries"] or []
            for entry in entries:
                self._add(entry)
            return len(entries), int(page["total"])
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise FetchError("its answer is not Miniflux’s; give the address at which you open it") from None

    def _add(self, entry: dict[str, Any]) -> None:
        """Of its `feed`, which holds passwords and cookies, only the category is looked at."""
        category = (entry.get("feed") or {}).get("category") or {}
        name = category.get("title") or _DEFAULT_CATEGORY
        self._met.add(name.casefold())
        if entry.get("status") == "removed" or (
            self._source.share == "shared" and not entry.get("share_code")
        ):
            return
        if self._categories and name.casefold() not in self._categories:
            return
        filed = name != _DEFAULT_CATEGORY
        raw = RawEntry(
            titles=((entry.get("title") or "", "text", None),),
            links=((entry["url"], None),),
            bodies=((entry.get("content") or "", "html", None),),
            dates=(entry.get("changed_at") or "",),
            media=[Media(each["url"], each.get("mime_type")) for each in entry.get("enclosures") or ()],
            categories=(name,) if filed else (),
        )
        self._reading.add(self._maker.make(raw, int(category.get("id", 0)) if filed else None))
