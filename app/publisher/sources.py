"""Readers for feed-based sources. Each pages through a source and checks that it holds only shares."""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

from app.fetch.errors import FetchError
from app.parsing.cards import first_link
from app.parsing.feed import read_raw
from app.parsing.model import MAX_ITEMS, Media, ParseError, RawEntry
from app.publisher.client import Client, Response
from app.publisher.config import Source
from app.publisher.kinds import KINDS
from app.publisher.shares import LeftOut, Share, ShareMaker

MAX_PAGES = 100

_MIN_FULL_PAGE = 10  # a feed of unknown size with fewer items is taken to be all there is
_REFUSAL_STATUSES = (401, 403, 404, 410)

# Many sources are downloaded at once, but only one page at a time is parsed, to bound memory.
_parse_lock = threading.Lock()

T = TypeVar("T")


class RefusedError(FetchError):
    """The source refuses access. If it keeps refusing, the person is taken to have withdrawn."""


class NotSharedError(FetchError):
    """The source holds more than one person chose to share, so none of it may stay published."""


@dataclass
class Reading:
    """The result of reading one source."""

    shares: dict[str, Share] = field(default_factory=dict)  # by articleKey, in the source's order
    size: int = 0  # all entries, including any that are not shares
    full: bool = False  # the source may hold more than it returned
    notes: list[str] = field(default_factory=list)  # for the operator
    hint: str | None = None  # what to check if shares seem to be missing

    def add(self, item: Share | LeftOut | None) -> None:
        self.size += 1
        if isinstance(item, Share):
            self.shares.setdefault(item.key, item)
        elif item:
            self.notes.append(f"“{item.title}” is left out, because {item.why}.")


class Reader:
    """The base class of readers. `read` raises FetchError, whose message is safe to show."""

    advice = dict.fromkeys((*_REFUSAL_STATUSES, 422), "check its address and token")  # by status

    def __init__(self, client: Client, source: Source) -> None:
        self._client, self._source, self._kind = client, source, KINDS[source.kind]
        self._maker, self._url, self._reading = ShareMaker(source), urlsplit(source.url), Reading()
        self._query = dict(parse_qsl(self._url.query, keep_blank_values=True))

    def read(self) -> Reading:
        raise NotImplementedError

    def _get(self, url: str, parse: Callable[[Response], T], **options: Any) -> T:
        response = self._client.fetch("GET", url, **options)
        with response.body:
            if response.status != 200:
                message = "; ".join(filter(None, (response.status_message, self.advice.get(response.status))))
                raise RefusedError(message) if response.status in _REFUSAL_STATUSES else FetchError(message)
            with _parse_lock:
                return parse(response)

    def _get_json(self, url: str, read: Callable[[Any], T], **options: Any) -> T:
        return self._get(url, lambda response: self._from_json(response, read), **options)

    def _from_json(self, response: Response, read: Callable[[Any], T]) -> T:
        try:
            return read(json.loads(response.read()))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            kind = self._kind
            raise FetchError(
                f"its answer is not {kind.label}’s; use an address such as {kind.example}"
            ) from None

    def _address(self, **changes: object) -> str:
        """The source's address with some query parameters replaced."""
        kept = (pair for pair in self._url.query.split("&") if pair.partition("=")[0] not in changes)
        return self._url._replace(query="&".join(filter(None, (*kept, urlencode(changes))))).geturl()

    def _on_own_host(self, url: str) -> str:
        """Move a link to the source's origin. A program links to its public name, even if read privately."""
        return urlunsplit((*self._url[:2], *urlsplit(url)[2:]))


class FeedReader(Reader):
    """Reads an RSS, Atom or JSON feed, paging as its kind describes."""

    def read(self) -> Reading:
        self._read_pages(lambda entry: self._reading.add(self._maker.make(entry)))
        return self._reading

    def _read_pages(self, on_entry: Callable[[RawEntry], None], **changes: object) -> None:
        kind, reading, seen, offset = self._kind, self._reading, set[object](), 0
        if kind.size_parameter and kind.size_parameter not in self._query:
            changes[kind.size_parameter] = kind.size

        def parse(response: Response) -> tuple[int, str | None]:
            entries, next_page = self._entries(response)
            for entry in entries:
                if (identity := (entry.id, *entry.links, *entry.titles)) not in seen:
                    seen.add(identity)
                    on_entry(entry)
            return len(entries), next_page

        url: str | None = self._address(**changes)
        for _ in range(MAX_PAGES):
            assert url
            before = len(seen)
            count, next_page = self._get(url, parse)
            offset += count
            if count and len(seen) == before:  # the same page again, so paging does not work here
                reading.full = True
                break
            if kind.offset_parameter:
                # A server may give fewer than were asked for without saying so.
                reading.full = count > 0 and count >= min(self._page_sizes())
                url = self._address(**changes, **{kind.offset_parameter: offset}) if reading.full else None
            else:
                url = self._on_own_host(next_page) if next_page and kind.follows_next else None
                reading.full = bool(url) or (before == 0 and self._is_full_page(count))
            if not url or len(seen) >= MAX_ITEMS:
                break

    def _entries(self, response: Response) -> tuple[list[RawEntry], str | None]:
        """A page's entries, and the address of the next page."""
        try:
            raw, truncated = read_raw(response.read(), self._maker.base, response.content_type)
        except ParseError as error:
            raise FetchError(f"{error}; use an address such as {self._kind.example}") from None
        if truncated:
            raise FetchError("its feed ends early")
        self._maker.site_url = first_link(raw.links, self._maker.base)
        return list(raw.entries), first_link(raw.next_page, self._url.geturl())

    def _page_sizes(self) -> list[int]:
        """The possible sizes of a full page: the requested one, and the server's default."""
        kind = self._kind
        asked = str(self._query.get(kind.size_parameter, kind.size)) if kind.size_parameter else ""
        sizes = (int(asked) if asked.isdecimal() else None, kind.default_size)
        return [size for size in sizes if size]

    def _is_full_page(self, count: int) -> bool:
        return count >= _MIN_FULL_PAGE if self._source.kind == "feed" else count in self._page_sizes()


class FreshRSSReader(FeedReader):
    """Reads a user query as JSON, which says what is starred.

    Any query can be shared, and its address does not show what it selects.
    """

    advice = FeedReader.advice | {
        404: "the query is no longer shared as RSS, or the user is gone",
        503: "FreshRSS says that until Allow API access is on, under Administration, Authentication",
    }
    _STATE = "user/-/state/com.google/"

    def read(self) -> Reading:
        marks: set[tuple[bool, bool]] = set()  # whether an article was chosen, and whether it was read

        def on_entry(entry: RawEntry) -> None:
            marks.add((self._is_chosen(entry), f"{self._STATE}read" in entry.categories))
            self._reading.add(self._maker.make(entry))

        self._read_pages(on_entry, f="greader")
        if not all(chosen for chosen, _ in marks):
            # Labels are not shown, so search for unlabelled articles: all must be starred. A version that
            # ignored the search would fail this check.
            self._read_pages(self._require_chosen, f="greader", search=self._unlabelled_search())
        if not any(read for _, read in marks):  # the only sign that a query leaves out read articles
            self._reading.hint = (
                "it holds no read article. A query of unread articles drops each one once it is read;"
                " if this is one, tick Show read in it, under Settings, User queries."
            )
        return self._reading

    def _entries(self, response: Response) -> tuple[list[RawEntry], None]:
        return self._from_json(response, lambda page: list(map(self._entry, page["items"]))), None

    def _entry(self, item: dict[str, Any]) -> RawEntry:
        links = [*item.get("canonical", ()), *item.get("alternate", ())]
        return RawEntry(
            str(item.get("id")),
            titles=((item.get("title") or "", "html", None),),
            links=[(each["href"], None) for each in links],
            feed_urls=list(filter(None, [item.get("origin", {}).get("feedUrl")])),
            categories=item.get("categories", ()),
            bodies=[(item[name]["content"], "html", None) for name in ("content", "summary") if name in item],
            dates=(str(item.get("published", "")),),
            media=[
                Media(each["href"], each.get("type"), attached=True) for each in item.get("enclosure", ())
            ],
        )

    def _is_chosen(self, entry: RawEntry) -> bool:
        return f"{self._STATE}starred" in entry.categories

    def _unlabelled_search(self) -> str:
        own = self._query.get("search")
        return f"({own}) (-L:*)" if own else "-L:*"

    def _require_chosen(self, entry: RawEntry) -> None:
        if not self._is_chosen(entry):
            raise NotSharedError(
                "its query holds articles that are neither starred nor labelled, as one saved from Main"
                " stream does; open Favourites or a label, and save the query from there"
            )


class TinyTinyRSSReader(FeedReader):
    def read(self) -> Reading:
        id, is_category = self._query.get("id", "-2"), self._query.get("is_cat") in ("1", "true")
        is_label = re.fullmatch(r"-\d{4,9}", id) and int(id) < -1024
        chosen = id == "-2" or (not is_category and (id == "-1" or is_label))
        if not chosen and self._query.get("view-mode") not in ("marked", "published"):
            raise NotSharedError(
                "its address is a whole feed’s or category’s; use that of Published articles, Starred"
                " articles or a label"
            )
        return super().read()


class LinkdingReader(FeedReader):
    def read(self) -> Reading:
        # Old versions ignore a filter silently. Asking for its opposite shows whether this one does.
        if self._url.path.rstrip("/").endswith("/shared") and self._query.get("user"):
            opposite = {"user": "no such user"}  # no name can have spaces
            problem = "this linkding ignores user=, as those before 1.46 do, and gives everybody’s bookmarks"
        elif self._query.get("shared") == "yes" and not self._url.path.rstrip("/").endswith("/shared"):
            opposite, problem = {"shared": "no"}, "this linkding ignores shared=, and gives private bookmarks"
        else:
            raise NotSharedError(
                "that linkding feed holds private bookmarks, or other people’s;"
                " use /feeds/shared?user=NAME, or /feeds/TOKEN/all?shared=yes"
            )
        links: set[object] = set()

        def on_entry(entry: RawEntry) -> None:
            links.update(entry.links)
            self._reading.add(self._maker.make(entry))

        self._read_pages(on_entry)
        if not links:
            self._reading.hint = (
                "it has no bookmarks. If some are marked Share, turn on both Enable bookmark sharing and"
                " Enable public bookmark sharing under Settings, General, and check the name’s capitals."
            )
        elif any("user" in opposite or links & {*each.links} for each in self._probe(**opposite, limit=20)):
            other = ", or use /feeds/TOKEN/all?shared=yes" if "user" in opposite else ""
            raise NotSharedError(f"{problem}; upgrade it{other}")
        return self._reading

    def _probe(self, **changes: object) -> list[RawEntry]:
        try:
            return self._get(self._address(**changes), self._entries)[0]
        except RefusedError:  # a refusal shows that the filter is applied
            return []


class ShaarliOrFeedReader(FeedReader):
    """Reads Shaarli, and also any plain feed, since a Shaarli feed cannot be recognised by its address."""

    def read(self) -> Reading:
        homes = {urlsplit(self._maker.home).path} if self._maker.home else set()

        def on_entry(entry: RawEntry) -> None:
            if not homes and (own := re.search(r"//[^/]+(.*/)shaare/[\w-]+$", entry.id or "")):
                homes.add(own[1])
            self._reading.add(self._maker.make(entry))

        self._read_pages(on_entry)
        if any(map(self._is_open, homes)):
            raise NotSharedError(
                "this Shaarli is in open mode, which puts private bookmarks in its feed;"
                " set security.open_shaarli to false in its data/config.json.php"
            )
        return self._reading

    def _is_open(self, home: str) -> bool:
        """Whether Shaarli is in open mode, where every visitor is signed in.

        Several pages are tried, since a proxy may guard any one of them.
        """
        path, page = self._visit(f"{home}login")
        if 'type="password"' in page:
            return False
        if page and path == home:
            return True
        tools = f"{home}admin/tools"
        path, page = self._visit(tools)
        is_served = path == tools and "<html" in page and 'type="password"' not in page
        return is_served or f'href="{tools}"' in self._visit(home)[1]

    def _visit(self, path: str) -> tuple[str, str]:
        """The path after redirects, and the page there (empty unless the status is 200)."""
        response = self._client.fetch("GET", self._on_own_host(path))
        page = response.read().decode(errors="replace")
        if response.status >= 500:
            raise FetchError(f"{response.status_message} when asked whether it is in open mode")
        return urlsplit(response.url).path, page if response.status == 200 else ""


class WallabagReader(FeedReader):
    def read(self) -> Reading:
        if re.search(r"(?<!/tags)/(?:unread|archive|all)(?:\.xml|/\d+)?/?$", self._url.path):
            raise NotSharedError(
                "its address is that of a whole reading list; use the starred feed, or a tag’s"
            )
        return super().read()
