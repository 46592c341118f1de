"""A real hub, with a real database and a clock that tests move, crawling a real web on loopback."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from click.testing import CliRunner
from jinja2 import BytecodeCache, StrictUndefined
from lxml import html
from sqlalchemy import event
from werkzeug.serving import make_server

from app.accounts.credentials import create_token
from app.accounts.users import create_user
from app.audit import Actor, Channel
from app.cli.main import cli
from app.demo.reader_server import ReaderServer
from app.directory.crawl.tasks import make_all_due
from app.directory.visibility import TargetKind
from app.factory import create_app
from app.hub import Hub
from app.moderation.actions import moderator_transaction
from app.moderation.decisions import Ruling, decide
from app.moderation.restrictions import restrict
from app.settings import PREFIX, load_settings
from app.web.context import hub_of
from jobs.tasks import JOBS, Context
from tests.processes import PATIENCE

MODERATOR = Actor(Channel.CONSOLE, "mod")
PASSWORD = "a long enough password"


class CompiledTemplates(BytecodeCache):
    """Shared by every app that tests make, since compiling the templates anew would be most of their time."""

    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get(bucket.key)

    def dump_bytecode(self, bucket):
        self._code[bucket.key] = bucket.code


COMPILED_TEMPLATES = CompiledTemplates()


def present_second():
    return datetime.now(UTC).replace(microsecond=0)


class Site:
    def __init__(self, folder, web, overrides):
        self.web, self.folder = web, folder
        self.now = present_second()
        own = {"DATA_DIR": str(folder), "SCHEDULER": "off", "RATE_LIMITS": "off"} | overrides
        self.environ = web.environ | {PREFIX + name: value for name, value in own.items()}
        self.app = create_app(load_settings(self.environ), clock=lambda: self.now)
        self.app.jinja_env.bytecode_cache = COMPILED_TEMPLATES
        self.app.jinja_env.undefined = StrictUndefined
        self.hub = hub_of(self.app)
        self.client = self.app.test_client()
        self.hub.fetcher._seconds = PATIENCE  # tests hold answers back; the deadline has tests of its own
        self._listener, self._request_threads = None, []
        self.start_clock()

    def start_clock(self):
        self.now = self.hub.opened_at = present_second()
        self._commits_at_start = self.hub.db.commits

    @property
    def is_untouched(self):
        return (self.now, self.hub.db.commits) == (self.hub.opened_at, self._commits_at_start)

    def close(self):
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None
        while self._request_threads:  # a request that its client gave up on must not reach the next test
            self._request_threads.pop().join(PATIENCE)
        self.hub.close()

    @property
    def url(self):
        """The site on a real port, for browsers and other clients."""
        if not self._listener:
            self._listener = make_server("127.0.0.1", 0, self._serve, threaded=True)
            threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{self._listener.server_port}"

    def _serve(self, environ, start_response):
        self._request_threads.append(threading.current_thread())
        return self.app(environ, start_response)

    def run(self, *arguments, stdin=""):
        """The command, in a process of its own on the same database, and on the real clock."""
        command = [sys.executable, "-m", "app.cli", *map(str, arguments)]
        environ = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        return subprocess.run(
            command, env=environ | self.environ, input=stdin, capture_output=True, text=True, timeout=PATIENCE
        )

    def command(self, *arguments):
        """What the command prints. It runs in this process, with a hub of its own on the site's clock."""

        def open_hub(_):
            hub = Hub(self.hub.settings, lambda: self.now)
            hub.fetcher = self.hub.fetcher  # for its open connections and its long deadline
            return hub

        with patch("app.cli.context.Hub", open_hub), patch("signal.signal"):
            result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def requests_after(self, **length):
        """The addresses that `rssnetwork crawl` asks for after a wait, in order."""
        self.wait(**length)
        self.web.requests.clear()
        self.command("crawl")
        return [request.url for request in self.web.requests]

    def preview(self, url):
        return self.client.get("/v1/web-feeds/preview", query_string={"url": url}).json

    @contextmanager
    def recording(self):
        """Every statement that is sent to the database meanwhile, with its parameters."""
        sent = []

        def record(connection, cursor, statement, parameters, context, many):
            sent.append((statement, parameters))

        engines = self.hub.db.engine, self.hub.db.snapshots
        for engine in engines:
            event.listen(engine, "before_cursor_execute", record)
        try:
            yield sent
        finally:
            for engine in engines:
                event.remove(engine, "before_cursor_execute", record)

    def wait(self, **length):
        self.now += timedelta(**length)

    def ago(self, **length):
        return self.now - timedelta(**length)

    def reader(self, name="reader.one.test", **options):
        return ReaderServer(self.web, name, **options)

    def nudge(self, server):
        return self.client.post("/api/register", json={"server": getattr(server, "name", server)})

    def rule(self, verb, server, reason=None):
        with moderator_transaction(self.hub) as session:
            decide(session, Ruling(verb, MODERATOR, reason), server.name, self.now)

    def restrict(self, kind, target):
        with moderator_transaction(self.hub) as session:
            restrict(session, TargetKind(kind), target, MODERATOR, None, self.now)

    def admit(self, *servers):
        for server in servers:
            assert self.nudge(server).status_code == 202
            self.rule("approve", server)
        return self.crawl()

    def crawl(self, force=False):
        """`rssnetwork crawl` without its chores, such as the backup. Returns the servers' tally."""
        if force:
            make_all_due(self.hub)
        reported = []
        context = Context(self.hub, report=reported.append, is_scheduled=False)
        for job in JOBS:
            if job.name in ("fetch", "headlines", "adoption"):
                job.run(context)
        return reported[0]

    def json(self, path, **options):
        response = self.client.get(path, **options)
        assert response.status_code == 200, f"{path}: {response.status_code} {response.text[:300]}"
        return response.json

    def status(self, server):
        return self.client.get(f"/status/{server.name}.json").json.get("status")

    def handles(self):
        return [person["handle"] for person in self.json("/people.json")["people"]]

    def trending(self, window="week"):
        return self.json(f"/trending.json?window={window}")["articles"]

    def account(self, name="ada", moderator=False):
        return create_user(self.hub, name, PASSWORD, MODERATOR if moderator else None)

    def bearer(self, name="ada", can_share=False):
        """Headers that speak for a new account."""
        token = create_token(self.hub, self.account(name).id, "tests", can_share=can_share)
        return {"Authorization": f"Bearer {token}"}

    def signed_in(self, name="ada", moderator=False):
        """A client of its own, signed in to a new account."""
        self.account(name, moderator)
        visitor = Visitor(self.app.test_client())
        assert visitor.post("/login", name=name, password=PASSWORD).status_code == 303
        return visitor


class Visitor:
    """Someone with cookies, who sends forms with the CSRF token that a page gave them."""

    def __init__(self, client):
        self.client, self.get = client, client.get

    def token(self):
        page = html.fromstring(self.get("/login", follow_redirects=True).text)
        return page.xpath("//input[@name='csrf_token']/@value")[0]

    def post(self, path, headers=None, follow_redirects=False, **fields):
        data = fields | {"csrf_token": self.token()}
        return self.client.post(path, data=data, headers=headers, follow_redirects=follow_redirects)
