"""Common Alerting Protocol fields, on an entry itself or in an alert that it embeds."""

from app.parsing.xml_document import Children, Document, first_text, text_of

FIELDS = ("event", "severity", "urgency", "certainty", "expires", "headline", "description", "web", "sent")


def read_alert(entry: Children, document: Document) -> dict[str, str] | None:
    holders = [entry]
    for content in entry.get("atom:content", ())[:1]:
        if len(content):
            holders.append(document.children(content))
    # An alert has an `info` for each language; the first is the publisher's own choice.
    for name in ("cap:alert", "cap:info"):
        holders += [document.children(holder[name][0]) for holder in holders if name in holder]
    alert: dict[str, str] = {}
    for holder in holders:
        if "cap:" not in "".join(holder):
            continue
        for field in FIELDS:
            if text := first_text(holder, f"cap:{field}"):
                alert.setdefault(field, text)
        places = [holder, *map(document.children, holder.get("cap:area", ()))]
        areas = [text_of(area) for place in places for area in place.get("cap:areadesc", ())]
        if any(areas):
            alert.setdefault("areadesc", "; ".join(dict.fromkeys(filter(None, areas))))
    return alert or None
