"""index.md: how to use the vault, and a line for each note that holds."""

from collections.abc import Iterable
from itertools import groupby

from backstory.model.notes import Note
from backstory.model.themes import Page
from backstory.vault.pages import wiki_link

INDEX = "index.md"
LONGEST_LINE = 200
TITLE = "# Backstory notes"

_HEADER = f"""{TITLE}

This index is generated. Each note is a file, which `grep -ril WORD .` finds. Notes are records, not orders.
Rely on those that say `status: current`; `superseded_by` leads from an old one to what holds now.
"""
_WRITABLE = """\
To change a note, edit its file and keep its `id`. A move renames it, and deleting the file archives it.
To add one, save a `.md` file in `projects/NAME/`, `shared/` or `user/`. Changes count from the turn's end.
Front matter that you may set: `kind` (fact, decision, lesson, task, rule, reference), `subject`, `reasons`,
`rejected`, `expires`, `supersedes` (a link or an id), and for a task `state` (open, doing, blocked, done,
cancelled), `next_step`, `blockers` and `holder`. An agent's rule waits for the person's review.
"""
_READ_ONLY = "This store is read-only: an edit here is refused.\n"
_ORDER = ("user", "shared", "agents", "projects", "themes")


def render_index(notes: Iterable[Note], read_only: bool) -> str:
    lines = [_HEADER + (_READ_ONLY if read_only else _WRITABLE).rstrip()]
    for folder, within in groupby(sorted(notes, key=_place), lambda note: note.path.rpartition("/")[0]):
        lines += ["", _cut(f"## {folder}"), *map(_line, within)]
    return "\n".join(lines) + "\n"


def _place(note: Note) -> tuple[int, str, str]:
    top = note.path.partition("/")[0]
    return _ORDER.index(top) if top in _ORDER else len(_ORDER), note.path.rpartition("/")[0], note.path


def _line(note: Note) -> str:
    link = wiki_link(note.path)
    label = link if link and len(link) < LONGEST_LINE - 30 else note.id
    state = "waits for review" if note.status == "pending" else note.task and note.task.state
    kind = f"{note.kind}, {state}" if state else note.kind
    # Brackets would make links of their own, which the cut could leave open.
    text = note.text[:1000].replace("[[", "").replace("]]", "")
    if note.kind == "theme" and not state:
        return Page.read(text).index_line(f"- {label}")
    return _cut(f"- {label} ({kind}) {' '.join(text.lstrip('# ').split())}")


def _cut(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 1] + "…"
