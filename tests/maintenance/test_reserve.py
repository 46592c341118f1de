import shutil
from types import SimpleNamespace

import pytest

from app.maintenance.backups import manage_disk_reserve


@pytest.mark.sqlite_only
def test_the_reserve_is_spent_on_a_full_disk_and_made_again_when_there_is_room(site, monkeypatch, caplog):
    def is_kept_with(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
        manage_disk_reserve(site.hub.settings)
        return (site.folder / "hub.sqlite.reserve").exists()

    assert [is_kept_with(free) for free in (10**9, 10**6, 0, 10**6, 10**9)] == [
        True,
        True,
        False,
        False,
        True,
    ]
    assert caplog.text.count("is full") == 1
