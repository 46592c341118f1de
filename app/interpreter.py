"""Python interpreter tuning for processes that crawl."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_M_ARENA_MAX = -8  # from glibc's malloc.h


@contextmanager
def short_switch_interval() -> Iterator[None]:
    """Shorten the GIL switch interval, for long work in a process that also serves pages.

    A request releases the GIL at every read, write and database row, and by default waits 5 ms each time to
    get it back from a busy thread.
    """
    previous = sys.getswitchinterval()
    sys.setswitchinterval(0.00005)
    try:
        yield
    finally:
        sys.setswitchinterval(previous)


def collect_less_often() -> None:
    """Raise the GC threshold. Imports and batches make many objects, which it would keep rescanning."""
    gc.set_threshold(50_000, 10, 10)


def tune_interpreter() -> None:
    """Tune the garbage collector and malloc. Call before any thread starts."""
    collect_less_often()
    # glibc gives threads up to eight arenas per core, and each grows in turn to the crawl's peak.
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
