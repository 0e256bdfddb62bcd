"""Find the sentences in what people and agents write, among the logs and code that they paste."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from backstory.store.samples import GAP

CUT = "[…]"

_END = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\betc\.)(?<!^\d\.)(?<!\.\.)\s+|(?<=[。！？])")
_BESIDE_GAP = re.compile(r"\A[^\n.!?。]*")
_PASTED = re.compile(
    r"[❯➜⏺⎿│├└┌─═•⨯✓✗✔✘>$|{}\]@+=]|//|---|\d+[:|\t]|\d{4}[-/]\d\d|\[[^\]]*\](?!\()"
    r"|(?:[Ee]rror|ERROR|[Ww]arning|WARN\w*|INFO|DEBUG|fatal|panic|remote|hint|target|source|\w+Error)[:\[]"
    r"|Traceback \(|File \"|at \S+ ?\(|FAIL|PASS|E  |npm (?:ERR|WARN)|diff --git|\S+\.\w+:\d+:|<\w+[ >]"
)
_LINK = re.compile(r"!?\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_MARKUP = re.compile(r"\*\*|^#{1,6} +|^[-*•] +|^\d{1,2}[.)] +|[✅🎉✨🚀]\ufe0f? ?")
_WORD = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def sentences(line: str) -> list[str]:
    return [sentence for part in _END.split(line) if (sentence := part.strip())]


def lines_of(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line that has anything on it, and whether it is prose, not code or a program's output."""
    head, gap, tail = text.partition(GAP)
    fenced = False
    if gap:
        # The sentences on both sides of a gap are only pieces.
        head = head[: max(map(head.rfind, "\n.!?。")) + 1] or head.rpartition(" ")[0]
        tail = _BESIDE_GAP.sub("", tail)[1:]
    for raw in (f"{head}{GAP}{tail}" if gap else text).splitlines():
        line = raw.strip()
        if line.startswith("```"):
            fenced ^= line.count("```") == 1
            yield line, False
        elif line:
            yield line, not fenced and _is_prose(line)


def _is_prose(line: str) -> bool:
    if _PASTED.match(line) or line.endswith(("{", ";", "\\", "(")) or " := " in line:
        return False
    if not line.isascii() and _UNSPACED.search(line):
        return True
    pieces = line[:400].split()
    plain = sum(piece.strip(".,:;!?()\"'*`-").replace("'", "").isalpha() for piece in pieces)
    return plain >= 4 or (plain * 2 >= len(pieces) and "   " not in line)


def words(text: str) -> list[str]:
    """In lower case. Scripts without spaces give a word for each character."""
    lower = text.lower()
    return _WORD.findall(lower if lower.isascii() else _UNSPACED.sub(r" \g<0> ", lower.replace("’", "'")))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def without_markup(line: str) -> str:
    return _MARKUP.sub("", _LINK.sub(r"\1", line) if "](" in line else line)


def clipped(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    cut = text.rfind(" ", length // 2, length)
    return text[: cut if cut > 0 else length].rstrip(" ,;:") + "…"


def leading(parts: Iterable[str], length: int) -> str:
    """Join as many sentences as fit. Only a sentence that would leave next to nothing is cut."""
    text = ""
    for part in parts:
        longer = f"{text} {part}".strip()
        if len(longer) > length:
            return clipped(longer, length) if len(text) < length / 3 else f"{text} {CUT}"
        text = longer
    return text


def dated(time: datetime, now: datetime) -> str:
    minutes = max(int((now - time).total_seconds() // 60), 1)
    spans = (("day", minutes // 1440), ("hour", minutes // 60), ("minute", minutes))
    unit, count = next(span for span in spans if span[1])
    age = f", {count} {unit}{'s' * (count > 1)} ago" if minutes < 14 * 1440 else ""
    return f"{time:%Y-%m-%d}{age}"
