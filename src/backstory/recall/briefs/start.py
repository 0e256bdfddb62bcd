"""The sections of a new session's brief: notes by layer, and where work stopped."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from backstory.model.notes import AUTHORS, Note, Task
from backstory.model.projects import Place
from backstory.model.results import Digest, Session
from backstory.recall.briefs.activity import listed
from backstory.recall.briefs.layout import Line, Section
from backstory.recall.briefs.prose import CUT, clipped, dated, leading, sentences
from backstory.store.briefing import Candidate, Shelf

_SHELVES: dict[Shelf, tuple[str, str, float]] = {
    "rules": ("rules", "The user's own standing rules and profile. Follow them", 5),
    "context": ("shared notes", "Shared context", 2),
    "tasks": ("tasks", "Open tasks", 2),
    "decisions": ("decisions", "Current decisions", 3),
    "lessons": ("lessons and facts", "Lessons and facts", 1.5),
    "index": ("index lines", "Index", 1),
}
# As much as all the others together, since a spec caps its files and adds their size to the budget.
_FILES_WEIGHT = 18
_NOTE_OPENING = 240
_SAME_PLACE_FIRST = 2
_TOLD_IN_FULL = 2
_BRANCH_IN_DOUBT = timedelta(days=2)
_BLOCKS = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+#]|\d+[.)])+ )")
_MARKS = str.maketrans(dict.fromkeys("*_`#>"))


class Loaded:
    """The instruction files that a client reads by itself."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.lines = min(text.count("\n") + bool(text), 100)

    @cached_property
    def _statements(self) -> str:
        return _comparable(self._text)

    def holds(self, text: str) -> bool:
        """Only whole sentences count: "use npm" is not in "never use npm"."""
        return bool(self._text) and _comparable(text) in self._statements


def _comparable(text: str) -> str:
    lines = text.casefold().translate(_MARKS).splitlines()
    # A line that starts in lower case only carries on the one before it.
    starts = (not line.lstrip()[:1].islower() for line in text.translate(_MARKS).splitlines())
    joined = " ".join(
        ". " * start + line.strip().lstrip("-+• ") for start, line in zip(starts, lines, strict=False)
    )
    parts = (part.strip() for part in " ".join(f"{joined} ".replace("! ", ". ").split()).split("."))
    return "." + ".".join(filter(None, parts)) + "."


def note_section(shelf: Shelf, notes: Sequence[Note], more: int, loaded: Loaded, tokens: int) -> Section:
    name, heading, weight = _SHELVES[shelf]
    if shelf == "index" and notes:
        return _index_section(notes[0], loaded, tokens)
    news = [note for note in notes if not loaded.holds(note.text)]
    news.sort(key=lambda note: (note.kind in ("profile", "fact") and shelf != "context", not _is_roles(note)))
    if shelf == "rules":
        # Half a rule may say the opposite of the whole, so what gives way is its date and id.
        bare = [_line(number, note, note.kind.capitalize(), note.text) for number, note in enumerate(news)]
        labelled = [_line(number, note, _label(note), note.text) for number, note in enumerate(news)]
        return Section(name, heading, bare + labelled, weight, more, core=True)
    short: list[Line] = []
    grounds: list[Line] = []
    whole: list[Line] = []
    for number, note in enumerate(news):
        is_long = len(note.text) > _NOTE_OPENING
        opening = leading(sentences(note.text[: 2 * _NOTE_OPENING]), _NOTE_OPENING) if is_long else note.text
        short.append(_line(number, note, _label(note), opening))
        if is_long and len(note.text) <= 5 * tokens:
            whole.append(_line(number, note, _label(note), note.text))
        (short if note.task else grounds).extend(_details(number, note))
    return Section(name, heading, short + grounds + whole, weight, more)


def _label(note: Note) -> str:
    parts = [
        f"{note.valid_from:%Y-%m-%d} {note.id}",
        *[f"by {AUTHORS[note.author]}"] * (note.author != "person"),
    ]
    if task := note.task:
        parts += [task.state] * (task.state != "open")
        parts += [f"held by {clipped(task.holder, 60)} as of {note.time:%Y-%m-%d}"] if task.holder else []
    return ", ".join([*parts, *(f"stale: {clipped(mark, 100)}" for mark in note.stale[:2])])


def _line(number: int, note: Note, label: str, text: str) -> Line:
    return Line(number, f"{label}: {text}", {note.id: f"current {note.kind}"})


def _details(number: int, note: Note) -> list[Line]:
    task = note.task or Task()
    parts = {
        "Next": task.next_step,
        "Blocked by": "; ".join(task.blockers),
        "Because": "; ".join(note.reasons),
        "Rejected": "; ".join(note.rejected),
    }
    return [
        Line(number, f"{label}: {clipped(text, _NOTE_OPENING)}", detail=detail)
        for detail, (label, text) in enumerate(parts.items(), 1)
        if text
    ]


def waiting_section(rules: int, others: int) -> Section:
    counts = {"Rules or profile notes": rules, "Other notes": others}
    lines = [Line(at, f"{what}: {count}") for at, (what, count) in enumerate(counts.items()) if count]
    return Section("", "Proposed, and not in effect until the user runs `backstory review`", lines, core=True)


def file_section(files: Sequence[tuple[str, str]], loaded: Loaded, tokens: int) -> Section:
    """Offer each file by paragraphs and list items. Its name stays where they do not all fit."""
    names: list[Line] = []
    parts: list[Line] = []
    for number, (name, text) in enumerate(files):
        blocks = _BLOCKS.split(text[: 8 * tokens].replace("\r\n", "\n"))
        news = [block for block in blocks if block.strip() and not loaded.holds(block)]
        if news and not loaded.holds(text):
            names.append(Line(number, f"From {name}, as far as it fits:"))
            parts += [Line(number, f"> {block}", detail=at) for at, block in enumerate(news, 1)]
    return Section("context files", "Context files of this role", names + parts, _FILES_WEIGHT)


def _is_roles(note: Note) -> bool:
    return note.path.startswith("agents/")


def _index_section(index: Note, loaded: Loaded, tokens: int) -> Section:
    name, heading, weight = _SHELVES["index"]
    entries = [line.lstrip("-* ") for line in index.text.splitlines() if line.strip() and line[0] != "#"]
    offered = [entry for entry in entries[: tokens // 10] if not loaded.holds(entry)]
    return Section(
        name,
        f"{heading} ({index.time:%Y-%m-%d} {index.id})",
        [Line(number, clipped(entry, 200).lstrip("# ")) for number, entry in enumerate(offered)],
        weight,
        len(entries[tokens // 10 :]),
        {index.id: "the index"},
    )


def retired_section(ids: Sequence[str]) -> Section:
    lines = [Line(number, id) for number, id in enumerate(ids)]
    return Section("retired notes", "Notes that you were given earlier, and that no longer hold", lines, 3)


def in_worktree(session: Candidate | Session, place: Place | None) -> bool:
    return place is None or session.worktree == place.worktree


def on_branch(session: Candidate | Session, place: Place | None) -> bool:
    """Some clients record no branch, and their sessions get the benefit of the doubt."""
    return place is None or place.branch is None or session.branch in (None, "HEAD", place.branch)


def nearest_first(candidates: Sequence[Candidate], place: Place | None) -> list[Candidate]:
    """Order sessions, given latest first. Old work on this branch must not hide yesterday's on another."""
    attended = [one for one in candidates if one.interactive is not False]
    here = [
        one
        for one in attended
        if in_worktree(one, place) and on_branch(one, place)
        if one.branch not in (None, "HEAD") or attended[0].ended - one.ended < _BRANCH_IN_DOUBT
    ]
    newest = [one for one in attended[:1] if one not in here]
    unattended = [one for one in candidates if one.interactive is False]
    ordered = [*here[:_SAME_PLACE_FIRST], *newest, *attended, *unattended]
    return list({one.key: one for one in ordered}.values())


def source_of(session: Session, place: Place | None, now: datetime) -> str:
    parts = [dated(session.ended, now), session.client]
    if session.branch not in (None, "HEAD"):
        parts.append(f"{'branch' if on_branch(session, place) else 'OTHER branch'} {session.branch}")
    if not in_worktree(session, place):
        name = (session.worktree or "").replace("\\", "/").rpartition("/")[2]
        parts.append(f"in worktree {name}" if name else "in the main checkout")
    if session.interactive is False:
        parts.append("unattended")
    return ", ".join([*parts, session.key])


def session_section(
    digests: Sequence[tuple[Session, Digest]], more: int, place: Place | None, now: datetime
) -> Section:
    lines: list[Line] = []
    extras: list[Line] = []
    for number, (session, digest) in enumerate(digests):
        core, rest = _session_lines(number, session, digest, place, now)
        lines += core
        (extras if number else lines).extend(rest)
    return Section("sessions", "Where work stopped", lines + extras, 8, more)


def _session_lines(
    number: int, session: Session, digest: Digest, place: Place | None, now: datetime
) -> tuple[list[Line], list[Line]]:
    """Return the lines that a session needs, and those that it gets if there is room."""

    def line(detail: int, label: str, field: str, text: str, count: int = 1) -> list[Line]:
        reasons = dict.fromkeys(digest.evidence.get(field, ())[:count], f"{label.lower()} in {session.key}")
        return [Line(number, f"{label}: {text}", reasons, detail)] if text else []

    here = in_worktree(session, place) and on_branch(session, place)
    state = ", stopped mid-turn or still running" if digest.unfinished else ""
    why = {session.key: "recent session here" if here else "recent session elsewhere in the project"}
    changed = listed(digest.changed[:5]) + (f" {CUT}" if digest.changed[5:] else "")
    read = "" if changed else listed(digest.investigated[:3])
    completed = line(2, "Completed", "completed", "; ".join(digest.completed[:3][::-1]), 3)
    reported = line(3, "On its last change", "reported", digest.reported)
    outcome = line(5, "Outcome", "outcome", digest.outcome)
    last_asked = line(4, "Last asked", "last_asked", digest.last_asked)
    opening = [
        Line(number, source_of(session, place, now) + state, why),
        *line(1, "Asked", "asked", digest.asked),
    ]
    ending = [
        *line(6, "Next", "next", "; ".join(digest.next[:4]), 4),
        *line(7, "Left unanswered", "question", digest.question),
    ]
    files = [*line(9, "Changed", "changed", changed, 5), *line(9, "Read", "investigated", read, 3)]
    if number >= _TOLD_IN_FULL:
        return [*opening, *(completed or last_asked + outcome)], ending
    stopped_at = line(8, "Stopped at", "last_words", digest.last_words)
    return [*opening, *last_asked, *outcome], [*ending, *stopped_at, *(completed or reported), *files]
