"""Readers for the sources that have their own API (Miniflux, Mastodon), and the table of all readers."""

import os
import re
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Any
from urllib.parse import quote, unquote, urljoin

from app.fetch.errors import FetchError
from app.parsing.model import MAX_ITEMS, Media, RawEntry
from app.publisher import sources
from app.publisher.addresses import secrets_in
from app.publisher.client import TOKEN_HEADER, Client
from app.publisher.config import Source
from app.publisher.kinds import MINIFLUX
from app.publisher.shares import LeftOut, Share, tag_key
from app.publisher.sources import MAX_PAGES, NotSharedError, Reader, Reading, RefusedError

MINIFLUX_PAGE, MAX_MINIFLUX_PAGES = 250, 400
MASTODON_PAGE, MASTODON_POSTS, MASTODON_DAYS = 40, 200, 30

_DEFAULT_CATEGORY = "All"  # Miniflux files every feed there until it is moved
_MASTODON_PATH = re.compile(
    r"/(?:@|users/)(?P<name>[\w.-]+?)(?:/tagged/(?P<tag>[^/]+?)|/(?P<tab>with_replies|media))?(?:\.rss)?/?"
)


class MinifluxReader(Reader):
    """Pages by id, because `changed_at` changes on reading and its ties make pages overlap and skip."""

    def __init__(self, client: Client, source: Source) -> None:
        super().__init__(client, source)
        self._categories = {name.casefold() for name in source.categories}
        self._seen_categories: set[str] = set()  # casefolded
        self._seen_ids: set[int] = set()

    def read(self) -> Reading:
        source, headers = self._source, {TOKEN_HEADER: self._token()}
        url = urljoin(re.sub(r"(/v1(/entries)?)?/?(\?.*)?$", "/", source.url, count=1), "v1/entries")
        # The API cannot pick out shared entries, so for those it is read whole.
        query: dict[str, object] = {"starred": "true"} if source.share == "starred" else {}
        query |= {"order": "id", "direction": "asc", "limit": MINIFLUX_PAGE}
        offset, totals = 0, []
        for _ in range(MAX_MINIFLUX_PAGES):
            count, total = self._get_json(
                url, self._add_page, params=query | {"offset": offset}, headers=headers
            )
            totals.append(total)
            if (gone := totals[-2:][0] - total) > 0:  # later entries moved into pages already read
                offset = max(offset - gone, 0)
            elif count and offset + count < total:
                offset += count
            elif len(self._seen_ids) < min(totals):
                raise FetchError(f"it stopped after {len(self._seen_ids):,} of its {total:,} entries")
            else:
                self._check_categories(url, headers)
                return self._reading
        raise FetchError(f"it has more than {MINIFLUX_PAGE * MAX_MINIFLUX_PAGES:,} entries to look through")

    def _check_categories(self, url: str, headers: dict[str, str]) -> None:
        """Refuse an unknown category: a misspelt one would silently unpublish all it was meant to select."""
        missing = [name for name in self._source.categories if name.casefold() not in self._seen_categories]
        if not missing:
            return
        try:
            known = self._get_json(
                urljoin(url, "categories"), lambda rows: [str(row["title"]) for row in rows], headers=headers
            )
        except FetchError:
            return  # the entries were read, and this was only a precaution
        for name in missing:
            if name.casefold() not in map(str.casefold, known):
                close = get_close_matches(name, known, 1)  # the other names are private
                raise RefusedError(
                    f'it has no category "{name}"' + (f'; did you mean "{close[0]}"?' if close else "")
                )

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

    def _add_page(self, page: dict[str, Any]) -> tuple[int, int]:
        """Add a page's entries. Returns their number, and the total that Miniflux reports."""
        entries = page["entries"] or []
        for entry in entries:
            if entry["id"] not in self._seen_ids:
                self._seen_ids.add(entry["id"])
                self._add(entry)
        return len(entries), int(page["total"])

    def _add(self, entry: dict[str, Any]) -> None:
        feed = entry.get("feed") or {}
        category = feed.get("category") or {}
        name = category.get("title") or _DEFAULT_CATEGORY
        self._seen_categories.add(name.casefold())
        if entry.get("status") == "removed" or (
            self._source.share == "shared" and not entry.get("share_code")
        ):
            return
        if self._categories and name.casefold() not in self._categories:
            return
        is_named = bool(self._categories) and name != _DEFAULT_CATEGORY
        files, site = entry.get("enclosures") or (), feed.get("site_url") or ""
        raw = RawEntry(
            titles=((entry.get("title") or "", "text", None),),
            links=((entry["url"], None),),
            feed_urls=[feed.get("feed_url") or "", site if secrets_in(site) else ""],
            bodies=((entry.get("content") or "", "html", None),),
            dates=(entry.get("changed_at") or "",),
            media=[Media(each["url"], each.get("mime_type"), attached=True) for each in files],
            categories=(name,) if is_named else (),
        )
        self._reading.add(self._maker.make(raw, int(category.get("id", 0)) if is_named else None))


class MastodonReader(Reader):
    """Reads the public API, since Mastodon's feed shows neither a post's visibility nor deletions.

    It reads further back than a scrolled-off share is kept, so any post that is missing was deleted.
    """

    advice = {  # noqa: RUF012
        401: "its public API is closed, and nothing else says which posts are public",
        404: "it has no such account",
    }

    def read(self) -> Reading:
        if not (path := _MASTODON_PATH.fullmatch(self._url.path)):
            raise NotSharedError(f"its address is not one person’s; use one such as {self._kind.example}")
        self._tag, self._with_replies = unquote(path["tag"] or ""), path["tab"] == "with_replies"
        api = self._on_own_host("/api/v1/accounts")
        self._account = self._get_json(
            f"{api}/lookup", lambda found: str(found["id"]), params={"acct": path["name"]}
        )
        query: dict[str, object] = {
            "limit": MASTODON_PAGE,
            "exclude_reblogs": "true",
            "tagged": self._tag or None,
        }
        query |= {"exclude_replies": None if self._with_replies else "true"}
        query |= {"only_media": "true" if path["tab"] == "media" else None}
        since, posts = datetime.now(UTC) - timedelta(days=MASTODON_DAYS), 0
        for _ in range(MAX_PAGES):
            count, last, at = self._get_json(
                f"{api}/{quote(self._account)}/statuses", self._add_page, params=query
            )
            posts += count
            if last in (None, query.get("max_id")) or posts >= (MASTODON_POSTS if at < since else MAX_ITEMS):
                break
            query["max_id"] = last
        return self._reading

    def _add_page(self, posts: list[dict[str, Any]]) -> tuple[int, str | None, datetime]:
        """Add a page's posts. Returns their number, and the last one's id and time."""
        for post in posts:
            self._add(post)
        if not posts:
            return 0, None, datetime.now(UTC)
        return (
            len(posts),
            str(posts[-1]["id"]),
            datetime.fromisoformat(posts[-1]["created_at"]).astimezone(UTC),
        )

    def _add(self, post: dict[str, Any]) -> None:
        tags = [tag["name"] for tag in post.get("tags") or ()]
        is_reply = post.get("in_reply_to_id") and post.get("in_reply_to_account_id") != self._account
        if post.get("reblog") or (is_reply and not self._with_replies):
            return
        if self._tag and tag_key(self._tag) not in map(tag_key, tags):
            return
        preview = post.get("card") or {}  # what Mastodon found on the linked page
        entry = RawEntry(
            titles=((preview.get("title") or "", "text", None),),
            bodies=((post["content"], "html", None), (preview.get("description") or "", "text", None)),
            dates=(post["created_at"],),
            categories=tags,
        )
        item = self._maker.make(entry)
        if item and (post["visibility"] != "public" or post["spoiler_text"]):
            why = "it has a content warning" if post["spoiler_text"] else "it is not public"
            item = LeftOut("", why)
        if item and not isinstance(item, Share):
            item = item._replace(title=f"Post {post['id']} of {post['created_at'][:10]}")
        self._reading.add(item)


READERS: dict[str, type[Reader]] = {
    MINIFLUX: MinifluxReader,
    "mastodon": MastodonReader,
    "freshrss": sources.FreshRSSReader,
    "ttrss": sources.TinyTinyRSSReader,
    "linkding": sources.LinkdingReader,
    "shaarli": sources.ShaarliOrFeedReader,
    "feed": sources.ShaarliOrFeedReader,
    "wallabag": sources.WallabagReader,
}


def read_source(source: Source) -> Reading:
    """Read a source with its kind's reader. Raises FetchError, whose message is safe to show."""
    with Client(source.timeout) as client:
        return READERS[source.kind](client, source).read()
