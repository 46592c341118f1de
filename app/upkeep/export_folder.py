"""The folder that an export fills, which may also hold other people's files."""

import fcntl
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from app.files import DRAFT, make_public_folder, replace_file

_OPENING = rb'\{"version":\d+,"updatedAt":"[^"]+",'
_PAGE = re.compile(
    rb'<link rel="canonical" href="([^"]+)/servers/([^"/]+)">.*href="/static/[0-9a-f]{10}/site\.css"',
    re.DOTALL,
)
_HEAD_BYTES = 32 * 1024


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
        wanted = {self._file(path) for path in paths}
        gone = [
            file
            for pattern, is_ours in _KINDS.items()
            for file in self._root.glob(pattern)
            if file not in wanted and file.is_file() and not file.is_symlink() and is_ours(file)
        ]
        for file in gone:
            file.unlink()
        for file in gone:
            for folder in file.relative_to(self._root).parents[:-1]:
                with suppress(OSError):  # unless it is empty
                    (self._root / folder).rmdir()
        return len(gone)

    def has_pages_of(self, base_url: str) -> bool:
        pages = map(_PAGE.search, map(_head, self._root.glob("servers/*.html")))
        return any(page and page[1] == base_url.encode() for page in pages)

    def _file(self, path: str) -> Path:
        return self._root / path.removeprefix("/")


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(_HEAD_BYTES)
    except OSError:
        return b""


def _is_our_list(file: Path) -> bool:
    return bool(re.match(_OPENING + rb'"%b":\[' % file.stem.encode(), _head(file)))


def _is_our_document(file: Path) -> bool:
    opening = re.match(_OPENING + rb'"server":"([^"]+)"', _head(file))
    return opening is not None and opening[1] == os.fsencode(file.stem)


def _is_our_page(file: Path) -> bool:
    page = _PAGE.search(_head(file))
    return page is not None and page[2] == os.fsencode(file.name)


def _is_our_asset(file: Path) -> bool:
    from app.web.assets import asset_files  # it brings in Flask, which a crawl need not load

    return file.name in asset_files() and sha256(file.read_bytes()).hexdigest()[:10] == file.parent.name


_KINDS: dict[str, Callable[[Path], bool]] = {
    "people.json": _is_our_list,
    "servers.json": _is_our_list,
    "servers/*.json": _is_our_document,
    "status/*.json": _is_our_document,
    "servers/*.html": _is_our_page,
    "static/*/*": _is_our_asset,
    # Left by an export that was killed.
    **{f"{folder}{DRAFT}": lambda _: True for folder in ("", "servers/", "status/")},
}
