"""Bytes to text. Labels are often wrong, so what the bytes themselves show comes first."""

import codecs
import re

import webencodings

_WESTERN = "cp1252"
# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Without a mark, the zero bytes of the opening ASCII give a wide encoding away.
_WIDE = {
    "utf-32-le": re.compile(rb"(?:[\t-~]\0\0\0){2}"),
    "utf-32-be": re.compile(rb"(?:\0\0\0[\t-~]){2}"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\0){4}"),
    "utf-16-be": re.compile(rb"(?:\0[\t-~]){4}"),
}
# The web's labels mean the vendors' supersets, which Python names separately.
_SUPERSETS = {"gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"}
# Latin alphabets are too alike for statistics to tell apart; the document's language can.
_LATIN_BY_LANGUAGE = {
    **dict.fromkeys(("bs", "cs", "hr", "hu", "pl", "ro", "sk", "sl"), "cp1250"),
    **dict.fromkeys(("et", "lt", "lv"), "cp1257"),
    "tr": "cp1254",
}
# Other scripts are told by statistics, which the language narrows: on short texts they often err.
_OTHERS_BY_LANGUAGE = {
    **dict.fromkeys(("be", "bg", "mk", "ru", "sr", "uk"), ("cp1251", "koi8_r")),
    **dict.fromkeys(("ar", "fa", "ur"), ("cp1256",)),
    "el": ("cp1253",),
    "he": ("cp1255",),
    "ja": ("cp932", "euc_jp"),
    "ko": ("cp949",),
    "th": ("cp874",),
    "zh": ("gb18030", "big5"),
}
_OTHERS = tuple(dict.fromkeys(name for names in _OTHERS_BY_LANGUAGE.values() for name in names))

_HEADER_LABEL = re.compile(r"""charset\s*+=\s*+["']?([\w:.-]++)""", re.I)
_OWN_LABEL = re.compile(
    rb"""<(?:\?xml[^<>]*?encoding|meta[^<>]*?charset)\s*+=\s*+["']?\s*+([\w:.-]++)""", re.I
)
_LANGUAGE = re.compile(rb"""(?:language>\s*+|lang=["'])([a-z]{2})\b""", re.I)
_HIGH_RUN = re.compile(rb"[\x80-\xff]++")
# Ends only at bytes that are never the second half of a character.
_HIGH_TEXT = re.compile(rb"[\x80-\xff][^\0-/<>]*+")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_HEAD = 4096
_SAMPLE = 65536


def decode(body: bytes, content_type: str | None = None) -> str:
    """The text of a document in any encoding, less its byte-order mark. Never raises."""
    if wide := _wide_encoding(body):
        return body.decode(wide, "ignore").lstrip("\ufeff")
    body = body.removeprefix(codecs.BOM_UTF8)
    # The one encoding in use that is all ASCII, and so would pass for UTF-8.
    if b"\x1b" in body and b"\x1b$B" in body and body.isascii():
        return body.decode("iso2022_jp_ext", "replace")
    try:
        # Text in another encoding is next to never valid UTF-8. A character cut off at the end is dropped.
        return codecs.utf_8_decode(body, "strict", False)[0]
    except UnicodeDecodeError:
        return _patched_utf8(body) or body.decode(_legacy_encoding(body, content_type), "replace")


def _wide_encoding(body: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if body.startswith(mark):
            return encoding
    if b"\0" in body[:2]:
        return next((encoding for encoding, opening in _WIDE.items() if opening.match(body)), None)
    return None


def _patched_utf8(body: bytes) -> str | None:
    """UTF-8 with some Western bytes pasted in; None when it is mostly something else."""
    text = codecs.utf_8_decode(body, "surrogateescape", False)[0]
    readable = len(body.decode("utf-8", "ignore"))
    if readable - len(text.encode("ascii", "ignore")) < len(text) - readable:
        return None
    return _STRAY_BYTE.sub(lambda stray: bytes([ord(stray[0]) & 0xFF]).decode(_WESTERN, "ignore"), text)


def _legacy_encoding(body: bytes, content_type: str | None) -> str:
    labels = _labels(body, content_type)
    # Servers and templates say Latin-1 by default, so any other label knows better.
    for encoding in labels:
        if encoding != _WESTERN and _fits(body, encoding):
            return encoding
    sample = b" ".join(_HIGH_TEXT.findall(body))[:_SAMPLE]
    runs = _HIGH_RUN.findall(sample)
    tag = _LANGUAGE.search(body, 0, _HEAD)
    language = tag[1].decode().lower() if tag else ""
    # Accented Latin letters stand alone among ASCII; other scripts fill whole words.
    if sum(map(len, runs)) >= max(2 * len(runs), 8):
        likely = _OTHERS_BY_LANGUAGE.get(language)
        return _detected(sample, likely or _OTHERS) or (likely[0] if likely else _WESTERN)
    return _WESTERN if _WESTERN in labels else _LATIN_BY_LANGUAGE.get(language, _WESTERN)


def _labels(body: bytes, content_type: str | None) -> list[str]:
    """The legacy codecs that the header and the document name, in that order (RFC 7303)."""
    in_header, own = _HEADER_LABEL.search(content_type or ""), _OWN_LABEL.search(body, 0, _HEAD)
    labels = [in_header[1] if in_header else "", own[1].decode() if own else ""]
    found = []
    for label in labels:
        encoding = webencodings.lookup(label) or webencodings.lookup(label.replace("_", "-"))
        if encoding and not encoding.name.startswith(("utf-", "replacement", "x-user")):
            found.append(_SUPERSETS.get(encoding.codec_info.name, encoding.codec_info.name))
    return found


def _fits(body: bytes, encoding: str) -> bool:
    """A few bad characters are forgiven: publishers cut summaries in the middle of one."""
    text = body.decode(encoding, "replace")
    return text.count("\ufffd") * 10 <= len(text) - len(text.encode("ascii", "ignore"))


def _detected(sample: bytes, candidates: tuple[str, ...]) -> str | None:
    from charset_normalizer import from_bytes  # slow to import, and seldom needed

    # Ending at a space keeps the last character whole.
    whole = sample.rpartition(b" ")[0] if len(sample) == _SAMPLE else sample
    best = from_bytes(whole, cp_isolation=list(candidates), preemptive_behaviour=False).best()
    return best.encoding if best else None
