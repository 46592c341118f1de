"""robots.txt (RFC 9309), which governs the pages that are searched for feeds."""

import re
from collections.abc import Callable
from datetime import timedelta
from itertools import accumulate
from urllib.parse import unquote

from protego import Protego
from sqlalchemy import delete, select

from app.db.sql import is_due_time
from app.feeds.errors import ErrorCode, FeedError
from app.fetch.errors import AddressRefusedError, FetchError, RedirectError
from app.fetch.fetcher import PRODUCT
from app.fetch.response import LONGEST_RETRY_AFTER, FetchResponse
from app.hub import Hub
from app.limits import parsing_slot
from app.models.feeds import RobotsFile
from app.models.host_backoff import back_off, backoff_end, backoff_reason
from app.protocol.fields import clean
from app.protocol.urls import host_of, origin_of

ROBOTS_LIFETIME = timedelta(hours=1)
MAX_STORED = 200
_MAX_BYTES = 512 * 1024  # section 2.5 asks for at least 500 KiB
_LINE = re.compile(r"(?<![^\r\n]) *+(user[ -]?agent|allow|dis+al+ow) *+: *+([^\r\n#]*+)", re.IGNORECASE)
_TOKEN = re.compile(r"\*(?!\S)|[\w-]*+")
# Groups: the whole rule; the literal prefix of its path, which needs no decoding; and the rest.
_RULE = re.compile(r"^((?:Allow|Disallow): (/[A-Za-z0-9/_.~-]*+|)(.*))", re.MULTILINE)
_MAX_RULE_LENGTH = 32 * 1024  # characters of rules, for one address


def parse_rules(text: str) -> Protego:
    return Protego.parse(_our_rules(text))


def fetch_page(
    hub: Hub, url: str, limit: int, accept: str, check_url: Callable[[str], None] = lambda url: None
) -> FetchResponse:
    """Fetch a page, honouring its host's back-off. Raises FetchError, or whatever `check_url` raises."""

    def check(address: str) -> None:
        with hub.db.read() as session:
            if backoff_end(session, host_of(address), hub.now()):
                raise FetchError(backoff_reason(host_of(address)))
        check_url(address)

    check(url)
    response = hub.fetcher.get(
        url, limit, accept=accept, upgrade=True, check_redirect=lambda to: check(to.href)
    )
    if response.status == 429:
        with hub.db.write() as session:
            back_off(session, host_of(response.url), response.retry_at(hub.now()), hub.now())
    return response


class Robots:
    """The robots.txt rules for one feed search, cached as text, which is far smaller than parsed rules."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._rules: dict[str, str | None] = {}
        self._verdicts: dict[str, bool] = {}

    def allows(self, url: str) -> bool:
        origin = origin_of(url)
        if origin not in self._rules:
            self._rules[origin] = self._load_rules(origin)
        if (text := self._rules[origin]) is None:
            return False
        if url not in self._verdicts:
            self._hub.db.end_snapshot()
            with parsing_slot(len(text)):
                self._verdicts[url] = parse_rules(_rules_for(url, text)).can_fetch(url, PRODUCT)
        return self._verdicts[url]

    def require(self, url: str) -> None:
        if not self.allows(url):
            problem = "does not let" if self._rules[origin_of(url)] else "is failing, which does not let"
            raise FeedError(
                ErrorCode.ROBOTS_DISALLOWED,
                f"The robots.txt of {host_of(url)} {problem} the hub search {url} for feeds."
                " Give the feed's own address instead.",
            )

    def _load_rules(self, origin: str) -> str | None:
        """An origin's rules, or None on a server error, which disallows everything (section 2.3.1.4)."""
        with self._hub.db.read() as session:
            stored = session.get(RobotsFile, origin)
        if stored and not is_due_time(stored.expires_at, self._hub.now(), LONGEST_RETRY_AFTER):
            return stored.text
        url = f"{origin}/robots.txt"
        try:
            response = fetch_page(self._hub, url, _MAX_BYTES, "text/plain, */*;q=0.5")
        except RedirectError:  # counts as unavailable, which allows everything (section 2.3.1.2)
            response = FetchResponse(url, 404, {})
        except FetchError as error:
            code = ErrorCode.BAD_REQUEST if isinstance(error, AddressRefusedError) else ErrorCode.FETCH_FAILED
            raise FeedError(code, f"{host_of(origin + '/')} could not be read: {error}.") from error
        failing = response.status >= 500 or response.status == 429
        # Drop a truncated last rule, which would match too much.
        body = response.body.rpartition(b"\n")[0] if response.cut else response.body
        text = None if failing else _our_rules(clean(body.decode("utf-8-sig", "replace").replace("\t", " ")))
        now = self._hub.now()
        expires_at = response.retry_at(now) or now + (timedelta(minutes=5) if failing else ROBOTS_LIFETIME)
        with self._hub.db.write() as session:
            surplus = select(RobotsFile.origin).order_by(RobotsFile.expires_at.desc()).offset(MAX_STORED - 1)
            session.execute(delete(RobotsFile).where(RobotsFile.origin.in_(session.scalars(surplus).all())))
            session.merge(RobotsFile(origin=origin, text=text, expires_at=expires_at))
        return text


def _our_rules(text: str) -> str:
    """The rules of the groups that name our exact product token, or else those for `*` (section 2.2.1).

    Protego alone would copy each rule for each agent of its group, and would match "RSS" to our token.
    """
    rules: dict[str, list[str]] = {}
    agents: set[str] = set()
    in_rules = False
    for line in _LINE.finditer(text):
        if line[1][0] in "Uu":
            token = _TOKEN.match(line[2])[0].lower()  # type: ignore[index]
            agents, in_rules = set() if in_rules else agents, False
            if token in ("*", PRODUCT.lower()):
                agents.add(token)
                rules.setdefault(token, [])
        else:
            in_rules = True
            for agent in agents:
                rules[agent].append(f"{'Allow' if line[1][0] in 'Aa' else 'Disallow'}: {line[2]}")
    return "\n".join(["User-agent: *", *rules.get(PRODUCT.lower(), rules.get("*", []))])


def _rules_for(url: str, text: str) -> str:
    """The rules from `_our_rules` that could match an address, up to a size limit, literal ones first.

    Protego is slow on a full file, and one search checks many addresses.
    """
    path = unquote(url.removeprefix(origin_of(url)))
    is_pattern = {
        rule: bool(rest)
        for rule, start, rest in _RULE.findall(text)
        if path.startswith(start.removesuffix("index.html"))  # which Protego takes to allow its folder too
    }
    rules = sorted(is_pattern, key=is_pattern.__getitem__)
    fitting = sum(total <= _MAX_RULE_LENGTH for total in accumulate(map(len, rules)))
    return "\n".join(["User-agent: *", *rules[:fitting]])
