"""What Anthropic's memory tool shows of a file, and how it edits one. The words are the SDK's own tool's."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

from backstory.model.errors import InputError
from backstory.model.memory_paths import ROOT, MemoryPath, Parts

_DEPTH = 2
_AROUND = 2


def shown(path: MemoryPath, content: str, view_range: Sequence[int] | None) -> str:
    first, last = view_range or (1, -1)
    lines = _numbered(content, max(first, 1) - 1, None if last == -1 else last)
    return f"Here's the content of {path.given} with line numbers:\n{lines}"


def listed(path: MemoryPath, sizes: Mapping[Parts, int]) -> str:
    """`sizes` are those of all files below the folder. A folder's size is that of its files."""
    totals: Counter[Parts] = Counter()
    for parts, size in sizes.items():
        for end in range(len(path.parts) + 1, min(len(path.parts) + _DEPTH, len(parts)) + 1):
            if parts[end - 1].startswith("."):
                break
            totals[parts[:end]] += size
    lines = [
        f"Here're the files and directories up to {_DEPTH} levels deep in {path.given}, "
        "excluding hidden items:",
        f"{_size(sum(sizes.values()))}\t{path.given}",
    ]
    for parts, size in sorted(totals.items()):
        lines.append(f"{_size(size)}\t{ROOT}/{'/'.join(parts)}{'' if parts in sizes else '/'}")
    return "\n".join(lines)


def only_place(path: MemoryPath, content: str, old: str) -> int:
    if (count := content.count(old)) == 1:
        return content.index(old)
    if not count:
        raise InputError(
            f"No replacement was performed, old_str `{old}` did not appear verbatim in {path.given}."
        )
    ends = [found.start() for found in re.finditer("\n", content)]
    places = (place for place in range(len(content) + 1) if content.startswith(old, place))
    lines = ", ".join(str(bisect_left(ends, place) + 1) for place in places)
    raise InputError(
        f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. "
        "Please ensure it is unique"
    )


def snippet(content: str, place: int) -> str:
    line = content.count("\n", 0, place)
    lines = _numbered(content, max(line - _AROUND, 0), line + _AROUND + 1)
    return (
        "The memory file has been edited. Here is the snippet showing the change (with line numbers):\n"
        + lines
    )


def inserted(content: str, line: int, text: str) -> str:
    lines = content.removesuffix("\n").split("\n") if content else []
    if not 0 <= line <= len(lines):
        raise InputError(
            f"Invalid `insert_line` parameter: {line}. It should be within the range [0, {len(lines)}]."
        )
    lines.insert(line, text.rstrip("\n"))
    return "\n".join(lines).removesuffix("\n") + "\n"


def _numbered(content: str, start: int, stop: int | None) -> str:
    lines = enumerate(content.split("\n")[start:stop], start + 1)
    return "\n".join(f"{number:>6}\t{line}" for number, line in lines)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    size = count / 1024**power
    return f"{size:.{0 if size.is_integer() else 1}f}{'BKMG'[power]}"
