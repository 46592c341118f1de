"""Holding a call to its tool's signature, in words that let an agent mend it."""

from app.protocol.fields import JsonObject, quoted
from app.reading.errors import Fault, ReadingError
from app.web.api.signatures import Argument
from app.web.schema_parts import Schema

_MOST_PROBLEMS = 5


def checked(given: JsonObject, known: dict[str, Argument]) -> JsonObject:
    # Models often send null for what they mean to leave out, and 5.0 is an integer to JSON Schema.
    arguments = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in given.items()
        if value is not None
    }
    problems = [f'"{name}" is required.' for name in known if known[name].required and name not in arguments]
    for name, value in arguments.items():
        if name not in known:
            problems.append(
                f"{quoted(name)} is not an argument; this tool takes {', '.join(known) or 'none'}."
            )
        elif not known[name].accepts(value):
            problems.append(f'"{name}" is {quoted(value)}; it must be {_wanted(value, known[name].schema)}.')
    if problems:
        raise ReadingError(Fault.BAD_REQUEST, " ".join(problems[:_MOST_PROBLEMS]))
    return arguments


def _wanted(refused: object, rules: Schema) -> str:
    """msgspec's own words name Python's types. Tools take only strings and integers."""
    if "anyOf" in rules:
        return ", or ".join(_wanted(refused, choice) for choice in rules["anyOf"])
    if "enum" in rules:
        return f"one of {', '.join(rules['enum'])}"
    if rules["type"] == "integer":
        least, most = rules["minimum"], rules.get("maximum")
        return f"a whole number from {least} to {most}" if most else f"a whole number, {least} or more"
    if not isinstance(refused, str):
        return "a string"
    return f"{rules['maxLength']:,} characters at most" if refused else "a string that is not empty"
