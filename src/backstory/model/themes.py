"""A theme's page, as parts and as markdown."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from backstory.model.notes import Note, grounds

LONGEST_NAME = 80
LONGEST_INDEX_LINE = 200

# How a summary ends, unless a person or a language model wrote it.
COUNTED = re.compile(r"\(\d+ sessions?(?: in .*)?\)$")

_KEYWORDS = "Keywords: "
_ID = re.compile(r"\b[snt]-[a-z2-7]{13}\b")
_SECTION = re.compile(r"^(?=## )", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Page:
    name: str
    summary: str = ""
    keywords: tuple[str, ...] = ()
    body: str = ""
    """The cited sections, from the first `## ` on."""

    @classmethod
    def read(cls, text: str) -> Self:
        """Any text is a page, since a person may have rewritten it: its first line is the name."""
        first, _, rest = text.strip().partition("\n")
        head, *sections = _SECTION.split(rest, maxsplit=1)
        lines = [line.strip() for line in head.splitlines() if line.strip()]
        listed = [line for line in lines if line.lower().startswith(_KEYWORDS.lower())]
        words = (word.strip() for line in listed for word in line[len(_KEYWORDS) :].split(","))
        summary = " ".join(line for line in lines if line not in listed)
        return cls(first.strip("# \r"), summary, tuple(filter(None, words)), "".join(sections).strip())

    @property
    def head(self) -> str:
        keywords = _KEYWORDS + ", ".join(self.keywords) if self.keywords else ""
        return "\n\n".join(filter(None, (f"# {self.name}", " ".join(self.summary.split()), keywords)))

    @property
    def text(self) -> str:
        return f"{self.head}\n\n{self.body}".strip()

    def index_line(self, label: str) -> str:
        line = f"{label} {self.name[:LONGEST_NAME]}" + (f": {self.summary}" if self.summary else "")
        return line if len(line) <= LONGEST_INDEX_LINE else line[: LONGEST_INDEX_LINE - 1].rstrip() + "…"


@dataclass(frozen=True, slots=True)
class Theme:
    """One piece of work."""

    id: str
    name: str
    summary: str
    keywords: tuple[str, ...]
    path: str
    projects: tuple[str, ...]
    sessions: tuple[str, ...]
    """Their keys, the oldest first."""
    notes: tuple[str, ...]
    time: datetime
    """When it was last worked on."""


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(_ID.findall(text)))


def searched_part(note: Note) -> str:
    """The rest of a dreamed page quotes turns, and in a search would take their places."""
    is_dreamed_page = note.kind == "theme" and note.author == "dream"
    return _SECTION.split(note.text, maxsplit=1)[0] if is_dreamed_page else note.text + grounds(note)
