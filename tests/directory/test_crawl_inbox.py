import threading

from app.directory.crawl.inbox import MAX_INBOX_BYTES, Inbox
from app.directory.crawl.turn import FeedsFetched
from app.fetch.reply import Reply


def fetched(size):
    return FeedsFetched(None, ((None, Reply("https://a.test/", 200, {}, bytes(size))),))


def senders_waiting_on_a_full(inbox, count):
    inbox.put(fetched(MAX_INBOX_BYTES))
    senders = [threading.Thread(target=inbox.put, args=[fetched(1)], daemon=True) for _ in range(count)]
    for sender in senders:
        sender.start()
    senders[-1].join(0.05)
    assert all(sender.is_alive() for sender in senders)
    return senders


def all_finish(senders):
    for sender in senders:
        sender.join(10)
    return not any(sender.is_alive() for sender in senders)


def test_taking_one_large_body_lets_in_every_small_one_that_waited():
    inbox = Inbox()
    senders = senders_waiting_on_a_full(inbox, 5)
    assert inbox.is_backlogged
    inbox.get(0)
    assert all_finish(senders)
    assert [inbox.get(0) for _ in range(6)] == [fetched(1)] * 5 + [None]
    assert inbox.is_empty
    assert not inbox.is_backlogged


def test_closing_frees_those_who_wait_and_keeps_nothing_of_theirs():
    inbox = Inbox()
    senders = senders_waiting_on_a_full(inbox, 3)
    inbox.close()
    assert all_finish(senders)
    inbox.get(0)
    assert inbox.is_empty
