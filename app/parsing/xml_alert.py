"""Common Alerting Protocol fields, on an entry itself or in an alert that it embeds."""

from app.parsing.xml_document import Children, Document, first_text, text_of

FIELDS = (
    *("status", "msgtype", "sent"),
    *("event", "severity", "urgency", "certainty", "expires", "headline", "description", "web"),
)
_MOST_BLOCKS = 20


def read_alert(entry: Children, document: Document) -> list[dict[str, str]]:
    """The fields of each `info` block, with those that the alert has outside them."""
    holders = [entry]
    for content in entry.get("atom:content", ())[:1]:
        if len(content):
            holders.append(document.children(content))
    holders += [document.children(holder["cap:alert"][0]) for holder in holders if "cap:alert" in holder]
    outside: dict[str, str] = {}
    for holder in holders:
        outside = _fields(holder, document) | outside
    infos = [info for holder in holders for info in holder.get("cap:info", ())][:_MOST_BLOCKS]
    blocks = [outside | _fields(document.children(info), document) for info in infos] or [outside]
    return [block for block in blocks if block]


def _fields(holder: Children, document: Document) -> dict[str, str]:
    if "cap:" not in "".join(holder):
        return {}
    found = {field: text for field in FIELDS if (text := first_text(holder, f"cap:{field}"))}
    places = [holder, *map(document.children, holder.get("cap:area", ()))]
    areas = [text_of(area) for place in places for area in place.get("cap:areadesc", ())]
    if any(areas):
        found["areadesc"] = "; ".join(dict.fromkeys(filter(None, areas)))
    return found
