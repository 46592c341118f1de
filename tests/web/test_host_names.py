import pytest

from app.demo.reader_server import Shared
from app.protocol.urls import dns_name
from app.web.host_names import readable_host


@pytest.mark.parametrize(
    "name", ["münchen.de", "bücher.example", "пример.рф", "例え.jp", "한국.kr", "ελλάδα.gr", "example.org"]
)
def test_an_honest_name_is_shown_in_its_own_letters(name):
    assert readable_host(dns_name(name)) == name


@pytest.mark.parametrize(
    "name", ["аррӏе.com", "pаypal.com", "ɡoogle.com", "wíkipedia.org", "wéather.gov", "ノ.com", "i❤.ws"]
)
def test_one_that_could_pass_for_another_stays_punycode(name):
    encoded = ".".join(
        each if each.isascii() else f"xn--{each.encode('punycode').decode()}" for each in name.split(".")
    )
    assert readable_host(encoded) == encoded


def test_cards_show_it(site):
    site.admit(site.reader().share("ann", Shared("https://xn--mnchen-3ya.de/a", site.now)))
    assert ">münchen.de<" in site.client.get("/latest").text
