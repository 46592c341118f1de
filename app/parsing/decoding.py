"""Bytes to text."""

from w3lib.encoding import html_to_unicode


def decode(body: bytes, content_type: str | None = None) -> str:
    """As a browser reads them: by the byte-order mark, the header, the declaration, or the bytes."""
    return html_to_unicode(content_type, body)[1]
