"""Take secrets and private spans out of text before it is kept. See docs/privacy.md."""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"
PRIVATE = "[private]"

_SURROGATE = re.compile("[\ud800-\udfff]")
_PRIVATE_TAG = re.compile(r"""<(/?)private(?:\s++[\w-]++=(?:"[^"<]*+"|'[^'<]*+'))*+\s*+>""", re.IGNORECASE)
# Real text settles in two rounds. The limit keeps text that was built to go on from costing more.
_MOST_ROUNDS = 6


def redact(text: str, *, keep_lines: bool = False) -> str:
    """Return text that any store accepts, without secrets or private spans. Safe in any thread.

    With `keep_lines`, a span of several lines leaves its mark on each.
    """
    # Deferred, because compiling the patterns would slow every command that only reads.
    from backstory.model import secret_patterns, secret_scanner

    text = text.replace("\0", "")
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    # Cutting brings words together, and a rule may match those: repeat until nothing changes.
    for _ in range(_MOST_ROUNDS):
        before = text
        text = _replaced(text, _private_spans(text), PRIVATE, keep_lines)
        # Our patterns go first: what they remove cannot cause the scanner to be loaded.
        text = _replaced(text, secret_patterns.secret_spans(text), REDACTED, keep_lines)
        text = _replaced(text, secret_scanner.secret_spans(text), REDACTED, keep_lines)
        if text == before:
            break
    return text


def redact_diff(diff: str) -> str:
    """Redact the text before and the text after, each as it stood in the file, without the diff's marks."""
    lines = diff.split("\n")
    marks = [line[:1] if line.startswith((" ", "-", "+")) else "" for line in lines]
    bare = [line[len(mark) :] for mark, line in zip(marks, lines, strict=True)]
    clean: dict[int, str] = {}
    for side in ((" ", "-"), (" ", "+"), ("",)):
        if numbers := [number for number, mark in enumerate(marks) if mark in side]:
            text = redact("\n".join(bare[number] for number in numbers), keep_lines=True)
            for number, line in zip(numbers, text.split("\n"), strict=True):
                if line != bare[number]:
                    # An unchanged line is on both sides, which may hide different parts of it.
                    clean[number] = line if clean.get(number, line) == line else REDACTED
    return "\n".join(mark + clean.get(number, bare[number]) for number, mark in enumerate(marks))


def warm_up() -> None:
    """Load the scanner now. This releases the GIL, so a thread can do it while another parses."""
    from backstory.model import secret_scanner

    secret_scanner.scanner()


def _private_spans(text: str) -> list[tuple[int, int]]:
    spans = []
    depth = start = 0
    mentioned = None
    for tag in _PRIVATE_TAG.finditer(text):
        closes = bool(tag[1])
        if text.endswith("`", 0, tag.start()) and text.startswith("`", tag.end()):
            # Alone between backticks, the tag is spoken of rather than used...
            mentioned = None if closes else tag.start()
        elif not closes:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                spans.append((start, tag.end()))
        elif mentioned is not None:
            # ...unless a real closing tag has nothing else to close.
            spans.append((mentioned, tag.end()))
            mentioned = None
    return [*spans, (start, len(text))] if depth else spans


def _replaced(text: str, spans: Iterable[tuple[int, int]], mark: str, keep_lines: bool) -> str:
    pieces = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], mark]
        if keep_lines:
            pieces.append(f"\n{mark}" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*pieces, text[done:]])
