def test_every_dropped_entry_is_listed_and_nothing_is_stored(site, run):
    reader = site.reader().share("alice")
    reader.roster["users"] |= {f"Bad{n}": {} for n in range(300)}
    outcome = run("check", reader.publish().name)
    assert sum(line.startswith('warning: shares.json: users["Bad') for line in outcome.out) == 300
    assert (outcome.code, site.status(reader)) == (0, None)


def test_every_error_is_listed(site, run):
    reader = site.reader()
    reader.profile |= {"version": 2, "name": ""}
    reader.roster["users"] = None
    outcome = run("check", reader.publish().name)
    named = [line.split()[1:3] for line in outcome.out]
    assert named == [["server.json:", '"version"'], ["server.json:", '"name"'], ["shares.json:", '"users"']]
    assert (outcome.code, run("check", "not a name").code) == (1, 1)
