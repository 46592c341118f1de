"""The queue from the turns to the writer. Its limit is in bytes, since feeds differ widely in size."""

import threading
from collections import deque

from app.directory.crawl.turn import FeedsFetched, Message
from app.fetch.reply import Reply

MAX_INBOX_BYTES = 8 * 1024 * 1024
_BYTES_PER_REPLY = 4096  # besides its body


class Inbox:
    """It holds MAX_INBOX_BYTES and one message more."""

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self._bytes, self._closed = 0, False
        lock = threading.Lock()
        self._has_message, self._has_room = threading.Condition(lock), threading.Condition(lock)

    @property
    def is_empty(self) -> bool:
        return not self._messages

    @property
    def is_backlogged(self) -> bool:
        return self._bytes > MAX_INBOX_BYTES // 2

    def put(self, message: Message) -> None:
        """Waits for room. Once the inbox is closed, the message is dropped."""
        with self._has_room:
            self._has_room.wait_for(lambda: self._bytes < MAX_INBOX_BYTES or self._closed)
            if not self._closed:
                self._messages.append(message)
                self._bytes += _size(message)
                self._has_message.notify()
                self._offer_room()

    def get(self, timeout: float) -> Message | None:
        with self._has_message:
            if not self._has_message.wait_for(lambda: self._messages, timeout):
                return None
            message = self._messages.popleft()
            self._bytes -= _size(message)
            self._offer_room()
            return message

    def close(self) -> None:
        with self._has_room:
            self._closed = True
            self._has_room.notify_all()

    def _offer_room(self) -> None:
        """To one sender, who passes it on: waking them all costs more than parsing a feed."""
        if self._bytes < MAX_INBOX_BYTES:
            self._has_room.notify()


def _size(message: Message) -> int:
    """Other messages add nothing to what their turn holds anyway."""
    replies = [reply for _, reply in message.replies] if isinstance(message, FeedsFetched) else []
    return sum(_BYTES_PER_REPLY + (len(reply.body) if isinstance(reply, Reply) else 0) for reply in replies)
