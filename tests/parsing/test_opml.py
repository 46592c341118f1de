import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from app.parsing.model import ParseError
from app.parsing.opml import MAX_FOLDER_DEPTH, Outline, read_opml, write_opml
from app.parsing.text import line

URL = "https://a.example/feed"


def opml(body):
    return f'<opml version="1.0"><head><title>Mine</title></head><body>{body}</body></opml>'


def test_folders_nest_and_nothing_is_judged():
    source = opml(
        '<outline text="Sea"><outline title="Birds"><outline text="Gulls" xmlUrl=" feed://a.example/g " '
        'htmlUrl="https://a.example/"></outline></outline><outline text="Empty"/><outline xmlUrl="mailto:x"/>'
        '</outline><!-- <outline xmlUrl="old"/> --><outline xmlUrl="mailto:x"/>'
    )
    assert read_opml(source) == [
        Outline("feed://a.example/g", "Gulls", ("Sea", "Birds"), "https://a.example/"),
        Outline("mailto:x", None, ("Sea",)),
        Outline("mailto:x"),
    ]


@pytest.mark.parametrize(
    ("attributes", "title"),
    [
        (f"TEXT='Salt & sand' XMLURL='{URL}'", "Salt & sand"),
        (f'text="" title="Caf&eacute;" xmlurl="{URL}"', "Café"),
        (f'text="A > B <c>" xmlUrl="{URL}"', "A > B <c>"),
        (f'text="The "Sea" blog" xmlUrl="{URL}"', 'The "Sea" blog'),
        (f'text="Sea" description="<a href="/x">see</a>" xmlUrl="{URL}" type="rss"', "Sea"),
        (f'text="Sea"xmlUrl="{URL}"', "Sea"),
        (f"text=Sea xmlUrl={URL} ", "Sea"),
        (f'text="Sea" type="rss" url="{URL}"', "Sea"),
    ],
)
def test_outlines_as_readers_export_them(attributes, title):
    source = opml(f'<outline {attributes}/><outline xmlUrl="next"/>')
    assert read_opml(source) == [Outline(URL, title), Outline("next")]


def test_a_bare_ampersand_stays_in_an_address():
    assert read_opml(opml('<outline xmlUrl="/?a=1&copy=2&amp;b"/>')) == [Outline("/?a=1&copy=2&b")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1251"])
def test_encodings(encoding):
    source = f'<?xml version="1.0" encoding="{encoding}"?>' + opml(f'<outline text="Море" xmlUrl="{URL}"/>')
    assert read_opml(source.encode(encoding)) == read_opml(source) == [Outline(URL, "Море")]


def test_folder_depth_is_bounded():
    [outline] = read_opml(opml('<outline text="in">' * 5000 + f'<outline xmlUrl="{URL}"/>'))
    assert outline.folder == ("in",) * MAX_FOLDER_DEPTH


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (b"<rss/>", "a feed"),
        (b"<html>", "a web page"),
        (b"PK\x03\x04", "a ZIP archive"),
        ('{"a": 1}', "JSON"),
    ],
)
def test_what_is_no_opml_is_named(source, kind):
    with pytest.raises(ParseError, match=f"^it is {kind}, not an OPML file$"):
        read_opml(source)


names = (
    st.text(max_size=12).map(lambda text: line(text, 50)).filter(lambda name: name and line(name, 50) == name)
)
addresses = st.from_regex(r"https://a\.example/[a-z&;=<>\"']{0,12}", fullmatch=True)
outlines = st.builds(Outline, addresses, st.none() | names, st.lists(names, max_size=3).map(tuple), addresses)


@given(st.text(), st.lists(outlines, max_size=4))
def test_an_export_reads_back_the_same(title, written):
    document = write_opml(title, written)
    assert etree.fromstring(document).get("version") == "2.0"
    assert sorted(read_opml(document), key=repr) == sorted(written, key=repr)


def test_any_text_can_be_exported():
    document = write_opml("\0\ud800", [Outline(URL, 'a\x01\udfff" xmlUrl="b', ("\ufffe<",))])
    assert read_opml(document) == [Outline(URL, 'a" xmlUrl="b', ("<",))]


@pytest.mark.parametrize(
    "outline",
    [
        f'<outline text="Sea" xmlUrl="{URL}" / >',
        f'<outline text="Sea" description="a "b" c" xmlUrl="{URL}" / >',
        f'<outline text="Sea" description="<p>a</p><!-- more -->" xmlUrl="{URL}"/>',
        f'<outline text="Sea" description="clipped <!-- mo" xmlUrl="{URL}"/>',
    ],
)
def test_an_odd_outline_loses_no_feed(outline):
    assert read_opml(opml(f'{outline}<outline xmlUrl="next"/>')) == [Outline(URL, "Sea"), Outline("next")]


@pytest.mark.parametrize(
    ("category", "folder"),
    [
        ("Sea", ("Sea",)),
        ("/Sea/Birds, /Daily", ("Sea", "Birds")),
        ("/", ()),
        ("/a" * 99, ("a",) * MAX_FOLDER_DEPTH),
    ],
)
def test_a_category_is_the_folder_of_a_feed_that_is_in_none(category, folder):
    feed = f'<outline xmlUrl="{URL}" category="{category}"/>'
    outlines = read_opml(opml(f'{feed}<outline text="Mine">{feed}</outline>'))
    assert [each.folder for each in outlines] == [folder, ("Mine",)]
