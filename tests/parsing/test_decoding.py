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
        (FRENCH, "utf-16-le", "utf-16", None),
        (FRENCH, "utf-8", "utf-16", None),
        (FRENCH, "utf-8", "windows-1251", "iso-8859-1"),
        (FRENCH, "cp1252", "iso-8859-1", None),
        (FRENCH, "cp1252", "no-such-thing", None),
        (FRENCH, "cp1252", "rot13", "zlib"),
        (POLISH, "iso-8859-2", "ISO-8859-2", None),
        (POLISH, "utf-8", "windows-1250", None),
        (RUSSIAN, "koi8-r", None, "koi8-r"),
        (RUSSIAN, "cp1251", "windows-1251", None),
        (RUSSIAN, "cp1251", None, None),
        (RUSSIAN, "utf-8", None, "iso-8859-1"),
        (RUSSIAN, "utf-8", "windows-1251", None),
        (JAPANESE + "①", "cp932", "Shift_JIS", None),
        (JAPANESE, "euc-jp", None, None),
        (JAPANESE, "iso-2022-jp", "iso-2022-jp", None),
        (CHINESE + "𠀀", "gb18030", "gb2312", None),
        (CHINESE, "gbk", None, None),
    ],
)
def test_the_text_survives_its_label(title, actual, label, header):
    feed = read(declared(label, title).encode(actual), header and f'text/xml; charset="{header}"')
    assert feed.cards[0].title == title


def test_a_wrong_label_is_believed_as_a_browser_would_and_costs_no_item():
    post = card(declared("utf-8", "Marée haute").encode("cp1252"))
    assert (post.title, post.url) == ("Mar\ufffde haute", "https://journal.example/tides")


def test_western_bytes_pasted_into_utf8():
    assert (
        card(rss(item(title="Crème brûlée ?")).encode().replace(b"?", b"\x96 5\xa3")).title
        == "Crème brûlée – 5£"
    )


@pytest.mark.parametrize(
    "text", ["It’s café time", "voilà tout 🌊", RUSSIAN, JAPANESE, "Παλίρροια το μεσημέρι"]
)
def test_utf8_that_was_encoded_twice(text):
    garbled = text.encode().decode("latin-1")
    post = card(rss(item(f"<description>&lt;p>{f'{garbled} ' * 60}</description>", title=garbled)))
    assert post.title == text
    assert post.excerpt.endswith("…")
    assert (f"{text} " * 60).startswith(post.excerpt[:-1])


def test_a_garbled_word_among_sound_ones():
    assert card(rss(item(title="It’s cafÃ© time"))).title == "It’s café time"


def test_capitals_that_only_resemble_it_are_kept():
    assert card(rss(item(title="SÃO PAULO, AMANHÃ À TARDE"))).title == "SÃO PAULO, AMANHÃ À TARDE"
