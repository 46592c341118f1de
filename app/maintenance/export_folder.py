"""The export folder, which may also hold other people's files, and the record of folders exported to.

The record lets the hub empty a folder that it has stopped maintaining. It is a file in the data folder,
because paths belong to one machine and a restore must not roll them back.
"""

import fcntl
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from app.files import DRAFT, make_public_folder, replace_file
from app.settings import PREFIX, Settings

log = logging.getLogger(__name__)

_RECORD_FILE = "export-folders.json"
# The folder that the example proxies serve. A release that kept no record may have left an export there.
_USUAL_FOLDER = Path("/var/www/rssnetwork")

_JSON_START = rb'\{"version":\d+,"updatedAt":"[^"]+",'
_PAGE = re.compile(
    rb'<link rel="canonical" href="([^"]+)/servers/([^"/]+)">.*href="/static/[0-9a-f]{10}/site\.css"',
    re.DOTALL,
)
_HEAD_BYTES = 32 * 1024


class ExportFolder:
    """A folder of exported files, addressed by URL path, such as /servers.json."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Allow one exporter at a time, so that an older document never overwrites a newer one."""
        make_public_folder(self._root)
        handle = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    def can_hold(self, path: str) -> bool:
        """Whether the file name fits the file system. The longest host names do not."""
        return len(Path(path).name) <= os.pathconf(self._root, "PC_NAME_MAX")

    def has(self, path: str) -> bool:
        return self._file(path).exists()

    def write(self, path: str, content: Iterable[bytes]) -> bool:
        return replace_file(self._file(path), content)

    def remove_all_but(self, paths: Iterable[str]) -> int:
        """Delete exported files other than `paths`, and return how many.

        Exported files are recognised by their content, since a list of them could be lost.
        """
        wanted = {self._file(path) for path in paths}
        gone = [
            file
            for pattern, is_ours in _EXPORTED_FILES.items()
            for file in self._root.glob(pattern)
            if file not in wanted and file.is_file() and not file.is_symlink() and is_ours(file)
        ]
        for file in gone:
            file.unlink()
        for file in gone:
            for folder in file.relative_to(self._root).parents[:-1]:
                with suppress(OSError):  # the folder is not empty
                    (self._root / folder).rmdir()
        return len(gone)

    def has_pages_of(self, base_url: str) -> bool:
        pages = map(_PAGE.search, map(_head, self._root.glob("servers/*.html")))
        return any(page and page[1] == base_url.encode() for page in pages)

    def _file(self, path: str) -> Path:
        return self._root / path.removeprefix("/")


def remember_export(settings: Settings) -> None:
    """Add the configured export folder to the record. Call before writing to it."""
    _save(settings, _recorded(settings) | _maintained(settings))


def clear_abandoned_exports(settings: Settings) -> None:
    """Empty recorded folders other than the configured one. One that fails stays recorded, for a retry."""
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
        log.error("Could not write %s: %s", settings.data_dir / _RECORD_FILE, error.strerror)


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(_HEAD_BYTES)
    except OSError:
        return b""


def _is_our_list(file: Path) -> bool:
    return bool(re.match(_JSON_START + rb'"%b":\[' % file.stem.encode(), _head(file)))


def _is_our_document(file: Path) -> bool:
    match = re.match(_JSON_START + rb'"server":"([^"]+)"', _head(file))
    return match is not None and match[1] == os.fsencode(file.stem)


def _is_our_page(file: Path) -> bool:
    page = _PAGE.search(_head(file))
    return page is not None and page[2] == os.fsencode(file.name)


def _is_our_asset(file: Path) -> bool:
    from app.web.templating import asset_files  # it brings in Flask, which a crawl need not load

    return file.name in asset_files() and sha256(file.read_bytes()).hexdigest()[:10] == file.parent.name


# Where an export writes, and how to recognise its files there.
_EXPORTED_FILES: dict[str, Callable[[Path], bool]] = {
    "people.json": _is_our_list,
    "servers.json": _is_our_list,
    "servers/*.json": _is_our_document,
    "status/*.json": _is_our_document,
    "servers/*.html": _is_our_page,
    "static/*/*": _is_our_asset,
    # Left by an export that was killed.
    **{f"{folder}{DRAFT}": lambda _: True for folder in ("", "servers/", "status/")},
}


def _maintained(settings: Settings) -> set[Path]:
    return {settings.export_dir.resolve()} if settings.export_dir else set()


def _recorded(settings: Settings) -> set[Path]:
    try:
        record = json.loads((settings.data_dir / _RECORD_FILE).read_bytes())
        owner, folders = Path(record["data_dir"]), set(map(Path, record["folders"]))
        # A copy of a data folder, made to try something out, must leave the original's export alone.
        is_copy = owner.resolve() != settings.data_dir.resolve() and (owner / _RECORD_FILE).exists()
    except (OSError, ValueError, LookupError, TypeError):
        return {_USUAL_FOLDER} if ExportFolder(_USUAL_FOLDER).has_pages_of(settings.base_url) else set()
    return set() if is_copy else folders


def _save(settings: Settings, folders: set[Path]) -> None:
    file = settings.data_dir / _RECORD_FILE
    record = {"data_dir": str(settings.data_dir.resolve()), "folders": sorted(map(str, folders))}
    content = json.dumps(record).encode()
    if not file.exists() or file.read_bytes() != content:
        draft = file.with_name(f".{_RECORD_FILE}.{os.getpid()}")  # workers may race
        try:
            draft.write_bytes(content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
