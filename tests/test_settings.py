import pytest

from app.errors import HubError
from app.settings import PREFIX, load_settings


def load(**values):
    return load_settings({PREFIX + name: value for name, value in values.items()}, "127.0.0.1:9000")


def test_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load(SIGNUP="")
    assert settings.database == f"sqlite:///{tmp_path}/instance/hub.sqlite"
    assert (settings.base_url, settings.site_name) == ("http://127.0.0.1:9000", "RSS Network")
    assert (settings.signup, settings.scheduler, settings.rate_limits) == (True, True, True)
    assert (settings.trusted_proxies, settings.connect_to, settings.contact) == (0, (), None)


def test_values_as_people_write_them():
    settings = load(
        BASE_URL="https://Hub.test/", SIGNUP="Closed", CONNECT_TO="*.A.test=127.0.0.1:1, b.test=[::1]:2"
    )
    assert (settings.base_url, settings.signup) == ("https://hub.test", False)
    assert settings.connect_to == (("*.a.test", "127.0.0.1", 1), ("b.test", "::1", 2))


@pytest.mark.parametrize("rest", ["me:p%40ss@db.test:5432/hub", "/hub?host=/run/postgresql", "[::1]/hub"])
def test_postgresql_addresses(rest):
    assert load(DATABASE_URL=f"postgresql://{rest}").database == f"postgresql+psycopg://{rest}"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATA_DIR", "~no-such-user/hub"),
        ("DATABASE_URL", "mysql://me:secret@db.test/hub"),
        ("DATABASE_URL", "postgresql://me:secret@db.test:port/hub"),
        ("DATABASE_URL", "sqlite:///:memory:"),
        ("BASE_URL", "hub.test"),
        ("BASE_URL", "https://hub.test/path"),
        ("BASE_URL", "https://me:secret@hub.test"),
        ("SITE_NAME", "Caf\udce9"),
        ("SIGNUP", "on"),
        ("SCHEDULER", "maybe"),
        ("RATE_LIMITS", "0"),
        ("TRUSTED_PROXIES", "-1"),
        ("CONNECT_TO", "a.test"),
        ("CONNECT_TO", "a.test=localhost:443"),
        ("CONNECT_TO", "a.test=127.0.0:443"),
        ("CONNECT_TO", "a.test=127.0.0.1:70000"),
        ("CA_BUNDLE", "no-such-file.pem"),
        ("WEBHOOK_URL", "http://chat.test/secret"),
        ("OFFICIAL_DOMAINS", "https://news.test"),
    ],
    ids=ascii,
)
def test_a_malformed_value_is_named_and_no_secret_is_repeated(name, value):
    with pytest.raises(HubError, match=f"^{PREFIX}{name}: ") as caught:
        load(**{name: value})
    assert "secret" not in str(caught.value)
