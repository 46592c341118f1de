"""Atomic replacement of files that a web server is serving."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

DRAFT = ".rssnetwork-draft"


def replace_file(file: Path, content: Iterable[bytes]) -> bool:
    """Replace the file atomically. If the content is unchanged, leave it alone and return False.

    The temporary file has a fixed name, so callers must not write to one folder concurrently.
    """
    make_public_folder(file.parent)
    draft = file.with_name(DRAFT)
    try:
        with draft.open("wb") as output:
            output.writelines(content)
            output.flush()
            filecmp.clear_cache()
            if file.exists() and filecmp.cmp(draft, file, shallow=False):
                return False
            os.fsync(output.fileno())
        draft.chmod(0o644)  # for the web server, whatever our umask
        if file.exists():
            # nginx derives its ETag from the size and the mtime in whole seconds, so the mtime must advance.
            mtime = max(draft.stat().st_mtime, int(file.stat().st_mtime) + 1)
            os.utime(draft, (mtime, mtime))
        draft.replace(file)
        return True
    finally:
        draft.unlink(missing_ok=True)


def make_public_folder(folder: Path) -> None:
    """Create the folder and any missing parents, world-readable whatever the umask."""
    if not folder.exists():
        make_public_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
