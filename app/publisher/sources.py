"""Reading all that one source holds, page by page, and proving that it holds only what was shared."""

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
from app.publisher.client import Answer, Client
from app.publisher.config import Source
from app.publisher.kinds import KINDS
from app.publisher.shares import LeftOut, Share, ShareMaker

MAX_PAGES = 100

_SMALLEST_WINDOW = 10  # a feed of unknown size with fewer items is taken to be all there is
_REFUSALS = (401, 403, 404, 410)

# Many sources are waited for at once, but only one page at a time is unpacked in memory.
_parsing = threading.Lock()

T = TypeVar("T")


class RefusedError(FetchError):
    """The source says no. If it keeps saying so, its person has withdrawn."""


class NotSharedError(FetchError):
    """The source holds more than one person chose to share, so none of it may stay published."""


@dataclass
class Reading:
    shares: dict[str, Share] = field(default_factory=dict)  # by articleKey, in the source's order
    size: int = 0  # entries, with those that name no article
    full: bool = False  # it may hold more than it gave
    notes: list[str] = field(default_factory=list)  # for the operator
    hint: str | None = None  # what to check if shares seem to be missing

    def add(self, made: Share | LeftOut | None) -> None:
        self.size += 1
        if isinstance(made, Share):
            self.shares.setdefault(made.key, made)
        elif made:
            self.notes.append(f"“{made.title}” is left out, because {made.why}.")


class Reader:
    """`read` raises FetchError, whose words are safe to show."""

    advice = dict.fromkeys((*_REFUSALS, 422), "check its address and token")  # by status

    def __init__(self, client: Client, source: Source) -> None:
        self._client, self._source, self._kind = client, source, KINDS[source.kind]
        self._maker, self._url, self._reading = ShareMaker(source), urlsplit(source.url), Reading()
        self._query = dict(parse_qsl(self._url.query, keep_blank_values=True))

    def read(self) -> Reading:
        raise NotImplementedError

    def _page(self, url: str, parse: Callable[[Answer], T], **options: Any) -> T:
        answer = self._client.ask("GET", url, **options)
        with answer.body:
            if answer.status != 200:
                words = "; ".join(filter(None, (answer.complaint, self.advice.get(answer.status))))
                raise RefusedError(words) if answer.status in _REFUSALS else FetchError(words)
            with _parsing:
                return parse(answer)

    def _json(self, url: str, read: Callable[[Any], T], **options: Any) -> T:
        return self._page(url, lambda answer: self._from_json(answer, read), **options)

    def _from_json(self, answer: Answer, read: Callable[[Any], T]) -> T:
        try:
            return read(json.loads(answer.read()))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            kind = self._kind
            raise FetchError(
                f"its answer is not {kind.label}’s; use an address such as {kind.example}"
            ) from None

    def _address(self, **changes: object) -> str:
        """The source's own, with some parameters set."""
        kept = (pair for pair in self._url.query.split("&") if pair.partition("=")[0] not in changes)
        return self._url._replace(query="&".join(filter(None, (*kept, urlencode(changes))))).geturl()

    def _on_own_host(self, url: str) -> str:
        """A program writes its public name into links, though it may be read at a private one."""
        return urlunsplit((*self._url[:2], *urlsplit(url)[2:]))


class FeedReader(Reader):
    def read(self) -> Reading:
        self._read_pages(lambda entry: self._reading.add(self._maker.make(entry)))
        return self._reading

    def _read_pages(self, take: Callable[[RawEntry], None], **changes: object) -> None:
        kind, reading, seen, offset = self._kind, self._reading, set[object](), 0
        if kind.size_parameter and kind.size_parameter not in self._query:
            changes[kind.size_parameter] = kind.size

        def parse(answer: Answer) -> tuple[int, str | None]:
            entries, next_page = self._entries(answer)
            for entry in entries:
                if (identity := (entry.id, *entry.links, *entry.titles)) not in seen:
                    seen.add(identity)
                    take(entry)
            return len(entries), next_page

        url: str | None = self._address(**changes)
        for _ in range(MAX_PAGES):
            assert url
            before = len(seen)
            count, next_page = self._page(url, parse)
            offset += count
            if count and len(seen) == before:  # the same page again, so paging does not work here
                reading.full = True
                break
            if kind.offset_parameter:
                # A server may give fewer than were asked for without saying so.
                reading.full = count > 0 and count >= min(self._sizes())
                url = self._address(**changes, **{kind.offset_parameter: offset}) if reading.full else None
            else:
                url = self._on_own_host(next_page) if next_page and kind.follows_next else None
                reading.full = bool(url) or (before == 0 and self._fills_a_window(count))
            if not url or len(seen) >= MAX_ITEMS:
                break

    def _entries(self, answer: Answer) -> tuple[list[RawEntry], str | None]:
        """With the address of the next page."""
        try:
            raw, truncated = read_raw(answer.read(), self._maker.base, answer.content_type)
        except ParseError as error:
            raise FetchError(f"{error}; use an address such as {self._kind.example}") from None
        if truncated:
            raise FetchError("its feed ends early")
        return list(raw.entries), first_link(raw.next_page, self._url.geturl())

    def _sizes(self) -> list[int]:
        """How many a full page holds: what was asked for, or the default if the server takes no notice."""
        kind = self._kind
        asked = str(self._query.get(kind.size_parameter, kind.size)) if kind.size_parameter else ""
        sizes = (int(asked) if asked.isdecimal() else None, kind.default_size)
        return [size for size in sizes if size]

    def _fills_a_window(self, count: int) -> bool:
        return count >= _SMALLEST_WINDOW if self._source.kind == "feed" else count in self._sizes()


class FreshRSSReader(FeedReader):
    """Any user query can be shared, and their addresses look alike. Its JSON form says what is starred."""

    advice = FeedReader.advice | {
        404: "the query is no longer shared as RSS, or the user is gone",
        503: "FreshRSS says that until Allow API access is on, under Administration, Authentication",
    }
    _STATE = "user/-/state/com.google/"

    def read(self) -> Reading:
        marks: set[tuple[bool, bool]] = set()  # whether an article was chosen, and whether it was read

        def take(entry: RawEntry) -> None:
            marks.add((self._is_chosen(entry), f"{self._STATE}read" in entry.categories))
            self._reading.add(self._maker.make(entry))

        self._read_pages(take, f="greader")
        if not all(chosen for chosen, _ in marks):
            # Labels are not shown, so it is asked for what has none. A version that ignored this would fail.
            self._read_pages(self._require_chosen, f="greader", search=self._unlabelled())
        if not any(read for _, read in marks):  # nothing else shows that a query leaves those out
            self._reading.hint = (
                "it holds no read article. A query of unread articles drops each one once it is read;"
                " if this is one, tick Show read in it, under Settings, User queries."
            )
        return self._reading

    def _entries(self, answer: Answer) -> tuple[list[RawEntry], None]:
        return self._from_json(answer, lambda page: list(map(self._entry, page["items"]))), None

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

    def _unlabelled(self) -> str:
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
            trouble = "this linkding ignores user=, as those before 1.46 do, and gives everybody’s bookmarks"
        elif self._query.get("shared") == "yes" and not self._url.path.rstrip("/").endswith("/shared"):
            opposite, trouble = {"shared": "no"}, "this linkding ignores shared=, and gives private bookmarks"
        else:
            raise NotSharedError(
                "that linkding feed holds private bookmarks, or other people’s;"
                " use /feeds/shared?user=NAME, or /feeds/TOKEN/all?shared=yes"
            )
        links: set[object] = set()

        def take(entry: RawEntry) -> None:
            links.update(entry.links)
            self._reading.add(self._maker.make(entry))

        self._read_pages(take)
        if not links:
            self._reading.hint = (
                "it has no bookmarks. If some are marked Share, turn on both Enable bookmark sharing and"
                " Enable public bookmark sharing under Settings, General, and check the name’s capitals."
            )
        elif any("user" in opposite or links & {*each.links} for each in self._probe(**opposite, limit=20)):
            other = ", or use /feeds/TOKEN/all?shared=yes" if "user" in opposite else ""
            raise NotSharedError(f"{trouble}; upgrade it{other}")
        return self._reading

    def _probe(self, **changes: object) -> list[RawEntry]:
        try:
            return self._page(self._address(**changes), self._entries)[0]
        except RefusedError:  # which is to take notice
            return []


class ShaarliReader(FeedReader):
    """It also reads any plain feed, since Shaarli's address for its own does not give it away."""

    def read(self) -> Reading:
        homes = {urlsplit(self._maker.home).path} if self._maker.home else set()

        def take(entry: RawEntry) -> None:
            if not homes and (own := re.search(r"//[^/]+(.*/)shaare/[\w-]+$", entry.id or "")):
                homes.add(own[1])
            self._reading.add(self._maker.make(entry))

        self._read_pages(take)
        if any(map(self._is_open, homes)):
            raise NotSharedError(
                "this Shaarli is in open mode, which puts private bookmarks in its feed;"
                " set security.open_shaarli to false in its data/config.json.php"
            )
        return self._reading

    def _is_open(self, home: str) -> bool:
        """In open mode every visitor is signed in. A proxy may guard any one of these pages."""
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
        """Where it led, and the page there."""
        answer = self._client.ask("GET", self._on_own_host(path))
        page = answer.read().decode(errors="replace")
        if answer.status >= 500:
            raise FetchError(f"{answer.complaint} when asked whether it is in open mode")
        return urlsplit(answer.url).path, page if answer.status == 200 else ""


class WallabagReader(FeedReader):
    def read(self) -> Reading:
        if re.search(r"(?<!/tags)/(?:unread|archive|all)(?:\.xml|/\d+)?/?$", self._url.path):
            raise NotSharedError(
                "its address is that of a whole reading list; use the starred feed, or a tag’s"
            )
        return super().read()
