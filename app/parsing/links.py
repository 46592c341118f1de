"""Addresses as feeds write them."""

import re

from app.parsing.text import without_cdata, xml_safe
from app.protocol.urls import MAX_URL_LENGTH, publisher_of, web_url

_ESCAPED_AMPERSAND = re.compile(r"&(?:amp|#0*+38|#x26);")


def link(text: str | None, base: str | None = None) -> str | None:
    """The http(s) address that a feed means, serialised. Without a base it must be absolute."""
    if not text or not (text := text.strip()) or len(text) > 2 * MAX_URL_LENGTH:
        return None
    if ";" in text:
        # Escaped twice, or escaped inside CDATA.
        text = _ESCAPED_AMPERSAND.sub("&", text)
    if not text.startswith("http"):
        text = without_cdata(text).strip()
        if text in ("", "#"):  # a template's stand-in, which would resolve to the feed itself
            return None
        if base and text.startswith(("www.", f"{publisher_of(base)}/")):
            text = f"https://{text}"
    return web_url(text if text.isascii() else xml_safe(text), base)
