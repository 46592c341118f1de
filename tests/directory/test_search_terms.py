import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.directory.search_terms import index_terms, query_terms, sort_key


def finds(query, text):
    terms = index_terms(text).split()
    return all(any(term.startswith(typed) for term in terms) for typed in query_terms(query))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("zoe", "Zoë"),
        ("ZOË", "zoe\u0308"),
        ("strasse", "Straße"),
        ("Mueller", "Müller"),
        ("Müller", "Mueller"),
        ("muller", "Mu\u0308ller"),
        ("Aarhus", "Århus"),
        ("c#", "Records in C# 14"),
        ("C++ 20", "What C++20 brings"),
        ("f♯", "F#: a tour"),
        (".net", "ASP.NET 11"),
        ("example.net", "On EXAMPLE.NET"),
        ("notepad", "Notepad++"),
        ("issue#12", "Issue #12"),
        ("lodz", "Łódź"),
        ("istanbul", "İstanbul"),
        ("οδος", "ΟΔΌΣ"),
        ("ете", "Ёте"),
        ("o'brien", "O’Brien"),
        ("ete", "L’été"),
        ("example reader", "reader.example.org"),
        ("abc", "ＡＢＣ"),
        ("محمد", "مُحَمَّد"),
        ("天気", "東京の天気予報"),
        ("報", "東京の天気予報"),
        ("날씨", "오늘날씨는"),
        ("हिन्दी", "हिन्दी समाचार"),
    ],
)
def test_what_is_folded(query, text):
    assert query_terms(query)
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("ace", "space"),
        ("京都", "東京の都"),
        ("かき", "がき"),
        ("C#", "Cooking"),
        (".NET", "Networks"),
        ("C#", "C++"),
        ("C++", "C in 2026"),
        ("Mueller", "Muller"),
    ],
)
def test_what_is_told_apart(query, text):
    assert not finds(query, text)


@given(st.text())
def test_any_text_finds_itself_and_holds_no_query_syntax(text):
    assert finds(text, text)
    assert not set("".join(each for term in query_terms(text) for each in term)) & set("\"'*&|!():\\\0")


def test_names_sort_as_people_expect():
    assert sorted(["Zed", "émile", "“Bob”", "adam"], key=sort_key) == ["adam", "“Bob”", "émile", "Zed"]
