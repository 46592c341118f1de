import os
import subprocess

import pytest

from tests.deploy.proxies import DEPLOY, find_program


@pytest.mark.skipif(os.geteuid() != 0 or not find_program("runuser"), reason="needs runuser, and root")
def test_the_wrapper_passes_on_the_settings_even_from_cron():
    script = (DEPLOY / "rssnetwork").read_text()
    for old, new in {
        "/etc/rssnetwork.env": str(DEPLOY / "rssnetwork.env"),
        "-u rssnetwork": "-u root",
        "/opt/rssnetwork/bin/rssnetwork": "printenv",
    }.items():
        assert old in script
        script = script.replace(old, new)
    result = subprocess.run(
        ["sh", "-c", script, "rssnetwork", "RSSNETWORK_DATA_DIR"],
        env={"PATH": "/usr/bin:/bin"},  # cron's
        capture_output=True,
        text=True,
    )
    assert (result.stdout, result.stderr) == ("/var/lib/rssnetwork\n", "")
