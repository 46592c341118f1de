"""The two rights that a token can have, as OAuth names them. Writing includes reading."""

READ, WRITE = "feeds:read", "feeds:write"


def scope_of(read_only: bool) -> str:
    return READ if read_only else f"{READ} {WRITE}"


def asks_only_to_read(scope: str | None) -> bool:
    """Others, such as offline_access, are ignored (RFC 6749, section 3.3). Naming none asks for both."""
    return {READ, WRITE}.intersection((scope or "").split()) == {READ}
