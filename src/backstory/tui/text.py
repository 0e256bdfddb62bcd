"""Stored text reaches the screen only as `Text` made here, so it is never markup or terminal control."""

from datetime import datetime

from rich.text import Text

QUIET, ACCENT, WARNING, FAULT = "#8b93a1", "#7cb7ff", "#e5b567", "#ff8389"

_KEPT = "\n\u200c\u200d"  # joiners shape Persian, Indic scripts and emoji


def shown(text: str, style: str = "") -> Text:
    return Text("".join(map(_visible, text.replace("\r\n", "\n").expandtabs(4))), style)


def line(text: str, style: str = "", *, width: int | None = None, longest: int = 400) -> Text:
    """With `width`, it is cut or padded to that many cells."""
    made = shown(" ".join(text[:longest].split()) + "…" * (len(text) > longest), style)
    if width is not None:
        made.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return made


def _visible(character: str) -> str:
    if character.isprintable() or character in _KEPT:
        return character
    return " " if character.isspace() else ascii(character)[1:-1]


def when(time: datetime, now: datetime) -> str:
    minutes = int((now - time).total_seconds() // 60)
    if not 0 <= minutes < 7 * 24 * 60:
        return time.astimezone().date().isoformat()
    if minutes < 60:
        return f"{minutes} min ago" if minutes else "just now"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"
