"""Decides which addresses may be published, and cleans them. Pure functions that err towards privacy."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from app.fetch.policy import is_public
from app.parsing.text import word_set
from app.protocol.article_key import normalise, untracked
from app.protocol.urls import host_of, serialise

# Tracking parameters that articleKey version 1 keeps. They would give one article several keys.
_TRACKING = re.compile(
    r"xtor|xtref|wt[_.](?:mc|mc_id|z?mc|ref|t)|ncid|ocid|cmpid|ns_(?:campaign|mchannel|source|linkname|fee)"
    r"|mc_[ce]id|(?:mtm|pk|piwik|matomo)_(?:campaign|source|medium|content|kwd|keyword|cid)|mkt_tok|s_cid"
    r"|_hs(?:enc|mi)|hsctatracking|(?:ms|d|y|tt|tw)clid|msclkid|[gw]braid|gad_source|igsh(?:id)?|srsltid|_g[al]|mbid|smid|smtyp"
    r"|vero_(?:id|conv)|oly_(?:anon|enc)_id|sara_(?:ref|ecid)|ftag|__twitter_impression|utm_\w+",
    re.I,
)
_CREDENTIAL = re.compile(
    r"[\w.-]*(?:token(?:[_-]hash)?|secret|passw(?:or)?d|signature|credential|jsessionid|phpsessid)"
    r"|[\w.-]*(?:api|access|auth|feed|rss|user|member|subscriber|private|secret|license|pass)[_-]?(?:key|code)"
    r"|auth|authori[sz]ation|jwt|pwd?|otp|passphrase|e-?mail|unlocked_article_code",
    re.I,
)
# These parameters identify an article as often as they hold a credential, so the value decides.
_AMBIGUOUS_CREDENTIAL = re.compile(r"(?:[\w.-]*[_.-])?(?:key|auth|sig|pass|session(?:_?id)?|sid|hmac)", re.I)
_LIKE_A_PASSWORD = re.compile(r"(?=.*[a-z]\d+[a-z])\w{6,}|[a-z\d]{16,}|\d{8,}", re.I)
_PARAMETER = re.compile(r"([?&#;])([^?&#;=\s]+)=([^&#;\s]*)")

# In a path, what follows one of these is a subscriber's key more often than an article's.
_BEFORE_A_KEY = re.compile(
    r"feeds?|rss|atom|inbox|private|token|key|secret|auth|u|users?|members?|subscri(?:ber|ption)s?|premium",
    re.I,
)
_KEY_IN_PATH = re.compile(r"/(?:private|token|key|secret)/([^/.]+)", re.I)
_FEED_FILE = re.compile(r"(?:\.(?:xml|rss|atom)|/(?:feed|rss|atom)(?:\.json)?)/?$", re.I)
_PRIVATE_SUFFIXES = (
    *(".local", ".localhost", ".localdomain", ".lan"),
    *(".home", ".home.arpa", ".internal", ".ts.net"),
)

_MIN_SECRET_LENGTH = 6  # anything shorter turns up in addresses by chance
_MIN_HOST_SECRET_LENGTH = 16  # sites choose odd names, such as 9to5google
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ADDRESS_IN_TEXT = re.compile(r"(?<![\w.:@-])(?:https?://)?([\w.:@-]+\.\w+(?::\d+)?)(/[^\s<>()\[\]\"']*)")
# Each word is a letter, then the letters that commonly follow it in European languages: half of all pairs.
_NEXT_LETTERS = word_set(
    "aabcdfghijklmnoprstuvxyz babeilorsu cacehiklorstuz dadeimnorsuvy eabcdefghijklmnopqrstuvwxyz faefiortu "
    "gaeghilnorstuy haeilorstu iabcdefgjklmnopqrstuvxz jaeou kaeiklmnorstu lacdegilnopstuvy mabeilmopsu "
    "nacdefgiklmnostuvyz oabcdefgijklmnoprstuvwxz padehiloprstu qu racdefghiklmnorstuvyz sacehiklnopstuvwyz "
    "tacehilmoprstuvwyz uabcdefgijklmnprstvz vaeinoy waehinosy xiptx yacelmnopstu zaeinotuy"
)
_COMMON_PAIRS = {(row[0], letter) for row in _NEXT_LETTERS for letter in row[1:]}


def clean_address(href: str) -> str:
    """A serialised address without tracking parameters or credentials."""
    if "=" not in href:
        return href
    rest, mark, fragment = untracked(href).partition("#")
    path, question, query = rest.partition("?")
    return "".join(map(_strip_parameters, (path, question + query, mark + fragment)))


def has_credentials(text: str) -> bool:
    """Whether an address, or any address in a text, has a credential parameter."""
    pairs = (part.partition("=") for word in unquote(text).split() for part in re.split("[?&#;]", word)[1:])
    return any(equals and _is_credential(name, value) for name, equals, value in pairs)


@lru_cache(maxsize=1024)  # called for every entry of a feed
def secrets_in(address: str) -> frozenset[str]:
    """The parts of a feed's address that may be credentials, in lower case."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return frozenset()
    pairs = parse_qsl(parts.query)
    named = [unquote(parts.password or ""), *(value for name, value in pairs if _is_credential(name, value))]
    named += _KEY_IN_PATH.findall(unquote(parts.path))
    labels = [each for each in (parts.hostname or "").split(".")[:-2] if not each.startswith("xn--")]
    candidates = [
        unquote(parts.username or ""),
        *_segments(parts.path),
        *(piece for _, value in pairs for piece in _segments(value)),
        *(name for name in parts.query.split("&") if "=" not in name),
        *(label for label in labels if len(label) >= _MIN_HOST_SECRET_LENGTH),
    ]
    words = [word for each in candidates for word in (each, *re.split("[-_]", each))]
    found = [*named, *filter(looks_secret, words)]
    return frozenset(each.lower() for each in found if len(each) >= _MIN_SECRET_LENGTH)


def contains_secret(text: str, secrets: Iterable[str]) -> bool:
    """Whether the text contains any of the secrets.

    It is unquoted twice, since a redirector or an image proxy quotes an address inside its own.
    """
    plain = unquote(unquote(text)).lower().replace("+", " ")
    return any(secret.replace("+", " ") in plain for secret in secrets)


def mentions_private_feed(text: str) -> bool:
    """Whether any address in a text has credentials, or the shape of a private feed's."""
    found = _ADDRESS_IN_TEXT.findall(text) if "/" in text else ()
    return ("=" in text and has_credentials(text)) or any(
        re.search(":.*@", host) or _is_shaped_like_a_private_feed(path.partition("?")[0])
        for host, path in found
    )


def without_addresses(text: str) -> str:
    return _ADDRESS_IN_TEXT.sub("…", text)


def looks_secret(text: str) -> bool:
    """Whether the text looks random, unlike `ocean-science`, `TheHackersNews` or `best-of-2026`."""
    if len(text) < 8 or not text.isascii():
        return False
    words = re.findall(r"[A-Za-z\d]+", text)
    pieces = _PIECE.findall(text)
    changes = len(pieces) - len(words)  # between letters and digits, or of case, inside a word
    return (changes >= 3 and changes * 4 >= len(text)) or any(map(_is_random_word, words))


def why_private(href: str, feeds: Iterable[str] = ()) -> str | None:
    """Why a serialised address must not be published, or None. `feeds` are the feeds it was found in."""
    host = host_of(href)
    if _is_on_a_private_network(host):
        return "its address is on a private network"
    # A site's own name is no secret, however odd.
    site = ".".join(host.split(".")[-2:])
    normalised, without_site = normalise(href), href.replace(site, "", 1)
    for feed in feeds:
        if _normalised_feed(feed) == normalised:
            return "it has no address but its feed’s"
        if (secrets := secrets_in(feed)) and contains_secret(without_site, secrets):
            return "its address holds a secret part of its feed’s"
    if _is_shaped_like_a_private_feed(urlsplit(href).path):
        return "its address looks like a private feed’s"
    return None


@lru_cache(maxsize=1024)  # called for every entry of a feed
def _normalised_feed(address: str) -> str | None:
    href = serialise(address)
    return href and normalise(href)


def _strip_parameters(text: str) -> str:
    """Drop tracking and credential parameters from one part of an address: path, query or fragment."""
    first = _PARAMETER.search(text)
    kept = _PARAMETER.sub(
        lambda found: "" if _TRACKING.fullmatch(found[2]) or has_credentials(found[0]) else found[0], text
    )
    if first and first[1] in "?#" and kept[first.start() :].startswith(("&", ";")):
        return f"{kept[: first.start()]}{first[1]}{kept[first.start() + 1 :]}"
    return kept


def _is_credential(name: str, value: str) -> bool:
    name = name.replace("[", "_").rstrip("]_0123456789")  # as in user[token], token[] and token2
    if _AMBIGUOUS_CREDENTIAL.fullmatch(name) and (looks_secret(value) or _LIKE_A_PASSWORD.fullmatch(value)):
        return True
    return bool(_CREDENTIAL.fullmatch(name))


def _segments(path: str) -> list[str]:
    return [each for each in re.split(r"[/.,;:@=?&]", unquote(path)) if each]


def _is_random_word(word: str) -> bool:
    if len(word) < 8 or word.isdigit():
        return len(word) > 8  # eight digits are a date
    if re.fullmatch(r"(?i)[\da-f]+|.*[a-z]\d+[a-z].*", word):
        return True
    pairs = (pair for piece in _PIECE.findall(word) if piece.isalpha() for pair in pairwise(piece.lower()))
    return sum(pair not in _COMMON_PAIRS for pair in pairs) >= max(3, len(word) / 5)


def _is_shaped_like_a_private_feed(path: str) -> bool:
    """Whether a path seems to hold a subscriber's key. For when the feed is unknown, as in Tiny Tiny RSS."""
    is_feed = _FEED_FILE.search(path)
    segments = [each.partition(".")[0] for each in unquote(path).split("/")]
    return any(
        (is_feed or _BEFORE_A_KEY.fullmatch(before)) and not segment.isdigit() and looks_secret(segment)
        for before, segment in pairwise(segments)
    )


@lru_cache(maxsize=1024)  # articles and images come from few hosts
def _is_on_a_private_network(host: str) -> bool:
    try:
        return not is_public(host.strip("[]"))
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)
