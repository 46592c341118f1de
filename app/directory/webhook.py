"""Notifying moderators, through the optional webhook, of anything new that needs a decision."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.db.sql import due_condition
from app.fetch.errors import FetchError
from app.hub import Hub
from app.models.moderation import Notice

RETRY_AFTER = timedelta(minutes=10)
_MAX_LINES = 15

log = logging.getLogger(__name__)


def queue_notification(session: Session, now: datetime, text: str) -> None:
    """Queue one line of text. It may name hosts and handles, but must never hold untrusted free text."""
    session.add(Notice(created_at=now, send_at=now, text=text))


def send_notifications(hub: Hub) -> None:
    """Send all queued lines as one message. They are retried until the webhook accepts them."""
    now, url = hub.now(), hub.settings.webhook_url
    due = (
        select(Notice.id, Notice.text)
        .where(due_condition(Notice.send_at, now, RETRY_AFTER))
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
    # Mattermost and Discord treat the end of x-@channel.example.org as a mention.
    lines = [line.replace("@", " at ") for line in lines]
    console = f"{hub.settings.base_url}/admin"
    more = [f"…and {len(lines) - _MAX_LINES} more."] if len(lines) > _MAX_LINES else []
    text = "\n".join([*lines[:_MAX_LINES], *more])[:1700] + f"\n{console}"
    try:
        # Slack-compatible services show `text`; Discord shows `content`.
        response = hub.fetcher.post_json(
            url, {"text": text, "content": text, "notices": lines, "url": console}
        )
    except FetchError as error:
        log.warning("The webhook failed: %s", error)
        return False
    if not 200 <= response.status < 300:
        log.warning("The webhook failed: %s", response.error_message)
    return 200 <= response.status < 300
