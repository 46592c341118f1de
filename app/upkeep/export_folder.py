"""The folder that an export fills, which may also hold other people's files."""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from app.files import make_public_folder, replace_file
from app.web.assets import asset_files

_OPENING = re.compile(rb'\{"version":\d+,"updatedAt":"[^"]+","server":"([^"]+)"')


class ExportFolder:
    """Paths are the site's, such as /servers.json."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One exporter at a time, so that an older document never lands on a newer one."""
        make_public_folder(self._root)
        handle = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    def can_hold(self, path: str) -> bool:
        """The longest host names are too long for a file's."""
        return len(Path(path).name) <= os.pathconf(self._root, "PC_NAME_MAX")

    def has(self, path: str) -> bool:
        return self._file(path).exists()

    def write(self, path: str, content: Iterable[bytes]) -> bool:
        return replace_file(self._file(path), content)

    def remove_all_but(self, paths: Iterable[str]) -> int:
        """Only files that an export wrote. They are known by their content: a list could be lost."""
        wanted, gone = {self._file(path) for path in paths}, []
        for file in (*self._root.glob("servers/*.json"), *self._root.glob("status/*.json")):
            if file not in wanted and _is_our_document(file):
                page = file.with_suffix(".html")
                # The page goes first, since its document is what vouches for it.
                gone += [page, file] if file.parent.name == "servers" and page.is_file() else [file]
        assets = [
            file for file in self._root.glob("static/*/*") if file not in wanted and _is_our_asset(file)
        ]
        for file in gone + assets:
            file.unlink()
        for folder in {file.parent for file in assets}:
            if not any(folder.iterdir()):
                folder.rmdir()
        return len(gone) + len(assets)

    def _file(self, path: str) -> Path:
        return self._root / path.removeprefix("/")


def _is_our_document(file: Path) -> bool:
    try:
        with file.open("rb") as content:
            opening = _OPENING.match(content.read(512))
    except OSError:
        return False
    return opening is not None and opening[1] == os.fsencode(file.stem)


def _is_our_asset(file: Path) -> bool:
    if file.name not in asset_files() or not file.is_file():
        return False
    return sha256(file.read_bytes()).hexdigest()[:10] == file.parent.name
