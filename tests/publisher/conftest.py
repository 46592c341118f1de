import json
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from lxml import etree

from app.parsing.feed import parse_feed
from app.publisher.config import load_config
from app.publisher.run import publish

HEAD = 'server = "reader.one.test"\nname = "Friends"\nfolder = "public"\n'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((path, dict(parse_qsl(query)), self.headers))
        answer = self.server.answers.get(path, 404)
        answer = answer(dict(parse_qsl(query))) if callable(answer) else answer
        if isinstance(answer, int):
            answer = answer, ""
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        body = json.dumps(body) if isinstance(body, dict) else body
        with suppress(OSError):
            for chunk in [body] if isinstance(body, str) else body:
                self.wfile.write(chunk.encode())

    do_POST = do_GET


def listen():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def reader():
    """A program on plain http. `answers` maps a path to a body, a status, or a function of the query."""
    yield from listen()


@pytest.fixture
def other():
    yield from listen()


class Operator:
    def __init__(self, home, reader):
        self.file, self.folder, self.reader = home / "network.toml", home / "public", reader
        self.now = datetime(2026, 12, 1, 12, tzinfo=UTC)

    def source(self, kind, path, extra="", handle="ada"):
        return f'[[people.{handle}.sources]]\nkind = "{kind}"\nurl = "{self.reader.url}{path}"\n{extra}\n'

    def write(self, people, head=""):
        self.file.write_text(f"{HEAD}{head}\n{people}", encoding="utf-8")

    def publish(self, people=None, head="", **options):
        if people is not None:
            self.write(people, head)
        return publish(load_config(self.file), now=self.now, **options)

    def wait(self, **length):
        self.now += timedelta(**length)

    def files(self):
        found = (file for file in self.folder.rglob("*") if file.is_file())
        return {str(file.relative_to(self.folder)): file.read_bytes() for file in found}

    def everything(self):
        return "\n".join(f"{path}\n{body.decode()}" for path, body in self.files().items())

    def urls(self, **which):
        return [card.article_url for card in self.cards(**which)]

    def json(self, path):
        return json.loads(self.files()[path])

    def cards(self, basename="saved", handle="ada"):
        return parse_feed(self.files()[f"shares/{handle}/{basename}.xml"], "https://reader.one.test/").cards

    def times(self, **which):
        return {card.title: card.shared_at for card in self.cards(**which)}

    def categories(self):
        feed = etree.fromstring(self.files()["shares/ada/saved.xml"])
        return [[each.text for each in item.iter("category")] for item in feed.iter("item")]


@pytest.fixture
def operator(tmp_path, reader):
    return Operator(tmp_path, reader)
