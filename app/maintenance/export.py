"""The static export: the protocol's public documents and the server pages, written as files.

The site's own views render them, so the bytes match what the site serves.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

from flask import Flask
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.browse.articles import SHARES_ON_SERVER_PAGE, latest_on_server
from app.errors import HubError
from app.formatting import counted
from app.maintenance.export_folder import ExportFolder, remember_export
from app.models.directory import Document, Listing, Server
from app.models.state import hub_state
from app.web.context import hub_of
from app.web.templating import asset_files

log = logging.getLogger(__name__)


@dataclass
class ExportStats:
    written: int = 0
    unchanged: int = 0
    removed: int = 0

    def __str__(self) -> str:
        written = counted(self.written, "file")
        return f"Wrote {written}, removed {self.removed:,} and left {self.unchanged:,} unchanged."


class Exporter:
    """Keeps a folder up to date. It remembers what it wrote, so an idle update costs one small query."""

    def __init__(self, app: Flask, folder: Path) -> None:
        self._app, self._hub, self._folder = app, hub_of(app), ExportFolder(folder)
        self._is_maintained = folder == self._hub.settings.export_dir
        self._generation: int | None = None
        self._stamps: dict[str, object] = {}

    def update(self) -> ExportStats:
        stats = ExportStats()
        with self._hub.db.read() as session:
            # A command that was run without the setting may have cleared the folder.
            if hub_state(session).generation == self._generation and self._folder.has("/people.json"):
                return stats
        with self._folder.locked():
            with self._hub.db.read() as session:
                generation, stamps = hub_state(session).generation, _stamps(session)
            # Remove first, so that a full disk cannot keep a suspended server's page up.
            stats.removed = self._folder.remove_all_but(stamps)
            try:
                if self._is_maintained:
                    remember_export(self._hub.settings)
                for path, stamp in stamps.items():
                    self._update_file(path, stamp, stats)
            except OSError:
                # An outdated file may name people who have left. Without it, the proxy asks the hub.
                self._folder.remove_all_but(path for path in stamps if self._stamps.get(path) == stamps[path])
                raise
        self._generation, self._stamps = generation, stamps
        return stats

    def _update_file(self, path: str, stamp: object, stats: ExportStats) -> None:
        known = self._stamps.get(path) == stamp
        if not self._folder.can_hold(path):
            if not known:
                log.warning("%s is not exported: the name is too long for a file", path)
        elif (known and self._folder.has(path)) or not self._write(path):
            stats.unchanged += 1
        else:
            stats.written += 1
        self._stamps[path] = stamp

    def _write(self, path: str) -> bool:
        """Render a path and write it if it changed, bypassing the page cache, which may be 0.5 s behind."""
        with (
            self._app.test_request_context(path, base_url=self._hub.settings.base_url),
            self._app.full_dispatch_request() as response,
        ):
            if response.status_code == 404:
                return False  # just deleted; the next update removes its file
            if response.status_code != 200:
                raise HubError(f"Could not export {path}: the site answers {response.status}.")
            return self._folder.write(path, response.iter_encoded())


def _stamps(session: Session) -> dict[str, object]:
    """Map each exported path to a value that changes with its content. Lists come after what they name."""
    stamps: dict[str, object] = {path: path for path, _ in asset_files().values()}
    servers = select(Server.id, Server.name, Server.state_since, Listing.updated_at).outerjoin(Listing)
    for id, name, state_since, updated_at in session.execute(servers).all():
        stamps[f"/status/{name}.json"] = state_since
        if updated_at:
            shares = tuple(map(tuple, latest_on_server(session, id, SHARES_ON_SERVER_PAGE)))
            stamps[f"/servers/{name}.json"], stamps[f"/servers/{name}.html"] = (
                updated_at,
                hash((updated_at, shares)),
            )
    for name in ("servers", "people"):
        stamps[f"/{name}.json"] = session.get_one(Document, name).updated_at
    return stamps
