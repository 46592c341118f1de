"""Logging setup: one line per event, on standard error."""

import logging
import time
import traceback
from pathlib import Path

_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}


class OneLineFormatter(logging.Formatter):
    """Escapes control characters, so that untrusted text cannot forge a log line.

    A traceback is reduced to its file names and line numbers, with no values.
    """

    def format(self, record: logging.LogRecord) -> str:
        line = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            path = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
            line += f": {type(error).__name__}: {str(error).partition(chr(10))[0]} ({path})"
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{timestamp} {record.levelname} {line.translate(_ESCAPES)}"


def set_up_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLineFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    for package in ("app", "jobs"):
        logging.getLogger(package).setLevel(level)
