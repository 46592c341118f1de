"""robots.txt (RFC 9309), which governs the pages that are searched for feeds."""

import re
from datetime import timedelta

from protego import Protego

from app.fetch.errors import AddressRefusedError, FetchError
from app.fetch.fetcher import PRODUCT
from app.hub import Hub
from app.models.reading import RobotsFile
from app.protocol.fields import clean
from app.protocol.urls import host_of, origin_of
from app.reading.errors import Fault, ReadingError

ROBOTS_LIFETIME = timedelta(hours=1)
_MAX_BYTES = 512 * 1024  # section 2.5 asks for at least 500 KiB
_AGENT_LINE = re.compile(r"(?<![^\r\n]) *+user-agent *+: *+([\w-]++)[^\r\n]*+", re.IGNORECASE)


def parse_rules(text: str) -> Protego:
    """A group is ours by its whole product token (section 2.2.1). Protego would take "RSS" for it too."""

    def exact(line: re.Match[str]) -> str:
        return f"User-agent: {PRODUCT if line[1].lower() == PRODUCT.lower() else 'another'}"

    return Protego.parse(_AGENT_LINE.sub(exact, text))


class Robots:
    """The rules met during one search for a feed."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._rules: dict[str, Protego | None] = {}

    def allows(self, url: str) -> bool:
        origin = origin_of(url)
        if origin not in self._rules:
            text = self._text(origin)
            self._rules[origin] = None if text is None else parse_rules(text)
        rules = self._rules[origin]
        return rules is not None and rules.can_fetch(url, PRODUCT)

    def require(self, url: str) -> None:
        if not self.allows(url):
            problem = "does not let" if self._rules[origin_of(url)] else "is failing, which does not let"
            raise ReadingError(
                Fault.ROBOTS_DISALLOWED,
                f"The robots.txt of {host_of(url)} {problem} the hub search {url} for feeds."
                " Give the feed's own address instead.",
            )

    def _text(self, origin: str) -> str | None:
        """None when the server fails to say, which disallows everything (section 2.3.1.4)."""
        with self._hub.db.read() as session:
            stored = session.get(RobotsFile, origin)
        if stored and stored.expires_at > self._hub.now():
            return stored.text
        try:
            reply = self._hub.fetcher.get(f"{origin}/robots.txt", _MAX_BYTES, accept="text/plain, */*;q=0.5")
        except FetchError as error:
            fault = Fault.BAD_REQUEST if isinstance(error, AddressRefusedError) else Fault.FETCH_FAILED
            raise ReadingError(fault, f"{host_of(origin + '/')} could not be read: {error}.") from error
        failing = reply.status >= 500 or reply.status == 429
        body = reply.body.rpartition(b"\n")[0] if reply.cut else reply.body  # half a rule is another rule
        text = None if failing else clean(body.decode("utf-8-sig", "replace").replace("\t", " "))
        now = self._hub.now()
        expires_at = reply.retry_at(now) or now + (timedelta(minutes=5) if failing else ROBOTS_LIFETIME)
        with self._hub.db.write() as session:
            session.merge(RobotsFile(origin=origin, text=text, expires_at=expires_at))
        return text
