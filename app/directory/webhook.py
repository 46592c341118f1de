"""Telling moderators, through the optional webhook, what newly needs a decision."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.db.sql import has_come
from app.fetch.errors import FetchError
from app.hub import Hub
from app.models.moderation import Notice

RETRY_AFTER = timedelta(minutes=10)
_MOST_LINES = 15

log = logging.getLogger(__name__)


def queue_notification(session: Session, now: datetime, text: str) -> None:
    """Queue a line. It may name hosts and handles, but never holds a stranger's free text."""
    session.add(Notice(created_at=now, send_at=now, text=text))


def send_notifications(hub: Hub) -> None:
    """Send all queued lines as one message. They are retried until the webhook accepts them."""
    now, url = hub.now(), hub.settings.webhook_url
    due = (
        select(Notice.id, Notice.text)
        .where(has_come(Notice.send_at, now, RETRY_AFTER))
        .order_by(Notice.id)
        .limit(1000)
    )
    with hub.db.read() as session:
        if session.execute(due).first() is None:
            return
    with hub.db.write() as session:
        waiting = dict(session.execute(due).all())
        session.execute(update(Notice).where(Notice.id.in_(waiting)).values(send_at=now + RETRY_AFTER))
    if waiting and (url is None or _deliver(hub, url, list(waiting.values()))):
        with hub.db.write() as session:
            session.execute(delete(Notice).where(Notice.id.in_(waiting)))


def _deliver(hub: Hub, url: str, lines: list[str]) -> bool:
    # Mattermost and Discord take the end of x-@channel.example.org for a mention.
    lines = [line.replace("@", " at ") for line in lines]
    console = f"{hub.settings.base_url}/admin"
    more = [f"…and {len(lines) - _MOST_LINES} more."] if len(lines) > _MOST_LINES else []
    text = "\n".join([*lines[:_MOST_LINES], *more])[:1700] + f"\n{console}"
    try:
        # Slack and its imitators show `text`; Discord shows `content`.
        reply = hub.fetcher.post_json(url, {"text": text, "content": text, "notices": lines, "url": console})
    except FetchError as error:
        log.warning("The webhook failed: %s", error)
        return False
    if not 200 <= reply.status < 300:
        log.warning("The webhook failed: %s", reply.complaint)
    return 200 <= reply.status < 300
