import pytest

from tests.parsing.documents import card, item, read, rss

FRENCH = "Marée haute à midi, “très” forte"
RUSSIAN = "Высокий прилив ожидается сегодня в полдень, будьте осторожны на берегу"
JAPANESE = "今日の正午に満潮になります。海岸では十分に注意してください。"
CHINESE = "今天中午将出现高潮，请大家在海边注意安全，不要下水游泳。"
POLISH = "Przypływ będzie w południe"


def declared(label, title):
    return (f'<?xml version="1.0" encoding="{label}"?>' if label else "") + rss(item(title=title))


@pytest.mark.parametrize(
    ("title", "actual", "label", "header"),
    [
        (FRENCH, "utf-8-sig", "iso-8859-1", None),
        (FRENCH, "utf-16", "utf-8", None),
        (FRENCH, "utf-16-be", None, None),
        (FRENCH, "utf-16-le", "utf-16", None),
        (FRENCH, "utf-32", None, None),
        (FRENCH, "utf-8", "utf-16", None),
        (FRENCH, "utf-8", "windows-1251", "iso-8859-1"),
        (FRENCH, "cp1252", "iso-8859-1", None),
        (FRENCH, "cp1252", "utf-8", "utf-8"),
        (FRENCH, "cp1252", "no-such-thing", None),
        (FRENCH, "cp1252", "rot13", "zlib"),
        (POLISH, "iso-8859-2", "ISO-8859-2", None),
        (RUSSIAN, "koi8-r", None, "koi8-r"),
        (RUSSIAN, "cp1251", "windows-1251", "iso-8859-1"),
        (RUSSIAN, "cp1251", "iso-8859-1", None),
        (RUSSIAN, "cp1251", None, None),
        (JAPANESE + "①", "cp932", "Shift_JIS", None),
        (JAPANESE, "cp932", "utf-8", None),
        (JAPANESE, "iso-2022-jp", "iso-2022-jp", None),
        (CHINESE + "𠀀", "gb18030", "gb2312", None),
    ],
)
def test_the_text_survives_its_label(title, actual, label, header):
    feed = read(declared(label, title).encode(actual), header and f'text/xml; charset="{header}"')
    assert feed.cards[0].title == title


@pytest.mark.parametrize(
    ("language", "title", "actual"),
    [("pl", POLISH, "cp1250"), ("ja", JAPANESE, "euc-jp"), ("zh-CN", CHINESE, "gbk")],
)
def test_the_language_helps_where_there_is_no_label(language, title, actual):
    assert card(rss(f"<language>{language}</language>{item(title=title)}").encode(actual)).title == title


def test_western_bytes_pasted_into_utf8():
    assert (
        card(rss(item(title="Crème brûlée ?")).encode().replace(b"?", b"\x96 5\xa3")).title
        == "Crème brûlée – 5£"
    )


def test_utf8_that_was_encoded_twice():
    assert card(rss(item(title="It’s café time".encode().decode("cp1252")))).title == "It’s café time"


def test_capitals_that_only_resemble_it_are_kept():
    assert card(rss(item(title="SÃO PAULO, AMANHÃ À TARDE"))).title == "SÃO PAULO, AMANHÃ À TARDE"
