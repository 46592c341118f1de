"""Programs that run beside a test, and waiting for what they do."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import requests

from app.settings import PREFIX

HUB = (sys.executable, "-m", "app.cli")
GUNICORN = (sys.executable, "-m", "gunicorn")
# Seconds to wait for what must happen. It only bounds a failing test, so it allows for a very busy machine.
PATIENCE = 90

_reserved = []


def eventually(condition, patience=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def free_port():
    """It stays bound but not listening, so that no other test is given it before its server starts."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def get(url, **options):
    """None while nothing listens there."""
    with requests.Session() as session, suppress(requests.ConnectionError):
        session.trust_env = False
        return session.get(url, timeout=PATIENCE, **options)


class Process(subprocess.Popen):
    """In a process group of its own, so that its workers end with it."""

    def __init__(self, command, environ, log):
        self._log = log
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        with log.open("wb") as file:
            super().__init__(
                list(map(str, command)), env=inherited | environ, stdout=file, stderr=file, process_group=0
            )

    @property
    def output(self):
        return self._log.read_text()

    def kill_all(self):
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
