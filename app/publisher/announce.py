"""Telling the world of a new edition: the operator's upload command, and a nudge to each hub."""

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

NUDGE_SECONDS = 45  # the hub reads three documents before it answers
UPLOAD_SECONDS = 600

_UPLOAD = "upload"
_FINAL_REFUSALS = ("rejected", "blocked", "invalid_server")
_MEANINGS = {
    "pending": "the application is waiting for a moderator.",
    "listed": "the server is listed.",
    "delisted": "the server has left, and its listing is erased.",
    "withdrawn": "the server has no application there.",
    "suspended": "the server is suspended.",
}
_MOST_WARNINGS = 5


class Outcome(NamedTuple):
    words: str
    ok: bool
    settled: bool  # sending the same again would be no use


def announce(config: Config, state: State, edition: str, updated_at: object) -> list[Outcome]:
    """Whatever has not taken this edition yet is tried, and again at the next run if it fails.

    `updated_at` is that of `shares.json`.
    """
    outcomes = []
    if config.upload and state.get(_UPLOAD) != edition:
        outcomes.append(_upload(config))
        if not outcomes[-1].ok:
            return outcomes
        state.set(_UPLOAD, edition)
    hubs = [hub for hub in config.hubs if state.get(hub) != edition]
    with ThreadPoolExecutor() as pool:
        for hub, outcome in zip(
            hubs, pool.map(lambda hub: _nudge(hub, config, updated_at), hubs), strict=True
        ):
            outcomes.append(outcome._replace(words=f"{hub}: {outcome.words}"))
            state.set(hub, edition if outcome.settled else None)
    return outcomes


def _upload(config: Config) -> Outcome:
    assert config.upload
    try:
        status = subprocess.run(
            config.upload,
            shell=True,
            cwd=config.file.parent,
            stdin=subprocess.DEVNULL,
            timeout=UPLOAD_SECONDS,
        ).returncode
    except subprocess.TimeoutExpired:
        return _to_retry(f"The upload took more than {UPLOAD_SECONDS // 60} minutes, so no hub was nudged.")
    if status:
        return _to_retry(f"The upload command exited with status {status}, so no hub was nudged.")
    return Outcome("Uploaded the folder.", True, True)


def _nudge(hub: str, config: Config, updated_at: object) -> Outcome:
    try:
        with Client(NUDGE_SECONDS) as client:
            # A redirect would turn the POST into a GET.
            answer = client.ask(
                "POST", f"{hub}/api/register", json={"server": config.server}, allow_redirects=False
            )
    except FetchError as error:
        return _to_retry(f"the nudge did not arrive: {error}.")
    said: JsonObject = {}
    with suppress(ValueError, TypeError, RecursionError):
        said = dict(json.loads(answer.read()))
    status, reason = said.get("status"), _line(said.get("reason", ""))
    if answer.status in (200, 202) and isinstance(status, str):
        return _unseen(config, said, updated_at) or _accepted(hub, config, status, reason, said)
    if said.get("error") in _FINAL_REFUSALS:
        again = " rssnetwork publish --apply-again does both." if said["error"] == "rejected" else ""
        return Outcome(reason + again, False, True)
    if answer.status == 422:
        return _to_retry(f"it cannot read the files. {reason}")
    return _to_retry(
        f"the nudge was not taken: {answer.complaint}. {reason or 'Is this the address of a hub?'}"
    )


def _unseen(config: Config, said: JsonObject, updated_at: object) -> Outcome | None:
    """A hub accepts a server whose `shares.json` is missing or stale, and would not look again for a day."""
    if not config.listed:
        return None
    warnings = said.get("warnings")
    if any(
        ROSTER in each and "not found" in each
        for each in map(str, warnings if isinstance(warnings, list) else ())
    ):
        return _to_retry(
            f"it finds no {roster_url(config.shares_url)}, so nobody is listed."
            " Check that your web server serves /shares/ from the folder."
        )
    if said.get("sharesUpdatedAt", updated_at) != updated_at:  # static hosts take minutes to show a change
        return _to_retry(f"it still sees an earlier {ROSTER}.")._replace(ok=True)
    return None


def _accepted(hub: str, config: Config, status: str, reason: str, said: JsonObject) -> Outcome:
    if status != "suspended" and (status in ("pending", "listed")) != config.listed:
        state = "missing, or as one that has left" if config.listed else "still asking to be listed"
        return _to_retry(
            f"it sees the record as {state}. Check that https://{config.server}/ serves the folder."
        )
    words = [_MEANINGS.get(status, f"its status is {_line(status)}.")]
    if status == "pending":
        words.append(f"See {hub}/status/{config.server}.html")
    with suppress(KeyError, TypeError, ValueError):  # other hubs need not say
        wait = datetime.fromisoformat(said["nextCrawlAt"]) - datetime.now(UTC)
        words.append(
            f"Its feeds will be read {f'in {duration(wait)}' if wait.total_seconds() > 30 else 'now'}."
        )
    if isinstance(warnings := said.get("warnings"), list):
        words += map(_line, warnings[:_MOST_WARNINGS])
    return Outcome(" ".join([*words, reason if status == "suspended" else ""]).strip(), True, True)


def _to_retry(words: str) -> Outcome:
    return Outcome(f"{words} The next run tries again.", False, False)


def _line(text: object) -> str:
    """A hub's words reach a terminal, so they lose their control characters."""
    return " ".join(clean(str(text)).split())[:1000]
