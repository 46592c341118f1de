"""Every cell of the registration table, through the nudge."""

import pytest

FINDINGS = ("valid", "left", 404, 410, "failed")
PENDING, WITHDRAWN, DELISTED = (202, "pending"), (200, "withdrawn"), (200, "delisted")
INVALID = (422, "invalid_documents")
# For each finding: the answer, then the status document.
TABLE = {
    None: [(PENDING, "pending"), (WITHDRAWN, None), (INVALID, None), (INVALID, None), (INVALID, None)],
    "pending": [(PENDING, "pending"), *[(WITHDRAWN, None)] * 3, (INVALID, "pending")],
    "listed": [((200, "listed"), "listed"), *[(DELISTED, "delisted")] * 3, (INVALID, "listed")],
    "delisted": [(PENDING, "pending"), *[(DELISTED, "delisted")] * 3, (INVALID, "delisted")],
    "rejected": [((422, "rejected"), "rejected"), *[(WITHDRAWN, "rejected")] * 3, (INVALID, "rejected")],
    "suspended": [((200, "suspended"), "suspended")] * 5,
}


def bring_to(site, reader, state):
    if state:
        site.nudge(reader)
    if state == "rejected":
        site.rule("reject", reader, "Empty")
    if state in ("listed", "delisted", "suspended"):
        site.rule("approve", reader)
    if state == "suspended":
        site.rule("suspend", reader, "Spam")
    if state == "delisted":
        show(reader, "left")
        site.nudge(reader)
    assert site.status(reader) == state


def show(reader, finding):
    status = {"valid": 200, "left": 200, "failed": 403}.get(finding, finding)
    reader.web.serve(reader.record_url, reader.record | {"listed": finding != "left"}, status)


@pytest.mark.parametrize("state", TABLE)
def test_a_row(site, state):
    row = []
    for finding in FINDINGS:
        reader = site.reader(f"{finding}.test", shares_url=f"https://{finding}.test").share(str(finding))
        with site.hub.fetcher.keep_alive(reader.name):
            bring_to(site, reader, state)
            show(reader, finding)
            response = site.nudge(reader)
        assert response.json["version"] == 1
        answer = (response.status_code, response.json.get("status") or response.json["error"])
        row.append((answer, site.status(reader)))
    assert row == TABLE[state]
    assert site.handles() == (["failed", "valid"] if state == "listed" else [])
