"""The index of themes, and the theme that a task belongs to."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from backstory.model.notes import Note
from backstory.model.themes import Page
from backstory.recall.briefs.layout import Line, Section
from backstory.recall.briefs.prose import clipped
from backstory.recall.entities import tickets_in
from backstory.recall.relevance import subject_words

CONSIDERED = 200
IN_THE_INDEX = "a line of the index"
OUTLINE_LENGTH = 1200

_TOKENS_PER_NAME = 100
_CITED = re.compile(r" \(t-[a-z2-7]{13}\)| \[\[[^\]]{0,500}+\]\]")


def theme_for(themes: Sequence[Note], task: str, recalled: Collection[str] = ()) -> Note | None:
    """`recalled` are the ids of themes whose sessions or notes match the task strongly."""
    asked, tickets = set(subject_words(task[:2000])), set(tickets_in(task[:2000]))

    def fit(theme: Note) -> float:
        name, words, its_tickets = _cues(theme.text)
        hits = len(asked & words)
        names_it = len(name) > 1 and name <= asked
        is_mostly_it = hits >= 3 and hits * 4 >= len(asked)
        is_about_it = is_mostly_it or (hits == 2 and len(asked) <= 4 and asked & name)
        if tickets & its_tickets:
            return 100 + hits
        return (
            hits + 2 * names_it if names_it or is_about_it or (theme.id in recalled and asked & name) else 0
        )

    best = max(themes, key=fit, default=None)
    return best if best and fit(best) else None


def theme_on(themes: Sequence[Note], branch: str | None, here: Collection[str]) -> Note | None:
    """A branch such as "fixes" means nothing in another repository."""
    if not branch:
        return None
    name = branch.rpartition("/")[2]
    worked_on = (theme for theme in themes if f"branch `{branch}`" in theme.text)
    found = next((theme for theme in worked_on if theme.id in here or len(subject_words(name)) > 1), None)
    return found or theme_for(themes, " ".join([name.replace("-", " "), *tickets_in(name.upper())]))


@lru_cache(maxsize=2 * CONSIDERED)
def _cues(text: str) -> tuple[set[str], set[str], set[str]]:
    page = Page.read(text)
    name = set(subject_words(page.name[:200].partition(" in ")[0]))
    keywords = " ".join(page.keywords)
    return name, name | set(subject_words(keywords)), set(tickets_in(f"{page.name} {keywords}"))


def index_section(themes: Sequence[Note], more: int, tokens: int) -> Section:
    """Every theme gets its name before any gets its summary. Far more names would leave room for none."""
    pages = [(theme.id, Page.read(theme.text)) for theme in themes[: tokens // _TOKENS_PER_NAME]]
    lines = [
        Line(number, (page if whole else Page(page.name)).index_line(id), {id: IN_THE_INDEX})
        for whole in (False, True)
        for number, (id, page) in enumerate(pages)
    ]
    return Section(
        "themes", "Themes: pieces of work, each with a page", lines, 2, more + len(themes) - len(pages)
    )


def page_section(theme: Note, why: str) -> Section:
    page = Page.read(theme.text)
    lines = [Line(0, page.index_line(theme.id), {theme.id: why})]
    lines += [Line(0, text, detail=place) for place, text in _entries(page)]
    return Section("", f"This work so far, as of {theme.time:%Y-%m-%d}", lines, 6)


def outline(theme: Note) -> str:
    """The page in one short paragraph."""
    page = Page.read(theme.text)
    text = clipped(f"{page.name}: {page.summary}", 300)
    room, taken = OUTLINE_LENGTH - len(text), []
    for place, entry in _entries(page):
        if len(entry) + 3 <= room:
            room -= len(entry) + 3
            taken.append((place, entry))
    return " | ".join([text, *(entry for _, entry in sorted(taken))])


def _entries(page: Page) -> list[tuple[int, str]]:
    """Each item under its heading, with its place. Notes are the most wanted, then the latest sessions."""
    entries: list[tuple[str, str]] = []
    heading = ""
    for line in _CITED.sub("", page.body[:20_000]).splitlines():
        if line.startswith("#"):
            heading = line.strip("# ")
        elif line.startswith("  ") and entries:
            if not line.startswith("  - Asked"):
                entries[-1] = (entries[-1][0], f"{entries[-1][1]} {line.strip('- ')}")
        elif line.strip():
            entries.append((heading, line.strip("-* ")))
    dated = {at: text[:10] for at, (_, text) in enumerate(entries) if text[:4].isdigit()}
    order = sorted(
        range(len(entries)),
        key=lambda at: dated.get(at, "0" if "Main files" in entries[at][1] else "9"),
        reverse=True,
    )
    return [(at + 1, clipped(f"({entries[at][0]}) {entries[at][1]}", 400)) for at in order]
