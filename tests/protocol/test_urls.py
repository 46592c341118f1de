import pytest

from app.protocol.urls import BadServerNameError, registrable_domain, server_name


@pytest.mark.parametrize("typed", ["Bücher.Test", "xn--bcher-kva.test.", " HTTPS://bücher.test./ "])
def test_what_is_forgiven_in_a_server_name(typed):
    assert server_name(typed) == "xn--bcher-kva.test"


def test_what_is_no_server_name():
    shapes = [
        "",
        "localhost",
        "a.test:443",
        "a.test/x",
        "me@a.test",
        "a..test",
        "-a.test",
        "a b.test",
        "a.test?",
    ]
    addresses = ["192.0.2.1", "0x7f.1", "[::1]"]
    oddities = [None, 7, ["a.test"], "a" * 64 + ".test", "a." * 130 + "test", "a\0.test", "\ud800.test"]
    for typed in shapes + addresses + oddities:
        with pytest.raises(BadServerNameError):
            server_name(typed)


@pytest.mark.parametrize(
    ("name", "domain"),
    [
        ("a.b.example.org", "example.org"),
        ("reader.example.co.uk", "example.co.uk"),
        ("reader.ada.github.io", "ada.github.io"),
        ("reader.one.test", "one.test"),
        ("github.io", "github.io"),
    ],
)
def test_registrable_domains_follow_the_private_section_too(name, domain):
    assert registrable_domain(name) == domain
