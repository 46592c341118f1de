"""The public folder. Changes wait outside it until all have been checked."""

import json
import re
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Self

from app.files import DRAFT, replace_file
from app.protocol.fields import JsonObject
from app.protocol.profile import PROFILE
from app.protocol.record import RECORD
from app.protocol.roster import ROSTER

RECORD_PATH, PROFILE_PATH, ROSTER_PATH = f".well-known/{RECORD}", PROFILE, f"shares/{ROSTER}"

# The folder may be a web root that holds other files, so only these are ever removed.
_OURS = re.compile(
    rf"{PROFILE_PATH}|{ROSTER_PATH}|shares/avatar\.\w+|(?:.*/)?{DRAFT}"
    r"|shares/[a-z0-9-]+/(?:saved\.(?:xml|html)|(?:tag|cat)-[\w-]+\.xml|avatar\.\w+)"
)


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._wanted: set[str] = set()
        self._changed: dict[str, int] = {}  # each one's length in the spool
        self._spool: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._digest = sha256()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    @property
    def digest(self) -> str:
        """Of all that has been put so far."""
        return self._digest.hexdigest()[:32]

    def read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except FileNotFoundError:
            return None

    def document(self, path: str) -> JsonObject:
        """A document as it is published now; empty if it is missing or broken."""
        with suppress(ValueError):
            if isinstance(document := json.loads(self.read(path) or b""), dict):
                return document
        return {}

    def put(self, path: str, content: bytes) -> bool:
        """Whether it differs from what is there. Files are replaced in the order that they were put."""
        self._wanted.add(path)
        self._digest.update(f"{path} {len(content)} ".encode() + content)
        if content == self.read(path):
            return False
        self._changed[path] = self._spool.write(content)
        return True

    def changes(self) -> tuple[list[str], list[str]]:
        """The paths to write, and those to remove."""
        found = (
            file
            for pattern in ("*", ".well-known/*", "shares/*", "shares/*/*")
            for file in self._root.glob(pattern)
        )
        paths = {file.relative_to(self._root).as_posix() for file in found if file.is_file()}
        return list(self._changed), sorted(filter(_OURS.fullmatch, paths - self._wanted))

    def commit(self) -> None:
        """Files go last, once no document names them."""
        _, stale = self.changes()
        self._spool.seek(0)
        for path, length in self._changed.items():
            replace_file(self._root / path, [self._spool.read(length)])
        for path in stale:
            (self._root / path).unlink(missing_ok=True)
        for folder in (*self._root.glob("shares/*/"), self._root / "shares"):
            with suppress(OSError):  # it is not empty
                folder.rmdir()
