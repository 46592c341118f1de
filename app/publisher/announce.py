"""Announces changed output: runs the operator's upload command, then nudges each hub."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from app.fetch.errors import FetchError
from app.formatting import duration
from app.protocol.documents import ROSTER, roster_url
from app.protocol.fields import JsonObject, clean
from app.publisher.client import Client
from app.publisher.config import Config
from app.publisher.state import State

NUDGE_TIMEOUT = 45  # the hub reads three documents before it answers
UPLOAD_TIMEOUT = 600

_UPLOAD_KEY = "upload"
_FINAL_REFUSALS = ("rejected", "blocked", "invalid_server")
_STATUS_MESSAGES = {
    "pending": "the application is waiting for a moderator.",
    "listed": "the server is listed.",
    "delisted": "the server has left, and its listing is erased.",
    "withdrawn": "the server has no application there.",
    "suspended": "the server is suspended.",
}
_MAX_WARNINGS = 5


class Outcome(NamedTuple):
    """The result of the upload or of one nudge."""

    message: str
    ok: bool
    final: bool  # a retry would not help


def announce(config: Config, state: State, digest: str, updated_at: object) -> list[Outcome]:
    """Upload and nudge, skipping any step already done for this output. The next run retries failures.

    `digest` identifies the folder's contents, and `updated_at` is that of `shares.json`.
    """
    outcomes = []
    if config.upload and state.get(_UPLOAD_KEY) != digest:
        outcomes.append(_upload(config))
        if not outcomes[-1].ok:
            return outcomes
        state.set(_UPLOAD_KEY, digest)
    hubs = [hub for hub in config.hubs if state.get(hub) != digest]
    with ThreadPoolExecutor() as pool:
        for hub, outcome in zip(
            hubs, pool.map(lambda hub: _nudge(hub, config, updated_at), hubs), strict=True
        ):
            outcomes.append(outcome._replace(message=f"{hub}: {outcome.message}"))
            state.set(hub, digest if outcome.final else None)
    return outcomes


def _upload(config: Config) -> Outcome:
    assert config.upload
    try:
        status = subprocess.run(
            config.upload,
            shell=True,
            cwd=config.file.parent,
            stdin=subprocess.DEVNULL,
            timeout=UPLOAD_TIMEOUT,
        ).returncode
    except subprocess.TimeoutExpired:
        return _retry(f"The upload took more than {UPLOAD_TIMEOUT // 60} minutes, so no hub was nudged.")
    if status:
        return _retry(f"The upload command exited with status {status}, so no hub was nudged.")
    return Outcome("Uploaded the folder.", True, True)


def _nudge(hub: str, config: Config, updated_at: object) -> Outcome:
    try:
        with Client(NUDGE_TIMEOUT) as client:
            # A redirect would turn the POST into a GET.
            response = client.fetch(
                "POST", f"{hub}/api/register", json={"server": config.server}, allow_redirects=False
            )
    except FetchError as error:
        return _retry(f"the nudge did not arrive: {error}.")
    body: JsonObject = {}
    with suppress(ValueError, TypeError, RecursionError):
        body = dict(json.loads(response.read()))
    status, reason = body.get("status"), _line(body.get("reason", ""))
    if response.status in (200, 202) and isinstance(status, str):
        return _check_roster_seen(config, body, updated_at) or _accepted(hub, config, status, reason, body)
    if body.get("error") in _FINAL_REFUSALS:
        again = " rssnetwork publish --apply-again does both." if body["error"] == "rejected" else ""
        return Outcome(reason + again, False, True)
    if response.status == 422:
        return _retry(f"it cannot read the files. {reason}")
    return _retry(
        f"the nudge was not taken: {response.status_message}. {reason or 'Is this the address of a hub?'}"
    )


def _check_roster_seen(config: Config, body: JsonObject, updated_at: object) -> Outcome | None:
    """A retry if the hub sees a missing or stale `shares.json`, or None.

    A hub accepts such a server, and would not look again for a day.
    """
    if not config.listed:
        return None
    warnings = body.get("warnings")
    if any(
        ROSTER in each and "not found" in each
        for each in map(str, warnings if isinstance(warnings, list) else ())
    ):
        return _retry(
            f"it finds no {roster_url(config.shares_url)}, so nobody is listed."
            " Check that your web server serves /shares/ from the folder."
        )
    if body.get("sharesUpdatedAt", updated_at) != updated_at:  # static hosts take minutes to show a change
        return _retry(f"it still sees an earlier {ROSTER}.")._replace(ok=True)
    return None


def _accepted(hub: str, config: Config, status: str, reason: str, body: JsonObject) -> Outcome:
    if status != "suspended" and (status in ("pending", "listed")) != config.listed:
        state = "missing, or as one that has left" if config.listed else "still asking to be listed"
        return _retry(
            f"it sees the record as {state}. Check that https://{config.server}/ serves the folder."
        )
    parts = [_STATUS_MESSAGES.get(status, f"its status is {_line(status)}.")]
    if status == "pending":
        parts.append(f"See {hub}/status/{config.server}.html")
    with suppress(KeyError, TypeError, ValueError):  # other hubs may omit it
        wait = datetime.fromisoformat(body["nextCrawlAt"]) - datetime.now(UTC)
        parts.append(
            f"Its feeds will be read {f'in {duration(wait)}' if wait.total_seconds() > 30 else 'now'}."
        )
    if isinstance(warnings := body.get("warnings"), list):
        parts += map(_line, warnings[:_MAX_WARNINGS])
    return Outcome(" ".join([*parts, reason if status == "suspended" else ""]).strip(), True, True)


def _retry(message: str) -> Outcome:
    return Outcome(f"{message} The next run tries again.", False, False)


def _line(text: object) -> str:
    """A hub's text as one line, without control characters, since it reaches a terminal."""
    return " ".join(clean(str(text)).split())[:1000]
