"""A disk that fills up under a running hub, and is then cleared."""

import re
import resource
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from app.demo.reader_server import ReaderServer
from benchmarks.drill.rig import Client, Process, Rig, require, wait_for

PAGES = ("/", "/people", "/servers", "/trending", "/search?q=tide", "/people.json", "/login", "/healthz")
_NAMES_THE_DISK = re.compile(r"disk|space|too large", re.IGNORECASE)


class _Disk:
    """A small tmpfs. Where mounting is not allowed, a limit on the size of the hub's files stands in."""

    def __init__(self, folder: Path, mounted: bool) -> None:
        self.folder, self.mounted = folder, mounted

    def fill(self, *pids: int) -> None:
        if self.mounted:
            with suppress(OSError), (self.folder / "ballast").open("ab", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(4096))
        else:
            self._limit(pids, 0)

    def clear(self, *pids: int) -> None:
        if self.mounted:
            (self.folder / "ballast").unlink()
        else:
            self._limit(pids, resource.RLIM_INFINITY)

    def _limit(self, pids: tuple[int, ...], size: int) -> None:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@contextmanager
def _small_disk(folder: Path, may_mount: bool) -> Iterator[_Disk]:
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", str(folder)]
    mounted = may_mount and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield _Disk(folder, mounted)
    finally:
        if mounted:
            subprocess.run(["umount", str(folder)], check=True)


def fill_the_disk(rig: Rig, may_mount: bool) -> str:
    with _small_disk(rig.folder / "disk", may_mount) as disk, closing(rig):
        rig.network.publish(0)
        hub = rig.fresh_hub(disk.folder)
        rig.run(hub, "crawl")
        rig.network.publish(1)
        newcomer = ReaderServer(rig.web, "reader.newcomer.test").share("ada")

        site, client = rig.serve(hub)
        disk.fill(*site.workers())
        refusal = client.nudge(newcomer.name)
        require(refusal.status_code == 503, f"a nudge got {refusal.status_code}")
        told = "disk is full" if disk.mounted else "nothing was changed"  # SQLite cannot tell a size limit
        require(told in refusal.text, f"a nudge was told {refusal.text}")
        wait_for(lambda: _NAMES_THE_DISK.search("".join(site.log)), "the log to name the disk")
        for arguments in (
            ("users", "add", "ada"),
            ("crawl", "--force"),
            ("backup", str(disk.folder / "copy")),
        ):
            command = rig.start(hub, *arguments)
            disk.fill(command.pid)
            _require_clear_failure(command)
        _require_pages(client, "on a full disk")

        if disk.mounted:
            _require_calm_log(site)
            site.terminate()
            site.finish()
            disk.fill()  # whatever the hub freed as it stopped is taken too
            site, client = rig.serve(hub)
            _require_pages(client, "after a restart on a full disk")

        disk.clear(*site.workers())
        rig.require_recovery(hub, "--force")
        require(client.nudge(newcomer.name).status_code == 202, "writes still fail with room on the disk")
        wait_for(lambda: "edition 1" in client.get("/people.json").text, "the site to show the crawl")
        _require_calm_log(site)
    how, restart = ("a full tmpfs", ", also after a restart") if disk.mounted else ("a file-size limit", "")
    return (
        f"With {how}, pages served{restart}; a nudge got 503, “{refusal.json()['reason']}”; three commands"
        " each failed in one line that names the disk. With room again, the same process took writes,"
        " and the next crawl ended equal to an undisturbed one."
    )


def _require_clear_failure(command: Process) -> None:
    status = command.finish("a long enough password\n")
    clear = status == 1 and len(command.log) == 1 and _NAMES_THE_DISK.search(command.log[0])
    require(clear, f"`{' '.join(command.args[3:])}` exited with {status}, saying {command.log}")


def _require_pages(client: Client, when: str) -> None:
    for page in PAGES:
        status = client.get(page).status_code
        require(status == 200, f"{page} answered {status} {when}")


def _require_calm_log(site: Process) -> None:
    crashes = [line for line in site.log if "crashed" in line or "Traceback" in line]
    require(not crashes, f"the site logged {crashes[:3]}")
