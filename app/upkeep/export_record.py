"""Which folders the hub has kept an export in, so that it can empty one that it no longer maintains.

The record is a file in the data folder: paths belong to one machine, and a restore must not roll them back.
"""

import json
import logging
import os
from pathlib import Path

from app.settings import PREFIX, Settings
from app.upkeep.export_folder import ExportFolder

_RECORD = "export-folders.json"
# What the example proxies serve. Versions that kept no record may have left an export there.
_USUAL_FOLDER = Path("/var/www/rssnetwork")

log = logging.getLogger(__name__)


def remember_export(settings: Settings) -> None:
    """Call before writing to the folder that the settings name."""
    _save(settings, _recorded(settings) | _maintained(settings))


def clear_abandoned_exports(settings: Settings) -> None:
    """A folder that cannot be cleared stays in the record, and is tried again next time."""
    remaining = _maintained(settings)
    for path in _recorded(settings):
        try:
            if path.resolve() not in remaining and path.is_dir():
                with (folder := ExportFolder(path)).locked():
                    if folder.remove_all_but(()):
                        log.warning("Removed the export in %s, since %sEXPORT_DIR has changed", path, PREFIX)
        except OSError as error:
            log.error("Could not remove the outdated export in %s: %s", path, error.strerror)
            remaining.add(path)
    try:
        _save(settings, remaining)
    except OSError as error:  # the site must start even on a full disk
        log.error("Could not write %s: %s", settings.data_dir / _RECORD, error.strerror)


def _maintained(settings: Settings) -> set[Path]:
    return {settings.export_dir.resolve()} if settings.export_dir else set()


def _recorded(settings: Settings) -> set[Path]:
    try:
        record = json.loads((settings.data_dir / _RECORD).read_bytes())
        owner, folders = Path(record["data_dir"]), set(map(Path, record["folders"]))
        # A copy of a data folder, made to try something out, must leave the original's export alone.
        is_copy = owner.resolve() != settings.data_dir.resolve() and (owner / _RECORD).exists()
    except (OSError, ValueError, LookupError, TypeError):
        return {_USUAL_FOLDER} if ExportFolder(_USUAL_FOLDER).has_pages_of(settings.base_url) else set()
    return set() if is_copy else folders


def _save(settings: Settings, folders: set[Path]) -> None:
    file = settings.data_dir / _RECORD
    record = {"data_dir": str(settings.data_dir.resolve()), "folders": sorted(map(str, folders))}
    content = json.dumps(record).encode()
    if not file.exists() or file.read_bytes() != content:
        draft = file.with_name(f".{_RECORD}.{os.getpid()}")  # workers may race
        try:
            draft.write_bytes(content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
