import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from click.testing import CliRunner

from app.cli.publish import publish_command
from app.publisher import recipes
from tests.processes import HUB
from tests.publisher.feeds import item, miniflux, miniflux_entry, rss, stars


def run(operator, *options, input=None):
    return CliRunner().invoke(publish_command, [*options, str(operator.file)], input, standalone_mode=False)


def test_init_asks_again_after_a_slip_and_writes_a_private_file_that_works(operator, reader):
    reader.answers["/v1/entries"] = miniflux([miniflux_entry(1)])
    answers = [
        "a b",
        "https://Reader.One.test/",
        "",
        "",
        "",
        "Zoë K",
        "",
        "miniflux",
        reader.url,
        "k3y",
        "starred",
    ]
    assert "Type a name such as" in run(operator, "--init", input="\n".join(answers) + "\n").output
    assert (operator.file.stat().st_mode & 0o777, operator.folder.exists()) == (0o600, False)
    assert "exists already" in str(run(operator, "--init").exception)
    operator.publish()
    assert list(operator.times(handle="zoe-k")) == ["Entry 1"]


def test_a_dry_run_shows_all_that_would_be_public_and_changes_nothing(operator, reader, other, tmp_path):
    reader.answers["/rss"] = rss(
        item("tides", extra="<description>The moon.</description><category>sea</category>")
    )
    operator.write(
        '[people.ada]\nbio = "Counts kelp."\n' + operator.source("feed", "/rss"), f'hubs = ["{other.url}"]'
    )
    shown = run(operator, "--dry-run").output
    for part in (
        "ada (ada)",
        "Counts kelp.",
        "2020-05-04  tides",
        "https://news.test/tides",
        "The moon.",
        "topics: sea",
    ):
        assert part in shown
    assert (list(tmp_path.iterdir()), other.requests) == ([operator.file], [])


def test_a_dry_run_for_one_person_shows_nobody_elses_and_names_what_would_go(operator, reader):
    reader.answers |= {"/ada": stars(["tides", "frost"]), "/bo": stars(["kelp", "moss"])}
    operator.publish(operator.source("feed", "/ada") + operator.source("feed", "/bo", handle="bo"))
    before = operator.files()
    reader.answers |= {"/ada": stars(["tides"]), "/bo": stars(["kelp"])}
    reader.requests.clear()
    kept, _, gone = run(operator, "--dry-run", "--person", "ada").output.partition("would go:")
    assert ("tides" in kept, "frost" in kept, "frost" in gone) == (True, False, True)
    assert [word for word in ("bo", "kelp", "moss") if word in kept + gone] == []
    assert ([path for path, _, _ in reader.requests], operator.files()) == (["/ada"], before)
    assert "moss" in run(operator, "--dry-run").output.partition("bo’s would go:")[2]
    operator.write(operator.source("feed", "/ada"))
    assert "kelp" in run(operator, "--dry-run", "--person", "bo").output.partition("would go:")[2]
    assert 'did you mean "ada"' in str(run(operator, "--dry-run", "--person", "adda").exception)
    assert "goes with --dry-run" in str(run(operator, "--person", "ada").exception)


def test_what_is_left_out_is_told_once_under_cron_and_always_in_a_dry_run(operator, reader):
    reader.answers["/rss"] = rss("<item><title>Plan</title><link>http://nas.local/plan</link></item>")
    operator.write(operator.source("feed", "/rss"))
    told = "rssnetwork: people.ada.sources[1] (Any feed): “Plan” is left out, because its address"
    runs = [run(operator, *options) for options in (["--dry-run"], [], [], ["--dry-run"])]
    assert [each.stderr.startswith(told) for each in runs] == [True, True, False, True]
    assert {each.return_value for each in runs} == {0}


def test_it_is_silent_under_cron_unless_something_changed_or_failed(operator, reader):
    reader.answers["/rss"] = stars("ab")
    operator.write(operator.source("feed", "/rss"))
    assert run(operator).output.startswith("Published 2 shares by 1 person (2 new, 0 gone): 5 files written")
    assert (run(operator).output, run(operator).return_value) == ("", 0)
    reader.answers["/rss"] = 503
    failed = run(operator)
    assert (failed.stdout, failed.return_value, "503" in failed.stderr) == ("", 1, True)


def test_runs_at_once_take_turns(operator, reader):
    reader.answers["/rss"] = stars("ab")
    operator.write(operator.source("feed", "/rss"))
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: operator.publish(), range(4)))
    assert sorted(len(report.written) for report in reports) == [0, 0, 0, 5]


def test_it_loads_neither_flask_nor_the_database_even_to_fail(operator):
    operator.write("[people.Ada]")
    arguments = [sys.executable, "-X", "importtime", *HUB[1:], "publish", operator.file]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1][-10:]) == (1, 'use "ada".')
    assert [name for name in ("flask", "sqlalchemy") if f" {name}\n" in done.stderr] == []


def test_the_manual_gives_the_same_lines_as_the_site():
    manual = (Path(__file__).parents[2] / "docs/publishing.md").read_text(encoding="utf-8")
    assert [name for name, lines in vars(recipes).items() if name.isupper() and lines not in manual] == []
