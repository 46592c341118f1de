"""The mark that stands in for a roster's validators while a server's rows are being written ahead of it.

No reply matches it, so if the work is interrupted the next read stores the roster, changed or not.
"""

import secrets
from collections.abc import Mapping, Sequence

from app.fetch.reply import Validators
from app.protocol.roster import ROSTER

_PREFIX = "staging "


def new_mark() -> Validators:
    return Validators(digest=_PREFIX + secrets.token_hex(8))


def mark_in(validators: Mapping[str, Sequence[str | None]]) -> Validators | None:
    roster = Validators(*validators.get(ROSTER, ()))
    return roster if (roster.digest or "").startswith(_PREFIX) else None
