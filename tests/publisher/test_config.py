import pytest

from app.publisher.config import ConfigError, load_config
from app.publisher.kinds import KINDS
from app.publisher.starter import Answers, starter_file

GOOD = """server = "reader.one.test"
name = "Trois amis à Zürich"
folder = "public"
[people.ada]
bio = \"\"\"Two
lines\"\"\"
[[people.ada.sources]]
kind = "miniflux"
url = "http://127.0.0.1:8080"
token = "s3cret99"
share = "starred"
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("folder =", "foldr =", 'foldr is not a known key; did you mean "folder"?'),
        ("token =", "tokn =", 'people.ada.sources[1].tokn is not a known key; did you mean "token"?'),
        (
            '"miniflux"',
            '"minflux"',
            'people.ada.sources[1].kind "minflux" is not a known kind; did you mean "miniflux"?',
        ),
        ("people.ada", 'people."Zoë_K"', 'use "zoe-k"'),
        ("people.ada", "people.shares", 'use "shares-1"'),
        ('share = "starred"', "", 'share must be "starred" or "shared"'),
        ('share = "starred"', "listed = false", "listed belongs at the top of the file"),
        ('token = "s3cret99"', "", "token or token_env must give"),
        ('"miniflux"', '"feed"', "token is for Miniflux only"),
        ('"http://127.0.0.1:8080"', '"host/?t=s3cret99"', "url must be a whole address"),
        ('"s3cret99"', "s3cret99", "is not valid TOML: Invalid value (at line 10"),
        ('"public"', '"."', "folder holds this file"),
        ('"public"', '"public"\nlisted = "no"', "listed must be true or false"),
        ('"public"', '"public"\nshares_url = "https://a.test/x"', "shares_url must be an origin"),
        ('"public"', '"public"\navatar = "me.png"', "me.png, which is not there"),
        ('"public"', '"public"\nlinks = ["javascript:1"]', "links[1].url must be a whole address"),
        ('"reader.one.test"', '"10.0.0.1"', "server must be a host name"),
        ("Two", "x" * 500, "people.ada.bio has 506 characters; shorten it to 500."),
        (
            '"starred"',
            '"starred"\n[people.bo]\n' + GOOD[GOOD.index("[[") :],
            "begin each with [[people.bo.sources]]",
        ),
        ('share = "starred"', 'share = "starred"\ncategories = []', "categories is empty"),
        ("[people.ada]", "[[people.ada]]", "people.ada must be a table"),
    ],
)
def test_a_mistake_is_one_line_with_the_key_and_the_mend(operator, old, new, words):
    operator.file.write_text(GOOD.replace(old, new), encoding="utf-8")
    with pytest.raises(ConfigError) as raised:
        load_config(operator.file)
    assert words in str(raised.value)
    assert "\n" not in str(raised.value)
    assert "s3cret99" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(operator, encoding):
    operator.file.write_text(GOOD, encoding="utf-8")
    clean = load_config(operator.file)
    operator.file.write_text(GOOD, encoding=encoding, newline="\r\n")
    assert load_config(operator.file) == clean


@pytest.mark.parametrize("kind", KINDS)
def test_the_starter_file_is_valid_as_it_is_and_with_every_option_switched_on(operator, kind):
    text = starter_file(Answers("reader.one.test", kind, "https://hub.test", name='The "𝔅est" \\ reader'))
    operator.file.write_text(text, encoding="utf-8")
    assert load_config(operator.file).about.name == 'The "𝔅est" \\ reader'
    operator.file.with_name("ada.png").touch()
    options = (line.removeprefix("# ") if line.split()[2:3] == ["="] else line for line in text.splitlines())
    operator.file.write_text("\n".join(options), encoding="utf-8")
    config = load_config(operator.file)
    assert (config.listed, config.people[0].sources[0].topic) == (False, "Space")
