"""Reads an article's card from its own page, unless that is a sign-in wall, a consent page or a bot check."""

import re
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from app.parsing.budget import start_document
from app.parsing.images import https_image
from app.parsing.model import MAX_EXCERPT, MAX_HEADLINE
from app.parsing.text import END_TAG, TEXT, decode, line, tokens
from app.parsing.values import link, media_type
from app.protocol.urls import publisher_of

_MAX_TOKENS = 300_000
_HTML_TYPES = ("text/html", "application/xhtml+xml", None)

# A whole path segment or host label.
_WALL_ADDRESS = re.compile(
    r"(?:^|[/.])(?:(?:wp-)?log[_-]?(?:in|on)|sign[_-]?(?:in|on|up)|register|o?auth2?|authwall|authori[sz]e|sso"
    r"|accounts?|checkpoint|subscribe|paywall|(?:cookie|privacy)?[_-]?consent|cookie[_-]?(?:wall|gate)|gdpr"
    r"|guce|zustimmung|anmelden|connexion|(?:re)?captcha|challenge|blocked|sorry|age[_-]?gate)(?=[/.]|$)",
    re.I,
)
# A whole title, or a whole part of one beside the site's name. Headlines may use the same words.
_WALL_TITLE = re.compile(
    r"(?:please )?(?:log ?(?:in|on)|sign[ -]?(?:in|up)|subscribe|register)"
    r"(?: (?:or|/|and) [\w ]{1,20}| required"
    r"| to (?:continue|read|view|see|your)\b.{0,30}| (?:to|into) \S+(?: \S+){0,3})?"
    r"|(?:authentication|subscription|verification) required|(?:members|subscribers) only|just a moment"
    r"|one moment,? please|please wait|attention required|access (?:to this page has been )?denied"
    r"|(?:\w+ )?(?:security|bot|browser|human) (?:check(?:point)?|verification)"
    r"|client challenge|ddos-guard"
    r"|(?:please )?(?:verify|verifying|confirm|prove|making sure) (?:that )?you(?: are|['’]re) .*"
    r"|are you (?:a )?(?:ro)?(?:bot|human)|robot (?:check|or human)|(?:re)?captcha"
    r"|checking (?:your browser|if the site).*|pardon our interruption|you have been blocked"
    r"|request (?:rejected|blocked)|(?:403 )?forbidden|(?:404 ?)?(?:page )?not found|404"
    r"|(?:please )?enable (?:javascript|cookies).*|javascript is (?:disabled|required)|redirecting|loading"
    r"|before you continue.*|we value your privacy|your privacy(?: choices)?|we use cookies"
    r"|(?:cookie )?consent(?: required)?|(?:cookie|privacy) (?:settings|notice|gate|wall|preferences)"
    r"|anmeld(?:en|ung)|einloggen|zustimmung|bevor (?:sie|du) .*(?:weitergeh|fortf).*|einen moment(?: bitte)?"
    r"|connexion|se connecter|avant de continuer.*|un instant|inici(?:ar|a) sesión|antes de continuar.*"
    r"|un momento|accedi|prima di continuare.*|inloggen|voordat je verdergaat.*|войти|вход|ログイン|登录",
    re.I,
)
_TITLE_PARTS = re.compile(r" [|·•–—-] |: (?=[^:]{1,12}$)")
_WORDS_IN_A_WALL = 4


class PageCard(NamedTuple):
    title: str
    excerpt: str | None
    image_url: str | None
    is_open_graph: bool


def read_article_page(body: bytes, url: str, content_type: str | None, asked: str) -> PageCard | None:
    """The card of the page at `url`, where a request for `asked` ended. None if it is not the article."""
    if media_type(content_type) not in _HTML_TYPES:
        return None
    start_document()
    fields = _fields(decode(body, content_type))
    own_title, graph_title = (line(fields.get(name), MAX_HEADLINE) for name in ("<title>", "og:title"))
    title = graph_title or own_title
    if not title or _is_elsewhere(url, asked) or _is_elsewhere(link(fields.get("og:url"), url), asked):
        return None
    site_names = (line(fields.get("og:site_name"), MAX_HEADLINE) or "").casefold(), publisher_of(url)
    if title.casefold() in site_names and not _is_home(asked):
        return None
    if fields.get("og:type") == "article":  # which may have a sign-in form, and a long headline like a wall's
        is_wall = len(title.split()) <= _WORDS_IN_A_WALL and _is_wall_title(title)
    else:
        is_only_a_form = "<password>" in fields and not graph_title
        is_wall = is_only_a_form or any(map(_is_wall_title, filter(None, (own_title, graph_title))))
    if is_wall:
        return None
    excerpt = line(fields.get("og:description") or fields.get("description"), MAX_EXCERPT)
    image = https_image(fields.get("og:image:secure_url") or fields.get("og:image"), url, url)
    return PageCard(title, None if excerpt == title else excerpt, image, graph_title is not None)


def _fields(html: str) -> dict[str, str]:
    """The first value of each `<meta>` by name, with the document's title and any password box."""
    fields: dict[str, str] = {}
    in_title = has_svg = False
    for token in islice(tokens(html), _MAX_TOKENS):
        if token.type == TEXT:
            if in_title:
                fields.setdefault("<title>", token.data or "")
        elif token.type == END_TAG:
            in_title = False
        elif token.tag == "meta":
            name = token.attr("property") or token.attr("name") or ""
            if content := (token.attr("content") or "").strip():
                fields.setdefault(name.strip().lower(), content)
        elif token.tag == "input" and (token.attr("type") or "").lower() == "password":
            fields["<password>"] = ""
        else:
            has_svg |= token.tag == "svg"  # which has titles of its own
            in_title = token.tag == "title" and not has_svg
    return fields


def _is_elsewhere(url: str | None, asked: str) -> bool:
    """Whether an address is a wall's or the site's front page, and the one asked for was not."""
    if url is None:
        return False
    ours, theirs = (_WALL_ADDRESS.findall(publisher_of(each) + urlsplit(each).path) for each in (asked, url))
    return bool(set(theirs) - set(ours)) or (_is_home(url) and not _is_home(asked))


def _is_home(url: str) -> bool:
    parts = urlsplit(url)
    return parts.path == "/" and not re.search(r"(?:^|&)\w+=\d+(?:&|$)", parts.query)  # as in /?p=123


def _is_wall_title(title: str) -> bool:
    return any(_WALL_TITLE.fullmatch(part.strip(" .…!?")) for part in _TITLE_PARTS.split(title))
