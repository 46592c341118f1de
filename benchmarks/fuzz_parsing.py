"""Coverage-guided fuzzing of the feed, OPML and page readers. Needs `pip install atheris`.

python -m benchmarks.fuzz_parsing CORPUS_FOLDER -max_total_time=300

Run it from the project's root. An empty folder is given a few seeds; other arguments go to libFuzzer.
"""

import sys
from pathlib import Path

import atheris

from tests.parsing.test_formats import ONE_POST
from tests.parsing.test_xml_repair import CLEAN, FAULTS

with atheris.instrument_imports(include=["app.parsing", "app.protocol"]):
    from tests.parsing.promises import check_everything

OTHER_SEEDS = (
    '<opml><body><outline text="Sea"><outline text="A "b"" xmlUrl="https://a.example/"/></outline></body></opml>',
    '<html><base href="/a/"><link rel="alternate" type="application/rss+xml" title="Comments" href="b">',
    '<html><meta http-equiv="refresh" content="0;url=/a"><link rel="icon" href="i"><a href="/rss">RSS</a>',
    "<rss><channel><item><title>cafÃ©</title><pubDate>mar., 3 mars 26 à 3h04 pm CET</pubDate><description>"
    '<picture><source srcset="a,b 9w, c 2x"/><img src="http://journal.example/a"/></picture></description>'
    "</item></channel></rss>",
    "<feed><item><title>a</title><author>b</author><date>2026-03-03 24:00 Europe/Berlin</date></item></feed>",
)


def seed(corpus: Path) -> None:
    corpus.mkdir(parents=True, exist_ok=True)
    if not any(corpus.iterdir()):
        faulty = [CLEAN.replace(*fault, 1) for fault in FAULTS.values()]
        for number, document in enumerate([*ONE_POST.values(), *faulty, *OTHER_SEEDS]):
            (corpus / f"seed-{number}").write_bytes(document.encode())


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    seed(Path(sys.argv[1]))
    atheris.Setup([sys.argv[0], "-max_len=4096", "-timeout=5", *sys.argv[1:]], check_everything)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
