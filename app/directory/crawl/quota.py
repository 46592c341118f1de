"""Keeping each server's shares within its quota. The oldest are removed first."""

import logging
from collections import Counter

from sqlalchemy import bindparam, select, update

from app.directory.people_mirror import remove_shares, stored_bytes_of
from app.directory.shared_feed import Item
from app.directory.unsettled import SHARES_PER_WRITE
from app.hub import Hub
from app.models.directory import Server, Share, SharedFeed
from app.models.in_list import among
from app.models.state import mark_changed

_TRIMMED_TO = 0.95  # of the quota, so that not every batch needs a trim

log = logging.getLogger(__name__)


def trim_servers(hub: Hub) -> None:
    quota = hub.settings.server_quota_mb * 10**6
    with hub.db.read() as session:
        over = session.execute(
            select(Server.id, Server.name, Server.stored_bytes).where(Server.stored_bytes > quota)
        ).all()
    for server_id, name, stored in over:
        log.warning(
            "%s is over its quota of %s MB, so its oldest shares go", name, hub.settings.server_quota_mb
        )
        excess = stored - int(quota * _TRIMMED_TO)
        while excess > 0 and (freed := _remove_oldest(hub, server_id, excess)):
            excess -= freed


def _remove_oldest(hub: Hub, server_id: int, excess: int) -> int:
    with hub.db.read() as session:  # the slow part, which needs no lock
        theirs = select(Share.id).join(SharedFeed).where(SharedFeed.server_id == server_id)
        oldest = session.scalars(theirs.order_by(Share.shared_at, Share.id).limit(SHARES_PER_WRITE)).all()
    with hub.db.write() as session:
        connection, ids, freed = session.connection(), [], Counter[int]()
        shares = select(Share.id, Share.feed_id, *(getattr(Share, name) for name in Item._fields))
        total = 0
        for id, feed_id, *item in connection.execute(
            shares.where(among(Share.id, oldest)).order_by(Share.shared_at, Share.id)
        ).all():
            ids.append(id)
            size = Item._make(item).stored_bytes
            freed[feed_id] += size
            if (total := total + size) >= excess:
                break
        remove_shares(session, among(Share.id, ids))
        if freed:
            shrink = update(SharedFeed).where(SharedFeed.id == bindparam("feed"))
            changes = [{"feed": feed_id, "freed": size} for feed_id, size in freed.items()]
            connection.execute(
                shrink.values(stored_bytes=SharedFeed.stored_bytes - bindparam("freed")), changes
            )
        server = update(Server).where(Server.id == server_id)
        connection.execute(
            server.values(stored_bytes=stored_bytes_of(session, server_id), trimmed_at=hub.now())
        )
        mark_changed(session)
    return total
