"""Holding a tool's arguments to its input schema, in words that let an agent mend the call.

Every tool takes a flat object of strings and integers, so only the rules for those are known here.
"""

from app.protocol.fields import JsonObject, quoted
from app.reading.errors import Fault, ReadingError
from app.web.api.schema_parts import Schema

_MOST_PROBLEMS = 5


def checked(given: JsonObject, schema: Schema) -> JsonObject:
    known = schema["properties"]
    # Models often send null for what they mean to leave out, and 5.0 is an integer to JSON Schema.
    arguments = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in given.items()
        if value is not None
    }
    problems = [f'"{name}" is required.' for name in schema.get("required", ()) if name not in arguments]
    for name, value in arguments.items():
        if name not in known:
            problems.append(
                f"{quoted(name)} is not an argument; this tool takes {', '.join(known) or 'none'}."
            )
        elif wanted := _unmet(value, known[name]):
            problems.append(f'"{name}" is {quoted(value)}; it must be {wanted}.')
    if problems:
        raise ReadingError(Fault.BAD_REQUEST, " ".join(problems[:_MOST_PROBLEMS]))
    return arguments


def _unmet(value: object, rules: Schema) -> str | None:
    if "anyOf" in rules:
        unmet = [_unmet(value, choice) for choice in rules["anyOf"]]
        return ", or ".join(filter(None, unmet)) if all(unmet) else None
    if "enum" in rules:
        return None if value in rules["enum"] else f"one of {', '.join(rules['enum'])}"
    if rules["type"] == "integer":
        least, most = rules["minimum"], rules.get("maximum")
        if type(value) is int and least <= value <= (most or value):
            return None
        return f"a whole number from {least} to {most}" if most else f"a whole number, {least} or more"
    if not isinstance(value, str):
        return "a string"
    if rules.get("minLength") and not value:
        return "a string that is not empty"
    if len(value) > rules.get("maxLength", len(value)):
        return f"{rules['maxLength']:,} characters at most"
    return None
