"""A little disk space held back, so that the site can start, and serve pages, on a disk that is full.

SQLite cannot even read until it has made a 32 KB index file beside the database.
"""

import logging
import os
import shutil
from pathlib import Path

from sqlalchemy import make_url

from app.hub import make_data_dir
from app.settings import Settings

_BYTES = 256 * 1024

log = logging.getLogger(__name__)


def keep_or_spend_reserve(settings: Settings) -> None:
    """Call before the site opens its database."""
    if not settings.database.startswith("sqlite"):
        return
    make_data_dir(settings)
    reserve = Path(f"{make_url(settings.database).database}.reserve")
    free = shutil.disk_usage(reserve.parent).free
    if free < _BYTES and reserve.exists():
        reserve.unlink(missing_ok=True)
        log.error("The disk of %s is full. Pages are served, but little can be stored.", reserve.parent)
    elif free > 16 * _BYTES and not reserve.exists():
        reserve.write_bytes(os.urandom(_BYTES))  # zeros would take no room where files are compressed
