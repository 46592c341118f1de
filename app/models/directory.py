"""The directory: servers, their people and feeds, and the articles that they share."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, false, text, true
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import EPOCH, NEVER_REUSE_IDS, Base, Id, partial_index
from app.protocol.fields import Link

IS_CANDIDATE = text("max_score > 1")  # an article that is visible, and shared by at least two people
_MOST_SHARED = "people_count", "last_shared_at"


class Server(Base):
    """A reader server that has registered, in any state."""

    __tablename__ = "servers"
    __table_args__ = (
        Index(None, "state", "state_since"),
        Index(None, "state", "sort_title"),
        Index(None, "state", "people_count"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    domain: Mapped[str] = mapped_column(index=True)  # registrable

    # The hub's own server, for people who share here. It is never fetched; see `app.sharing`.
    local: Mapped[bool] = mapped_column(default=False, server_default=false(), index=True)

    state: Mapped[str]
    state_since: Mapped[datetime]
    reason: Mapped[str | None]  # public
    revision: Mapped[int] = mapped_column(default=0)  # rises when what a moderator saw changes
    flag: Mapped[str | None] = mapped_column(index=True)  # why a moderator should look again
    missing_since: Mapped[datetime | None]  # set while delisted for a record that went missing
    flag_on_return: Mapped[str | None]  # the flag to set if that record returns
    # Delisted for being unreachable, so a valid nudge lists it again.
    retired: Mapped[bool] = mapped_column(default=False, server_default=false())
    # Its state before a moderator's decision; empty if there was none. See `transitions.restore_state`.
    previous: Mapped[dict[str, Any]] = mapped_column(
        JSON().with_variant(JSONB(), "postgresql"), default=dict, server_default="{}"
    )

    shares_url: Mapped[str] = mapped_column(index=True)
    requested_at: Mapped[str | None]
    title: Mapped[str]
    sort_title: Mapped[str]
    description: Mapped[str | None]
    operator: Mapped[str | None]
    website: Mapped[str | None]
    links: Mapped[list[Link]]
    avatar_url: Mapped[str | None]
    terms: Mapped[str]
    people_count: Mapped[int] = mapped_column(default=0)  # visible people only
    # The number of people in its roster. For an applicant, only a sample of them is stored.
    roster_size: Mapped[int] = mapped_column(default=0, server_default="0")
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0", index=True)  # of its feeds
    trimmed_at: Mapped[datetime | None]  # when it last lost shares for being over its quota

    # Both are keyed by document name. A warning has its `text`, and the `handle` of anyone that it names.
    validators: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True, deferred_group="read")
    warnings: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True, deferred_group="read")
    # Set while a roster is partly staged. If that is interrupted, the next read stores it, changed or not.
    staging_token: Mapped[str | None]

    health: Mapped[str] = mapped_column(default="ok")
    dormant: Mapped[bool] = mapped_column(default=False)  # unreachable for so long that its people are hidden
    last_good_at: Mapped[datetime]
    last_crawl_at: Mapped[datetime | None]
    error: Mapped[str | None]
    failures: Mapped[int] = mapped_column(default=0)
    next_crawl_at: Mapped[datetime | None] = mapped_column(index=True)
    crawl_priority: Mapped[str | None] = mapped_column(index=True)  # a `Priority`, or None for most
    # A nudge found a changed roster after the latest round began.
    crawl_requested: Mapped[bool] = mapped_column(default=False, server_default=false())
    not_before: Mapped[datetime | None]  # its Retry-After, or the end of its host's back-off
    downloaded_at: Mapped[datetime | None]  # when a crawl last read its documents unconditionally
    round_began_at: Mapped[datetime | None]  # set until every feed has been read once more
    holder: Mapped[int | None] = mapped_column(index=True)  # of the lease; see `app.models.leases`
    held_until: Mapped[datetime | None]

    @property
    def crawl_due_at(self) -> datetime | None:
        """The next crawl, allowing for Retry-After."""
        return self.next_crawl_at and max(self.next_crawl_at, self.not_before or EPOCH)

    @property
    def shown_health(self) -> str:
        """The health to display. The protocol's `health` stays "ok" for the first day of failures."""
        return "failing" if self.failures and self.health == "ok" else self.health


class Person(Base):
    __tablename__ = "people"
    __table_args__ = (
        UniqueConstraint("server_id", "handle"),
        Index(None, "visible", "active_at", "id"),
        Index(None, "visible", "sort_name", "id"),
        Index(None, "visible", "id"),
        Index(None, "server_id", "visible", "active_at", "id"),
        Index(None, "server_id", "visible", "sort_name", "id"),
        Index(None, "server_id", "visible", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id", ondelete="CASCADE"))
    handle: Mapped[str]
    display_name: Mapped[str]
    sort_name: Mapped[str]
    bio: Mapped[str | None]
    website: Mapped[str | None]
    links: Mapped[list[Link]]
    avatar_url: Mapped[str | None]
    terms: Mapped[str]
    public_json: Mapped[str] = mapped_column(server_default="{}", deferred=True)  # with hidden feeds too
    # False while staged before their roster is stored, or waiting to be erased after leaving it.
    published: Mapped[bool] = mapped_column(default=True, server_default=true())
    # Dirty: they were shown, hidden or removed, and their articles have yet to be recomputed.
    dirty: Mapped[bool] = mapped_column(default=False, server_default=false(), index=True)
    # The time of their newest share. EPOCH sorts people with no shares last.
    active_at: Mapped[datetime] = mapped_column(default=EPOCH)
    # Their main `topics` and `publishers`, as lists of names.
    interests: Mapped[dict[str, Any]] = mapped_column(
        JSON().with_variant(JSONB(), "postgresql"), server_default="{}"
    )
    visible: Mapped[bool] = mapped_column(default=False)  # written by app.directory.visibility alone

    server: Mapped[Server] = relationship(lazy="joined", innerjoin=True, viewonly=True)
    feeds: Mapped[list["SharedFeed"]] = relationship(
        primaryjoin="and_(Person.id == SharedFeed.person_id, ~SharedFeed.hidden)",
        order_by="SharedFeed.position",
        viewonly=True,
    )
    all_feeds: Mapped[list["SharedFeed"]] = relationship(order_by="SharedFeed.position", viewonly=True)

    @property
    def address(self) -> str:
        return f"{self.handle}@{self.server.name}"


class SharedFeed(Base):
    """One of a person's feeds of shares, as listed in the roster."""

    __tablename__ = "shared_feeds"
    __table_args__ = (
        UniqueConstraint("person_id", "basename"),
        Index(None, "server_id", "troubled"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id", ondelete="CASCADE"))
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"))
    position: Mapped[int]
    basename: Mapped[str]
    title: Mapped[str]
    description: Mapped[str | None]
    xml_url: Mapped[str] = mapped_column(index=True)
    html_url: Mapped[str | None]
    topic: Mapped[str | None]  # the name that its title gives to all its shares
    # Its topic is hidden, so it is in no public list, and has a neutral title and no description or page.
    hidden: Mapped[bool] = mapped_column(default=False, server_default=false())
    language: Mapped[str | None]  # as the feed itself declares

    etag: Mapped[str | None]
    last_modified: Mapped[str | None]
    digest: Mapped[str | None]
    read_at: Mapped[datetime] = mapped_column(default=EPOCH)  # the last attempt; EPOCH sorts new feeds first
    downloaded_at: Mapped[datetime | None]  # when its host last sent the document, rather than a 304
    error: Mapped[str | None]
    warning: Mapped[str | None]  # what was dropped in the last good read
    ends_early: Mapped[bool] = mapped_column(default=False, server_default=false())  # it was truncated
    troubled: Mapped[bool] = mapped_column(default=False)  # it has an error or a warning
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0")  # what its shares take, roughly


class Article(Base):
    """Totals over the visible shares of one articleKey, maintained by `app.directory.trends.articles`."""

    __tablename__ = "articles"
    __table_args__ = (
        Index(None, "visible", "last_shared_at"),
        Index(None, "language", "visible", "last_shared_at"),
        Index(None, "publisher", "visible", "last_shared_at"),
        partial_index("ix_articles_contenders", IS_CANDIDATE, "max_score", "last_shared_at"),
        partial_index("ix_articles_most_shared", IS_CANDIDATE, *_MOST_SHARED),
        partial_index("ix_articles_most_shared_in", IS_CANDIDATE, "language", *_MOST_SHARED),
        partial_index("ix_articles_most_shared_from", IS_CANDIDATE, "publisher", *_MOST_SHARED),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    url: Mapped[str]
    publisher: Mapped[str]
    title: Mapped[str]
    excerpt: Mapped[str | None]
    image_url: Mapped[str | None]
    language: Mapped[str | None]  # empty if undetected; None until recomputed after an upgrade
    people_count: Mapped[int]
    server_count: Mapped[int]
    max_score: Mapped[float]  # the score that it would have if every share were new; 0 if hidden
    last_shared_at: Mapped[datetime]
    latest_sharers: Mapped[list[int]]  # person ids, newest first
    daily_shares: Mapped[dict[str, int]]  # by ISO date
    sharing_domains: Mapped[int] = mapped_column(server_default="0")  # a fingerprint of the set
    # No two domains agree on its headline, so its own page decides.
    disputed: Mapped[bool] = mapped_column(server_default=false())
    visible: Mapped[bool]


class ArticleTerms(Base):
    """Search terms. In the article's row, PostgreSQL would index them again for every new count."""

    __tablename__ = "article_terms"

    id: Mapped[Id] = mapped_column(ForeignKey("articles.id", ondelete="CASCADE"), autoincrement=False)
    terms: Mapped[str]  # empty while it is invisible


class ArticlePage(Base):
    """What an article's own page says of itself. A row is added when the page is to be read."""

    __tablename__ = "article_pages"

    key: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    tried: Mapped[list[str]]  # the addresses queued so far, with `url` last
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # None once it is read, or given up
    attempts: Mapped[int] = mapped_column(default=0)
    title: Mapped[str | None]  # None if it was not read, or was not the article
    excerpt: Mapped[str | None]
    image_url: Mapped[str | None]
    # Without Open Graph the title is the document's, which only replaces a bare address.
    is_open_graph: Mapped[bool] = mapped_column(default=False)


class DirtyArticle(Base):
    """An article whose shares have changed since its totals were last computed."""

    __tablename__ = "dirty_articles"

    article_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)


class Share(Base):
    """An item of one shared feed. Ids rise in the order that the hub first saw the shares."""

    __tablename__ = "shares"
    __table_args__ = (
        Index(None, "feed_id", "shared_at"),
        Index(None, "person_id", "shared_at", "article_id"),
        Index(None, "article_id", "shared_at", "person_id", "feed_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    feed_id: Mapped[int] = mapped_column(ForeignKey("shared_feeds.id", ondelete="CASCADE"))
    person_id: Mapped[int]  # the feed's
    # Only SQLite enforces this key. PostgreSQL would lock the article, and so write its page, for each share.
    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id"))
    shared_at: Mapped[datetime]  # the same on each of a person's shares of one article
    url: Mapped[str]
    title: Mapped[str]
    excerpt: Mapped[str | None]
    image_url: Mapped[str | None]
    copy_url: Mapped[str | None]  # the item's link: the person's own copy
    guid: Mapped[str | None]  # the item's id, unless that is its link
    details: Mapped[str | None]  # the rest of its card as JSON, if there is more
    variant: Mapped[str | None]  # of an alert or an episode, as for a web feed's item
    topics: Mapped[str | None]  # the item's categories, one to a line
    remark: Mapped[str | None]  # the sharer's own words


class DepartedShare(Base):
    """A share that has left a followed feed. If it returns it takes its old id, and so is not new again."""

    __tablename__ = "departed_shares"

    id: Mapped[Id]
    share_id: Mapped[int] = mapped_column(index=True)
    digest: Mapped[int] = mapped_column(index=True)  # a hash of the feed's name and the articleKey
    left_at: Mapped[datetime | None] = mapped_column(index=True)  # roughly: the previous aggregation


class Trend(Base):
    """One place in a window's stored ranking."""

    __tablename__ = "trends"

    window: Mapped[str] = mapped_column(primary_key=True)
    language: Mapped[str] = mapped_column(primary_key=True, default="")  # empty for all
    most_shared: Mapped[bool] = mapped_column(primary_key=True, default=False)  # by people, and not by score
    place: Mapped[int] = mapped_column(primary_key=True)
    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id", ondelete="CASCADE"), index=True)
    people_count: Mapped[int]
    server_count: Mapped[int]
    domain_count: Mapped[int]
    last_shared_at: Mapped[datetime]

    article: Mapped[Article] = relationship(lazy="joined", innerjoin=True, viewonly=True)


class Listing(Base):
    """A listed server's part of the public documents, as JSON that is ready to be joined."""

    __tablename__ = "listings"

    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id", ondelete="CASCADE"), primary_key=True)
    updated_at: Mapped[datetime]
    server_json: Mapped[str]
    # Comma-separated objects, with no brackets. The hub's own server has none stored, since its people
    # change one at a time.
    people_json: Mapped[str]


class Document(Base):
    """When a list document last changed. Small ones, such as the rankings, keep their content here too."""

    __tablename__ = "documents"

    name: Mapped[str] = mapped_column(primary_key=True)
    updated_at: Mapped[datetime]
    content: Mapped[str | None]


class CrawlRun(Base):
    """Statistics of one crawl."""

    __tablename__ = "crawl_runs"

    id: Mapped[Id]
    started_at: Mapped[datetime] = mapped_column(index=True)
    seconds: Mapped[float]
    servers: Mapped[int]
    servers_failed: Mapped[int]
    feeds: Mapped[int]
    feeds_changed: Mapped[int]
    feeds_failed: Mapped[int]
