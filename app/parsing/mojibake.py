"""UTF-8 that was read in a legacy encoding, such as "Ã©" for "é". ftfy mends it, but is slow."""

import re

from app.parsing.allowance import affords


def _read_wrongly(first: int, last: int) -> str:
    codecs = ("latin-1", "cp1250", "cp1251", "cp1252")
    return "".join(bytes(range(first, last + 1)).decode(codec, "ignore") for codec in codecs)


_OPENS_TWO, _OPENS_MORE, _GOES_ON = (_read_wrongly(*span) for span in ((194, 223), (224, 244), (128, 191)))
# Text without such a sequence is not shown to ftfy. Nor is Portuguese in capitals, as in “IRMÃ”.
_SUSPECT = re.compile(
    rf"[{_GOES_ON}](?:(?<=[{_OPENS_TWO}].)|(?<=[{_OPENS_MORE}][{_GOES_ON}].))(?!(?<=[A-ZÇ]{{2}}Ã[”’»…])\B)"
)


def ungarbled(text: str) -> str:
    if not (_SUSPECT.search(text) and affords("ftfy", text)):
        return text
    from ftfy import fix_encoding  # slow to import, and seldom needed

    return fix_encoding(text)
