"""Replacing the files that a web server is serving."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

DRAFT = ".rssnetwork-draft"


def replace_file(file: Path, content: Iterable[bytes]) -> bool:
    """In one step. Returns False, and leaves the file alone, if it is the same already.

    Callers take turns at a folder, which has room for one draft.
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
            # nginx makes its ETag of the size and the whole second.
            changed = max(draft.stat().st_mtime, int(file.stat().st_mtime) + 1)
            os.utime(draft, (changed, changed))
        draft.replace(file)
        return True
    finally:
        draft.unlink(missing_ok=True)


def make_public_folder(folder: Path) -> None:
    if not folder.exists():
        make_public_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
