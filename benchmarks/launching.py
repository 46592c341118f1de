"""What the drill and the speed benchmarks both need to start a hub of their own."""

import os
import socket
import sys

from app.settings import PREFIX

COMMAND = (sys.executable, "-m", "app.cli")


def environ_for(loopback: dict[str, str], **settings: str) -> dict[str, str]:
    """None of the owner's settings apply, so a real hub cannot be touched."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    return inherited | loopback | {PREFIX + name: value for name, value in settings.items()}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
