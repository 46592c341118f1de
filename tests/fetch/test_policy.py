"""The address policy as pure functions. Nothing here opens a socket."""

import pytest

from app.fetch.errors import AddressRefusedError
from app.fetch.policy import is_public, target_of

NOT_PUBLIC = """
    0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.0 172.31.255.255
    192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 64:ff9b::a00:1 100::1 2001::1 2001:db8::1
    2002:a00:1:: 3fff::1 fc00::1 fe80::1%lo fec0::1 ff02::1
"""
JUST_OUTSIDE = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 223.255.255.255 2001:200::1"


def test_special_purpose_addresses_are_not_public():
    assert [ip for ip in NOT_PUBLIC.split() if is_public(ip)] == []
    assert [ip for ip in JUST_OUTSIDE.split() if not is_public(ip)] == []


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("http://a.test/", "only https"),
        ("file:///feed.xml", "only https"),
        ("https://a.test:8443/", "port 443"),
        ("https://[2001:200::1]:80/", "port 443"),
        ("https://me:secret@a.test/", "user name"),
        ("https://localhost/", "not a public DNS name"),
        ("https://a..test/", "not a public DNS name"),
        ("https://127.1/", "not a public address"),
        ("https://0x7f000001/", "not a public address"),
        ("https://0177.0.0.1./", "not a public address"),
        ("https://１２７.０.０.１/", "not a public address"),
        ("https://[::ffff:7f00:1]/", "not a public address"),
        ("https://", "not a valid"),
    ],
)
def test_what_is_refused_without_dns(url, why):
    with pytest.raises(AddressRefusedError, match=why):
        target_of(url)


@pytest.mark.parametrize(
    ("url", "href", "host"),
    [
        ("HTTPS://A.Test:443/x#part", "https://a.test/x", "a.test"),
        ("https://a.test./a.test.", "https://a.test/a.test.", "a.test"),
        ("https://a.test\\@b.test/", "https://a.test/@b.test/", "a.test"),
        ("https://bücher.test", "https://xn--bcher-kva.test/", "xn--bcher-kva.test"),
    ],
)
def test_one_parse_gives_the_address_and_the_host(url, href, host):
    assert target_of(url) == (href, host)
