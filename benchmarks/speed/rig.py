"""A hub in processes of its own, and the ways in which it is timed."""

import json
import re
import resource
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from app.accounts.users import create_user, sign_in
from app.audit import Actor, Channel
from app.directory.registration.nudge import nudge
from app.factory import create_app
from app.hub import Hub
from app.moderation.actions import moderator_transaction
from app.moderation.decisions import Ruling, decide
from app.settings import PREFIX, load_settings
from app.web.sessions import COOKIE
from benchmarks.launching import COMMAND, environ_for, free_port
from benchmarks.speed.network import Network

OWNER = Actor(Channel.COMMAND_LINE, "benchmark")
PASSWORD = "for the benchmark"


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    written: float  # megabytes sent to the disk
    summary: str


class Target(NamedTuple):
    port: int
    path: str
    headers: dict[str, str]


class Rig:
    def __init__(self, network: Network, folder: str, **settings: str) -> None:
        own = {"DATA_DIR": folder, "SCHEDULER": "off", "RATE_LIMITS": "off", "BACKUPS": "0"}
        self.environ = environ_for(network.environ, **own | settings)
        self.network, self.hub = network, Hub(load_settings(self.environ))

    def register(self) -> None:
        for name in self.network.shape.names:
            nudge(self.hub, name)

    def approve(self) -> None:
        with moderator_transaction(self.hub) as session:
            for name in self.network.shape.names:
                decide(session, Ruling("approve", OWNER), name, self.hub.now())

    def crawl(self, *flags: str) -> Timing:
        return timed([*COMMAND, "crawl", *flags], self.environ)

    def signed_in(self, name: str) -> tuple[int, str]:
        """A new account's id and session cookie."""
        user, app = create_user(self.hub, name, PASSWORD, OWNER), create_app(self.hub.settings)
        # As a browser has it after its first page of the day, or every request would renew it.
        session = {
            "_user_id": sign_in(self.hub, name, PASSWORD),
            "csrf_token": secrets.token_hex(20),
            "renewed": self.hub.now().toordinal(),
        }
        return user.id, f"{COOKIE}={app.session_interface.get_signing_serializer(app).dumps(session)}"

    @contextmanager
    def site(self, **settings: str) -> Iterator["Client"]:
        port, environ = free_port(), self.environ | {PREFIX + name: value for name, value in settings.items()}
        with (
            listening([*COMMAND, "serve", "--bind", f"127.0.0.1:{port}"], port, environ),
            closing(Client(port)) as client,
        ):
            yield client


def timed(command: list[str], environ: dict[str, str]) -> Timing:
    """A whole command, start-up included."""
    began, peak, blocks = time.perf_counter(), 0, _blocks_written()
    with subprocess.Popen(
        command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        while process.poll() is None:
            peak = max(peak, _peak_kilobytes(process.pid))
            time.sleep(0.02)
        summary = process.communicate()[0].strip()
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return Timing(time.perf_counter() - began, peak / 1024, (_blocks_written() - blocks) * 512 / 1e6, summary)


@contextmanager
def hub_for(network: Network, approved: bool = True, **settings: str) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(network, folder, **settings)
        with closing(rig.hub):
            rig.register()
            if approved:
                rig.approve()
            yield rig


class Client:
    def __init__(self, port: int) -> None:
        self.port, self.headers = port, {"Accept-Encoding": "gzip"}
        self._connection = HTTPConnection("127.0.0.1", port)

    def close(self) -> None:
        self._connection.close()

    def milliseconds(self, path: str, body: bytes | None = None) -> float:
        began = time.perf_counter()
        self._get(path, self.headers, body)
        return (time.perf_counter() - began) * 1000

    def json(self, path: str, headers: dict[str, str] | None = None) -> dict:
        return json.loads(self._get(path, headers or {}))

    def _get(self, path: str, headers: dict[str, str], body: bytes | None = None) -> bytes:
        method = "POST" if body else "GET"
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
        except ConnectionError:  # gunicorn closes a connection that has been idle
            self._connection.close()
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
        if response.status != 200:
            sys.exit(f"{path} answered {response.status}.")
        return response.read()


@contextmanager
def listening(command: list[str], port: int, environ: dict[str, str] | None = None) -> Iterator[None]:
    with subprocess.Popen(command, env=environ, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(300):
                with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as probe:
                    probe.request("GET", "/")
                    probe.getresponse().read()
                    break
                if process.poll() is not None:
                    sys.exit(f"{' '.join(command)} did not start.")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def compare_rates(what: str, base: Target, measured: Target) -> None:
    """The two take turns, and the median leaves out a noisy moment."""
    turns = [(_requests_a_second(base), _requests_a_second(measured)) for _ in range(5)]
    report(what, *map(statistics.median, zip(*turns, strict=True)), "req/s")


def _requests_a_second(target: Target) -> float:
    with closing(Client(target.port)) as client:  # wrk would count a redirect to the sign-in page
        client.headers |= target.headers
        client.milliseconds(target.path)
    headers = [f"--header={name}: {value}" for name, value in client.headers.items()]
    url = f"http://127.0.0.1:{target.port}{target.path}"
    output = subprocess.check_output(["wrk", "-t1", "-c16", "-d3s", *headers, url], text=True)
    if "Non-2xx" in output:
        sys.exit(f"{target.path} failed under load.")
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def p95(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=20)[-1]


def report(what: str, base: float, measured: float, unit: str) -> None:
    print(f"  {what:34}{base:9.1f} → {measured:9.1f} {unit:6}{measured / base:6.2f}×", flush=True)


def _blocks_written() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock


def _peak_kilobytes(pid: int) -> int:
    """From Linux's own high-water mark; 0 elsewhere."""
    with suppress(OSError), Path(f"/proc/{pid}/status").open() as status:
        return next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0)
    return 0
