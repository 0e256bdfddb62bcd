"""What a command printed, kept in bounded memory however long it runs."""

import re

from backstory.clients.tool_output import as_shown
from backstory.model.framing import CLOSING, without_injections
from backstory.model.redaction import redact

HEAD, TAIL = 8 * 1024, 24 * 1024

_PRIVATE_TAG = re.compile(rb"(?!(?<=`)<private>`)<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)
_LONGEST_TAG = 220
_SPACE = re.compile(rb"\s")


class Printed:
    """The first and the last bytes of one stream."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._dropped = 0
        self._open_tags = 0
        """How deep in private spans the tail begins."""
        self._unread = b""

    def add(self, piece: bytes) -> None:
        room = HEAD - len(self._head)
        self._head += piece[:room]
        self._tail += piece[room:]
        if (excess := len(self._tail) - TAIL) > 0:
            self._count_tags((b"" if self._dropped else self._head) + self._tail[:excess])
            self._dropped += excess
            del self._tail[:excess]

    def text(self) -> str:
        """As a terminal would show it, redacted, and without a brief that it repeats."""
        if not self._dropped:
            return _cleaned(self._head + self._tail)
        # Half a secret would get past redaction, so each part ends with a line, or at least with a word.
        head = self._head.rpartition(b"\n")[0] or self._head.rpartition(b" ")[0]
        cut = self._tail.find(b"\n") + 1 or (space.end() if (space := _SPACE.search(self._tail)) else TAIL)
        open_tags, _ = _depth_after(self._unread + self._tail[:cut], self._open_tags)
        tail = _cleaned(b"<private>" * min(open_tags, 100) + self._tail[cut:]).rpartition(CLOSING)[2]
        left_out = self._dropped + HEAD - len(head) + cut
        return f"{_cleaned(head)}\n[… {left_out:,} bytes left out …]\n{tail}".strip()

    def _count_tags(self, dropped: bytes | bytearray) -> None:
        text = self._unread + dropped
        self._open_tags, read = _depth_after(text, self._open_tags)
        self._unread = text[max(read, len(text) - _LONGEST_TAG) :]


def _depth_after(text: bytes, depth: int) -> tuple[int, int]:
    """Also return where the last tag ends."""
    end = 0
    for tag in _PRIVATE_TAG.finditer(text) if b"<" in text else ():
        depth, end = max(depth - 1, 0) if tag[1] else depth + 1, tag.end()
    return depth, end


def _cleaned(printed: bytes | bytearray) -> str:
    return redact(without_injections(as_shown(printed.decode("utf-8", "replace")))).strip()
