"""Find the sentences in what people and agents write, among the logs and code that they paste."""

import re
from collections.abc import Iterable
from datetime import datetime

from backstory.store.samples import GAP

CUT = "[…]"

_END = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\betc\.)(?<!^\d\.)(?<!\.\.)\s+|(?<=[。！？])")
_AFTER_GAP = re.compile(r"\A.*?(?:\n|[.!?] |。)")
_TYPED_BREAK = re.compile(r"(?<! )\\\n")  # how a new line is typed in Claude Code
_PARAGRAPHS = re.compile(r"\n[ \t\r]*\n")
_PLAIN_WORD = re.compile(r"(?<![^ (*\"])[^\W\d_]+(?:['’][a-z]+)?(?=[.,:;!?)*\"]*(?: |$))")
_ORDER = re.compile(
    r"(?:[-*] |\d\. )?(?:never|always|don['’]?t|do not|please|must|use [^:]*$|can you)\b", re.I
)
_ADDRESSES = re.compile(r"\b(?:i|we|you|please|let's|don't|do not|never|always|fix)\b|[?:]$", re.IGNORECASE)
_PASTED = re.compile(
    r"[❯➜⏺⎿│├└┌─═•⨯✓✗✔✘>$|{}\]@+=]|//|---|\d+[:|\t]|\d{4}[-/]\d\d|\[[^\]]*\](?!\()"
    r"|(?:[Ee]rror|ERROR|[Ww]arning|WARN\w*|INFO|DEBUG|fatal|panic|remote|hint|target|source|\w+Error)[:\[]"
    r"|Traceback \(|File \"|at \S+ ?\(|def \w+\(|FAIL|PASS|E  |npm (?:ERR|WARN)|diff --git|\S+\.\w+:\d+:"
    r"|<\w+[ >]"
)
_LINK = re.compile(r"!?\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_MARKUP = re.compile(r"\*\*|^#{1,6} +|^[-*•] +|^\d{1,2}[.)] +|[✅🎉✨🚀]\ufe0f? ?")
_WORD = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def sentences(line: str) -> list[str]:
    return [sentence for part in _END.split(line) if (sentence := part.strip())]


def lines_of(text: str) -> list[tuple[str, bool]]:
    """Return the lines, wrapped ones joined, and whether each is prose and not code or a log."""
    if "\\\n" in text:
        text = _TYPED_BREAK.sub("\n", text)
    head, gap, tail = text.partition(GAP)
    if gap:
        # The sentences on both sides of a gap are only pieces.
        head = head[: max(head.rfind(end) for end in ("\n", ". ", "! ", "? ", "。")) + 1] or head
        text = head + GAP + _AFTER_GAP.sub("", tail)
    lines: list[tuple[str, bool]] = []
    for number, part in enumerate(text.split("```")):
        if number % 2:
            lines += [(line.strip(), False) for line in f"```{part}```".splitlines() if line.strip()]
        else:
            for paragraph in _PARAGRAPHS.split(part):
                lines += _paragraph(paragraph, opens=not lines)
    return lines


def _paragraph(paragraph: str, *, opens: bool) -> list[tuple[str, bool]]:
    lines: list[tuple[str, bool]] = []
    wraps = False
    for raw in paragraph.splitlines():
        line = raw.strip()
        if wraps and line[:1].islower():
            lines[-1] = (f"{lines[-1][0]} {line}", True)
        elif line:
            is_code = raw.startswith(("    ", "\t")) and len(line) < 90 and not line.startswith("- ")
            lines.append((line, not is_code and _is_prose(line)))
        wraps = bool(line) and lines[-1][1] and len(line) > 55 and line[-1] not in ".!?:"
    if sum(is_prose for _, is_prose in lines) * 3 >= len(lines) * 2:
        return lines
    # Logs hold sentences too. Among them, only the line that leads in or ends the paste can be the writer's.
    ends = {0, len(lines) - 1}
    return [
        (line, is_prose and ((opens and number == 0) or (number in ends and bool(_ADDRESSES.search(line)))))
        for number, (line, is_prose) in enumerate(lines)
    ]


def _is_prose(line: str) -> bool:
    if _ORDER.match(line):
        return True
    if _PASTED.match(line):
        return False
    if not line.isascii() and _UNSPACED.search(line):
        return True
    plain = len(_PLAIN_WORD.findall(line, 0, 200))
    if plain >= 10:
        return True
    if line.endswith(("{", ";", "\\", "(", "):", '"""')) or " := " in line or " = " in line:
        return False
    return plain >= 4 or (plain * 2 > line.count(" ") and "   " not in line)


def words(text: str) -> list[str]:
    """In lower case. Scripts without spaces give a word for each character."""
    lower = text.lower()
    return _WORD.findall(lower if lower.isascii() else _UNSPACED.sub(r" \g<0> ", lower.replace("’", "'")))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def without_links(text: str) -> str:
    return _LINK.sub(r"\1", text) if "](" in text else text


def without_markup(line: str) -> str:
    return _MARKUP.sub("", without_links(line))


def clipped(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    cut = text.rfind(" ", length // 2, length)
    return text[: cut if cut > 0 else length].rstrip(" ,;:") + "…"


def leading(parts: Iterable[str], length: int) -> str:
    """Join as many sentences as fit. Only a sentence that would leave next to nothing is cut."""
    text = settled = ""
    for part in parts:
        longer = f"{text} {part}".strip()
        if len(longer) > length:
            if len(settled) < length / 4:
                return clipped(longer, length)
            return f"{settled.removesuffix(CUT).rstrip('; ')} {CUT}"
        text = longer
        if not text.endswith(":"):  # a lead-in is nothing without what follows
            settled = text
    return text


def dated(time: datetime, now: datetime) -> str:
    minutes = max(int((now - time).total_seconds() // 60), 1)
    spans = (("day", minutes // 1440), ("hour", minutes // 60), ("minute", minutes))
    unit, count = next(span for span in spans if span[1])
    age = f", {count} {unit}{'s' * (count > 1)} ago" if minutes < 14 * 1440 else ""
    return f"{time:%Y-%m-%d}{age}"
