from concurrent.futures import ThreadPoolExecutor

from app.parsing import xml_tree
from tests.parsing.documents import card, item, rss


def test_made_up_names_do_not_pile_up_in_a_thread(monkeypatch):
    monkeypatch.setattr(xml_tree, "NAME_BUDGET", 1000)

    def names_held_after(round_number):
        made_up = "".join(f"<n{round_number}x{n}/>" for n in range(500))
        assert card(rss(item(made_up))).title == "Tides"
        return xml_tree.names_held()

    with ThreadPoolExecutor(1) as thread:
        first, *later = thread.map(names_held_after, range(4))
    assert first > 500
    assert max(later) < first + 50


def test_a_feed_is_still_parsed_while_the_interpreter_exits(monkeypatch):
    monkeypatch.setattr(xml_tree, "NAME_BUDGET", -1)
    monkeypatch.setattr("concurrent.futures.thread._shutdown", True)
    assert xml_tree.parse_tree("<rss/>").tag == "rss"
