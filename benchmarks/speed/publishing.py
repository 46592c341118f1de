"""`rssnetwork publish` at the size of a large Miniflux."""

import json
import random
import tempfile
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from benchmarks.launching import COMMAND, environ_for
from benchmarks.speed.network import WORDS
from benchmarks.speed.rig import report, timed

PEOPLE, STARS = 50, 2000
_SOURCE = '[[people.person-{0}.sources]]\nkind = "miniflux"\nurl = "{1}"\ntoken = "{0}"\nshare = "starred"\n'


def many_stars() -> None:
    """50 people with 2,000 stars each, in a stand-in for Miniflux with 4 KB articles, against the budget"""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Miniflux) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        file, url = Path(folder, "network.toml"), f"http://127.0.0.1:{server.server_port}"
        people = "".join(_SOURCE.format(number, url) for number in range(PEOPLE))
        file.write_text(f'server = "reader.test"\nname = "Many"\nfolder = "public"\n{people}')
        for run in ("first run", "nothing new"):
            result = timed([*COMMAND, "publish", str(file)], environ_for({}))
            print(f"  {result.summary.partition(':')[0] or 'Silent.'}")
            report(run, 30, result.seconds, "s")
            report(f"{run}, peak memory", 200, result.megabytes, "MB")
        server.shutdown()


class _Miniflux(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        page = _page(int(query["offset"]), int(query["limit"]))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(page.replace(b"PERSON", self.headers["X-Auth-Token"].encode()))


@cache
def _page(offset: int, limit: int) -> bytes:
    return json.dumps(
        {"total": STARS, "entries": [_entry(n) for n in range(STARS)[offset : offset + limit]]}
    ).encode()


def _entry(number: int) -> dict[str, object]:
    words = random.Random(number).choices(WORDS, k=600)
    paragraphs = "".join(f"<p>{' '.join(words[start : start + 60])}</p>" for start in range(0, 600, 60))
    return {
        "id": number,
        "title": " ".join(words[-8:]),
        "url": f"https://news{number % 97}.example/PERSON/{number}?xtor=RSS-1",
        "changed_at": f"2026-{1 + number % 9:02}-{1 + number % 28:02}T10:00:00.123456Z",
        "content": f'<img src="https://images.example/{number}.jpg">{paragraphs}',
        "feed": {"category": {"id": number % 5, "title": f"Category {number % 5}"}},
    }
