"""A throwaway PostgreSQL cluster. Unlike the tests', it is as durable as a real one."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class Cluster(NamedTuple):
    programs: Path
    folder: str  # it listens only on a socket in here

    @property
    def url(self) -> str:
        return f"postgres:///postgres?host={self.folder}&port=5432&user=postgres&sslmode=disable"

    def megabytes_written(self) -> float:
        """What the server has sent to the disk so far, after a checkpoint."""
        self.sql("CHECKPOINT")
        parent = Path(self.folder, "data/postmaster.pid").read_text().split()[0]
        while True:
            # A child's count passes to its parent when it ends, so the sum then has to be taken again.
            with suppress(FileNotFoundError, ProcessLookupError):
                pids = [parent, *Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]
                counters = [Path(f"/proc/{pid}/io").read_text().split() for pid in pids]
                return sum(int(each[each.index("write_bytes:") + 1]) for each in counters) / 1e6
            os.kill(int(parent), 0)  # fails if the server itself has gone

    def sql(self, statement: str) -> str:
        psql = [self.programs / "psql", "--no-psqlrc", "--tuples-only", self.url, "--command", statement]
        return subprocess.check_output(psql, text=True).strip()


def find_programs() -> Path | None:
    """The folder of the server's programs. Debian keeps them off the path."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


@contextmanager
def cluster(programs: Path, *settings: str) -> Iterator[Cluster]:
    owner = "postgres" if os.geteuid() == 0 else None  # the server will not run as root
    with tempfile.TemporaryDirectory() as folder:

        def pg_ctl(*arguments: str) -> None:
            command = [programs / "pg_ctl", "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, stdout=subprocess.DEVNULL, check=True)

        if owner:
            shutil.chown(folder, owner)
        pg_ctl("initdb", "--options=--username=postgres --auth=trust --encoding=UTF8")
        options = " ".join(f"-c {each}" for each in ("listen_addresses=", *settings))
        pg_ctl("start", "--log=log", f"--options={options} -k {folder} -p 5432")
        try:
            yield Cluster(programs, folder)
        finally:
            pg_ctl("stop", "--mode=immediate")
