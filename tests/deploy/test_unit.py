import subprocess

import pytest

from tests.deploy.proxies import DEPLOY, find_program

pytestmark = pytest.mark.skipif(not find_program("systemd-analyze"), reason="systemd is not installed")


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def test_systemd_understands_every_line(tmp_path):
    unit = tmp_path / "rssnetwork.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/rssnetwork/bin/rssnetwork", "/bin/true"))
    result = analyze("verify", unit)
    assert result.returncode == 0
    assert unit.name not in result.stderr


def test_the_unit_stays_hardened():
    result = analyze("security", "--offline=true", "--threshold=20", DEPLOY / "rssnetwork.service")
    assert result.returncode == 0, result.stdout
