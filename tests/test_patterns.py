"""Before 3.11.5, Python loses its place when a possessive group fails part-way through a repeat.

Debian 12 shipped with such a Python. An atomic group means the same there, and keeps its place: write
`(?>ab)*+`, not `(?:ab)*+`.
"""

import re
from importlib import import_module
from pkgutil import walk_packages
from re import _parser as parser

import app

SAFE_TO_REPEAT = (parser.ATOMIC_GROUP, parser.ANY, parser.IN, parser.LITERAL, parser.NOT_LITERAL)


def repeats_a_plain_group(part):
    if not isinstance(part, parser.SubPattern | list | tuple):
        return False
    if len(part) == 2 and part[0] is parser.POSSESSIVE_REPEAT:
        body = part[1][2]
        if len(body) > 1 or body[0][0] not in SAFE_TO_REPEAT:
            return True
    return any(map(repeats_a_plain_group, part))


def is_at_risk(pattern):
    return repeats_a_plain_group(parser.parse(pattern.pattern, pattern.flags))


def the_hubs_patterns():
    for found in walk_packages(app.__path__, "app."):
        if not found.name.endswith("__main__"):
            for value in vars(import_module(found.name)).values():
                if isinstance(value, re.Pattern):
                    yield value


def test_the_check_tells_the_two_apart():
    risky, sound = [r"x(a|(?:bc)?+)", r"(?=(ab)++)"], [r"x(a|(?>bc)?+)", r"\w*+(?:ab)*"]
    assert [each for each in risky + sound if is_at_risk(re.compile(each))] == risky


def test_every_possessive_group_is_atomic():
    patterns = set(the_hubs_patterns())
    assert len(patterns) > 50
    assert [pattern.pattern for pattern in patterns if is_at_risk(pattern)] == []
