def test_a_servers_life(site, run):
    reader = site.reader()
    site.nudge(reader)
    for arguments, code, status in (
        (["suspend", reader.name, "--reason", "Spam"], 0, "suspended"),
        (["suspend", reader.name, "--reason", "Spam"], 1, "suspended"),
        (["restore", reader.name], 0, "pending"),
        (["approve", reader.name], 0, "listed"),
        (["undo", reader.name], 0, "pending"),
        (["undo", reader.name], 1, "pending"),
        (["reject", reader.name], 2, "pending"),
        (["approve", reader.name, "mistyped.test"], 1, "pending"),
        (["approve", f"https://{reader.name.upper()}/"], 0, "listed"),
        (["suspend", reader.name, "--reason", " "], 1, "listed"),
        (["suspend", reader.name, "--reason", "Spam"], 0, "suspended"),
        (["approve", reader.name], 1, "suspended"),
        (["restore", reader.name], 0, "listed"),
    ):
        outcome = run("servers", *arguments)
        assert (outcome.code, bool(outcome.err)) == (code, code != 0), arguments
        assert run("servers", "list").out[0].split()[:2] == [reader.name, status]
    assert site.crawl().servers == 1
