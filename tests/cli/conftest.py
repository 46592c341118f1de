import io
import os
import sys
from typing import NamedTuple

import pytest

from app.cli import main
from app.settings import PREFIX


class Outcome(NamedTuple):
    code: int
    out: list[str]
    err: list[str]


@pytest.fixture
def run(site, monkeypatch, capsys):
    """Runs the command on the site's database, in this process: starting another takes a second."""
    environ = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
    for name, value in (dict.fromkeys(environ, "") | site.environ).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(main, "set_up_logging", lambda level: None)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["rssnetwork", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), "utf-8"))
        with pytest.raises(SystemExit) as exited:
            main.main()
        out, err = capsys.readouterr()
        outcome = Outcome(exited.value.code or 0, out.splitlines(), err.splitlines())
        assert len(outcome.err) <= 1
        return outcome

    return run
