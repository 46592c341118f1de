"""Fetching and validating a server's record, profile and roster. No database access."""

import math
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Self

from app.directory.people_sync import RosterEntry
from app.directory.state_machine import Finding
from app.errors import BusyError
from app.fetch.errors import FetchError, HostBusyError, RedirectError
from app.fetch.policy import same_host_only
from app.fetch.response import FetchResponse, Validators
from app.formatting import clipped
from app.hub import Hub
from app.limits import LARGE_ROSTERS, ROSTER_DISK, Spool, parsing_slot
from app.protocol.documents import (
    MAX_PROFILE_BYTES,
    MAX_RECORD_BYTES,
    MAX_ROSTER_BYTES,
    PROFILE,
    RECORD,
    ROSTER,
    Profile,
    Record,
    RecordError,
    Roster,
    profile_url,
    read_profile,
    read_record,
    read_roster,
    record_url,
    roster_url,
)
from app.protocol.fields import MAX_WARNINGS, DocumentError

_SMALL_ROSTER_BYTES = 512 * 1024
_BEHIND_SIGN_IN = "If that is a sign-in page, open this file to everyone."


@dataclass(frozen=True)
class StoredState:
    """The stored record and validators from the last good read, for conditional requests."""

    record: Record
    validators: dict[str, Validators]
    staging_token: str | None = None

    def unconditional(self) -> "StoredState":
        return replace(
            self, validators={name: each.unconditional() for name, each in self.validators.items()}
        )

    def while_staging(self, token: str | None) -> "StoredState":
        """This state without the roster's validators, since partly staged rows match no roster.

        Returns it unchanged if `token` is None.
        """
        if token is None:
            return self
        return StoredState(
            self.record, {name: each for name, each in self.validators.items() if name != ROSTER}, token
        )


@dataclass
class ServerDocuments:
    """The result of reading a server.

    Close it, or use it in a `with`: a large roster holds the `LARGE_ROSTERS` slot.
    """

    server: str
    read_at: datetime  # when reading began
    record: Record | None = None
    record_missing: bool = False
    roster_missing: bool = False
    profile: Profile | None = None  # None also when it has not changed
    roster: Roster | None = None  # likewise
    validators: dict[str, Validators] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    refusal: FetchResponse | None = None  # a 429 or a Retry-After, which ended the read
    unparsed: dict[str, bytes] = field(default_factory=dict)
    staging_token: str | None = None  # the token that staging this roster set on the server
    slot: ExitStack | None = None  # holds the slot of LARGE_ROSTERS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the roster, and its slot."""
        self.roster, self.unparsed = None, {}
        self.__dict__.pop("entries", None)
        if self.slot:
            self.slot.close()

    @cached_property
    def entries(self) -> list[RosterEntry]:
        return [RosterEntry(self.server, person) for person in (self.roster.people if self.roster else ())]

    @property
    def finding(self) -> Finding:
        if self.record_missing:
            return Finding.MISSING
        if self.problems or self.record is None:
            return Finding.FAILED
        return Finding.VALID if self.record.shares_url else Finding.LEFT

    @property
    def warnings(self) -> list[str]:
        return [warning for part in (self.profile, self.roster) if part for warning in part.warnings]

    @property
    def handle_by_warning(self) -> dict[str, str]:
        return self.roster.handle_by_warning if self.roster else {}


def read_documents(
    hub: Hub, server: str, max_warnings: int = MAX_WARNINGS, may_be_leaving: bool = False
) -> ServerDocuments:
    """Fetch and validate a server's documents, unconditionally."""
    found = fetch_documents(hub, server, may_be_leaving=may_be_leaving)
    try:
        with parsing_slot(0 if found.slot else sum(map(len, found.unparsed.values()))):
            return validate(found, max_warnings)
    except BaseException:
        found.close()
        raise


def fetch_documents(
    hub: Hub,
    server: str,
    known: StoredState | None = None,
    for_crawl: bool = False,
    may_be_leaving: bool = False,
) -> ServerDocuments:
    """Fetch a server's documents.

    The profile and roster are parsed later by `validate`, which may run on another thread.
    """
    reader = _Reader(hub, ServerDocuments(server, hub.now()), for_crawl, for_crawl or may_be_leaving)
    try:
        with hub.fetcher.keep_alive(server):
            record = reader.record(known)
            if record.shares_url:
                validators = (
                    known.validators if known and known.record.shares_url == record.shares_url else {}
                )
                with hub.fetcher.keep_alive(record.shares_url.removeprefix("https://")):
                    reader.profile_and_roster(record.shares_url, validators)
    except DocumentError as error:
        reader.found.problems += error.problems
    except BaseException:
        reader.found.close()
        raise
    return reader.found


def validate(found: ServerDocuments, max_warnings: int = MAX_WARNINGS) -> ServerDocuments:
    """Parse the fetched profile and roster into `found`, collecting any problems."""
    shares_url = found.record.shares_url if found.record else None
    while shares_url and found.unparsed:
        name = next(iter(found.unparsed))
        try:
            if name == PROFILE:
                found.profile = read_profile(found.unparsed.pop(name), found.server, shares_url)
            else:
                found.roster = read_roster(found.unparsed.pop(name), found.server, shares_url, max_warnings)
        except DocumentError as error:
            found.problems += error.problems
    return found


@dataclass
class _Reader:
    hub: Hub
    found: ServerDocuments
    for_crawl: bool
    may_be_leaving: bool  # so a record that cannot be read may have been removed on purpose

    def record(self, known: StoredState | None) -> Record:
        url, previous = record_url(self.found.server), known.validators.get(RECORD) if known else None
        response = self._get(RECORD, url, MAX_RECORD_BYTES, previous)
        self.found.record_missing = response.missing
        if known and previous and response.is_unchanged(previous):
            self.found.record = known.record
        elif problem := _page_problem(RECORD, url, response):
            raise DocumentError(problem + self._removal_hint("Single-page hosts answer with a page"))
        elif response.ok:
            self.found.record = self._parse_record(response.body)
        elif response.status == 403:
            raise DocumentError(
                _status_problem(RECORD, url, response) + self._removal_hint("Hosts such as S3 answer 403")
            )
        else:
            raise DocumentError(_status_problem(RECORD, url, response))
        return self.found.record

    def _parse_record(self, body: bytes) -> Record:
        try:
            return read_record(body, self.found.server)
        except RecordError as error:
            self.found.problems += error.problems
            return Record(None if self.for_crawl else error.shares_url)

    def _removal_hint(self, host_behaviour: str) -> str:
        return self.may_be_leaving * (
            f" {host_behaviour} for a file that was removed, so the hub cannot tell that it is gone."
            ' To leave, publish the record with "listed": false.'
        )

    def profile_and_roster(self, shares_url: str, known: dict[str, Validators]) -> None:
        for name, url, limit in (
            (PROFILE, profile_url(shares_url), MAX_PROFILE_BYTES),
            (ROSTER, roster_url(shares_url), MAX_ROSTER_BYTES),
        ):
            previous = known.get(name)
            response = self._get(name, url, limit, previous)
            if previous and response.is_unchanged(previous):
                continue
            if problem := _page_problem(name, url, response):
                self.found.problems.append(problem)
            elif response.ok:
                self.found.unparsed[name] = response.body
            elif name == ROSTER and response.missing:
                self.found.roster_missing = True
                self.found.roster = Roster(warnings=[f"{ROSTER}: {url} was not found, so nobody is listed."])
            elif self.found.refusal:
                raise DocumentError(_status_problem(name, url, response))
            else:
                self.found.problems.append(_status_problem(name, url, response))

    def _get(self, name: str, url: str, limit: int, previous: Validators | None) -> FetchResponse:
        response = self._download(name, url, limit, previous)
        if response.cut:
            size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
            too_large = f"{name}: it is larger than {size}; make it smaller."
            raise DocumentError(_page_problem(name, url, response) or too_large)
        if response.ok or response.status == 304:
            self.found.validators[name] = response.validators(previous or Validators())
        self.found.refusal = response if response.asks_for_backoff(self.hub.now()) else None
        return response

    def _download(self, name: str, url: str, limit: int, previous: Validators | None) -> FetchResponse:
        with closing(Spool(ROSTER_DISK, self.hub.settings.data_dir, _SMALL_ROSTER_BYTES)) as spool:
            try:
                response = self._fetch(name, url, limit, previous, spool.write)
            except BusyError:
                if not self.for_crawl:
                    raise
            else:
                if response.cut:
                    return response
                if spool.is_large:
                    self._take_slot()
                spool.file.seek(0)
                return replace(response, body=spool.file.read())
        # The spool is full, perhaps with visitors' downloads. That must not fail a listed server's crawl.
        self._take_slot()
        return self._fetch(name, url, limit, previous)

    def _take_slot(self) -> None:
        self.found.slot = ExitStack()
        self.found.slot.enter_context(LARGE_ROSTERS.slot(timeout=math.inf if self.for_crawl else None))

    def _fetch(
        self,
        name: str,
        url: str,
        limit: int,
        previous: Validators | None,
        write_to: Callable[[bytes], None] | None = None,
    ) -> FetchResponse:
        try:
            return self.hub.fetcher.get(
                url,
                limit,
                accept="application/json, */*;q=0.5",
                known=previous,
                check_redirect=same_host_only(url),
                write_to=write_to,
            )
        except HostBusyError:
            raise
        except RedirectError as error:
            raise DocumentError(f"{name}: {url} could not be read: {error}. {_BEHIND_SIGN_IN}") from error
        except FetchError as error:
            raise DocumentError(f"{name}: {url} could not be read: {error}.") from error


def _status_problem(name: str, url: str, response: FetchResponse) -> str:
    if response.status == 429:
        advice = "exempt this file from the host's rate limit, or try again later"
    elif response.status >= 500:
        advice = "the web server is failing, so look in its error log and try again"
    elif response.status in (401, 403):
        advice = "check that the file is there, and open to everyone without signing in"
    else:
        advice = "publish the document there, open to everyone"
    return f"{name}: {response.error_message} for {url}; {advice}."


def _page_problem(name: str, url: str, response: FetchResponse) -> str | None:
    """What to say if a web page came in place of the document."""
    if response.cut:  # its body was not kept
        is_page = "html" in (response.content_type or "")
    else:
        is_page = response.body[:1024].removeprefix(BOM_UTF8).lstrip().startswith(b"<")
    if not (response.ok and is_page):
        return None
    if response.url != url:
        target = clipped(response.url.partition("?")[0], 200)
        return f"{name}: {url} redirects to an HTML page, {target}, and not to JSON. {_BEHIND_SIGN_IN}"
    return (
        f"{name}: {url} is an HTML page, not JSON; have the web server send the file itself at that address."
    )
