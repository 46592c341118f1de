"""A program at an address of its own: either the real one, or what it answered when it was recorded.

A recording has, for each step that a test takes, the answer to each request made before the next step.
"""

import json
import os
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests import postgres
from tests.processes import get
from tests.publisher import programs

RECORDINGS = Path(__file__).parent / "recordings"
_ORIGIN = "http://program.test"  # stands for a port, which differs on each run


@contextmanager
def serving(answer):
    """The origin of a server. `answer(path, headers)` gives the status, some headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path, self.headers)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def real_program(kind, variable):
    """The copy that an environment variable names, started."""
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no installed copy; see docs/publishing.md")
    if kind in (programs.Miniflux, programs.TinyTinyRSS) and not postgres.SERVER_URL:
        pytest.skip("it needs PostgreSQL; see .ci/with-postgres")
    feeds = programs.feeds()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxy = stack.enter_context(
            serving(
                lambda url, _: (
                    (200, {"Content-Type": "text/xml"}, feeds[url]) if url in feeds else (404, {}, "")
                )
            )
        )
        program = kind(os.environ[variable], folder, proxy, stack)
        program.start()
        yield program


class Recorded:
    def __init__(self, name):
        self._steps = json.loads((RECORDINGS / f"{name}.json").read_text(encoding="utf-8"))["steps"]
        self.url = None

    def do(self, *step):
        del self._steps[0]
        assert self._steps[0]["step"] == list(step), "the test has changed, so record it again"

    def answer(self, path, _):
        recorded = json.loads(json.dumps(self._steps[0]["answers"][path]).replace(_ORIGIN, self.url))
        return recorded["status"], recorded["headers"], "\n".join(recorded["body"])


class Recorder:
    def __init__(self, program):
        self._program, self._steps, self.url = program, [{"step": ["start"], "answers": {}}], None

    def do(self, name, *arguments):
        getattr(self._program, name)(*arguments)
        self._steps.append({"step": [name, *arguments], "answers": {}})

    def answer(self, path, headers):
        given = {name: headers[name] for name in ("Host", "X-Auth-Token") if name in headers}
        response = get(self._program.url + path, headers=given, allow_redirects=False)
        kept = {
            name: response.headers[name] for name in ("Content-Type", "Location") if name in response.headers
        }
        body = response.content.decode()
        self._steps[-1]["answers"][path] = {
            "status": response.status_code,
            "headers": kept,
            "body": body.split("\n"),
        }
        return response.status_code, kept, body

    def save(self, name):
        text = json.dumps(
            {"version": self._program.version, "steps": self._steps}, indent=1, ensure_ascii=False
        )
        for origin in (self.url, self._program.url):
            text = text.replace(origin, _ORIGIN)
        (RECORDINGS / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")


@contextmanager
def program_at_an_address(kind, variable, is_real):
    """With RECORD set, a real run that passes replaces the recording."""
    with ExitStack() as stack:
        name = variable.lower()
        front = Recorder(stack.enter_context(real_program(kind, variable))) if is_real else Recorded(name)
        front.url = stack.enter_context(serving(front.answer))
        yield front
        if is_real and os.environ.get("RECORD"):
            front.save(name)
