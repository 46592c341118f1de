"""Coverage-guided fuzzing of the feed, OPML and page readers. Needs `pip install atheris`.

python -m benchmarks.fuzz_parsing CORPUS_FOLDER -max_total_time=300

Run it from the project's root. An empty folder is given a few seeds; other arguments go to libFuzzer.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["app.parsing", "app.protocol"]):
    from tests.parsing.promises import check_everything

from tests.parsing.test_formats import ONE_POST
from tests.parsing.test_mending import CLEAN, FAULTS

OTHER_SEEDS = (
    '<opml><body><outline text="Sea"><outline text="A "b"" xmlUrl="https://a.example/"/></outline></body></opml>',
    '<html><base href="/a/"><link rel="alternate" type="application/rss+xml" title="Comments" href="b">',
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
