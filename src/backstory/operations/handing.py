"""Write what a client is given at its launch: another session's work, or notes that a person chose."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from backstory.model.errors import InputError, NotFoundError
from backstory.model.handing import read_opening
from backstory.model.notes import Note
from backstory.model.results import Brief, Digest, Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.themes import Page
from backstory.model.validation import Lines, Name, Text
from backstory.operations.context import Context, operation
from backstory.operations.wrapping import wrapped_digest
from backstory.recall.briefs import start, themes
from backstory.recall.briefs.activity import relative
from backstory.recall.briefs.layout import Line, Section, lay_out
from backstory.recall.briefs.prose import clipped
from backstory.recall.briefs.restore import restore_sections
from backstory.store import history
from backstory.store.briefing import muted_ids
from backstory.store.notes import find_note, holds, list_notes
from backstory.store.samples import RESTORE_SAMPLE, Take, sample_turns
from backstory.store.themes import IS_THEME

HAND_OFF_TOKENS = 6000
CHOSEN_TOKENS = 20_000
EARLIER_SESSIONS = 5

# No hook's deadline or cap binds here, so a constraint is found in the middle of a long session too.
_SAMPLE = (*RESTORE_SAMPLE, Take("prompt", 2000, 20_000))
_TOKENS_READ = 100_000
_LAST_REPLY = 2000


@operation
def hand_off(context: Context, *, session: Name) -> Brief:
    """Say what another agent needs to take a session over: its goal, constraints, state and files."""
    caller, now = context.caller, context.clock()
    with context.store.read() as connection:
        found = history.find_session(connection, caller, session.strip(), by_start=True)
        if found is None:
            raise NotFoundError(f"No session has the id {session!r}. `backstory sessions` lists them.")
        muted = muted_ids(connection, caller)
        turns = [turn for turn in _with_earlier(connection, caller, found) if turn.id not in muted]
        digest = wrapped_digest(connection, caller, found, turns, now, but=muted)
    sections = restore_sections(found, turns, "resumed", now, _TOKENS_READ)
    if sections:
        source = start.source_of(found, None, now)
        heading = f"Hand-off: the session whose work the user wants you to take over ({source})"
        sections[0] = replace(sections[0], heading=heading, core=True)
        sections.insert(2, _standing(found, turns, digest))
    return lay_out(sections, HAND_OFF_TOKENS)


def _with_earlier(connection: Connection, caller: Caller, session: Session) -> list[StoredTurn]:
    """A hand-off is not captured, so a session that began with one lacks the turns that it was given."""
    turns: list[StoredTurn] = []
    seen: set[str] = set()
    current: Session | None = session
    while current and current.key not in seen and len(seen) <= EARLIER_SESSIONS:
        seen.add(current.key)
        own, earlier = sample_turns(connection, current, _SAMPLE), None
        if first := next((turn for turn in own if turn.form == "prompt" and not turn.thread), None):
            earlier, words = read_opening(first.text)
            own = [replace(turn, text=words) if turn is first else turn for turn in own]
        turns[:0] = [turn for turn in own if turn.text or turn.form != "prompt"]
        current = history.find_session(connection, caller, earlier) if earlier else None
    return turns


def _standing(session: Session, turns: Sequence[StoredTurn], digest: Digest) -> Section:
    reply = next((turn for turn in reversed(turns) if turn.form == "reply" and not turn.thread), None)
    listed = {clipped(todo.text, 120) for turn in turns for todo in turn.todos}  # open work shows these
    said = {
        "It ended": "in the middle of a turn, so check its last step" if digest.unfinished else "",
        "Its folder": session.folder,
        "Done": "; ".join(digest.completed),
        "Reported of its last change": digest.reported,
        "Next, as it saw it": "; ".join(step for step in digest.next if step not in listed),
        "Its last reply, at more length": reply
        and len(reply.text) > 2 * len(digest.outcome)
        and clipped(relative(reply.text, session), _LAST_REPLY),
    }
    lines = [Line(at, f"{label}: {text}") for at, (label, text) in enumerate(said.items()) if text]
    return Section("", "Where it stands", lines, 4)


@operation
def chosen_context(context: Context, *, notes: Lines = (), files: Sequence[tuple[Name, Text]] = ()) -> Brief:
    """Set out notes and themes, by id, path or a theme's name, and files, each a name with its text."""
    with context.store.read() as connection:
        found = {note.id: note for note in (_current(connection, context, given) for given in notes)}
    nothing_loaded = start.Loaded("")
    others = [note for note in found.values() if note.kind != "theme"]
    chosen = start.note_section("context", others, 0, nothing_loaded, CHOSEN_TOKENS)
    sections = [
        replace(chosen, heading="Notes that the user chose for this session"),
        *(themes.page_section(note, "chosen") for note in found.values() if note.kind == "theme"),
        replace(
            start.file_section(files, nothing_loaded, CHOSEN_TOKENS), heading="Files that the user chose"
        ),
    ]
    made = lay_out(sections, CHOSEN_TOKENS)
    fullest = ({(line.item, line.detail): line for line in section.lines} for section in sections)
    if any(line.shown not in made.text for lines in fullest for line in lines.values()):
        raise InputError(f"The chosen context is over the limit of {CHOSEN_TOKENS:,} tokens. Choose less.")
    return made


def _current(connection: Connection, context: Context, given: str) -> Note:
    now, wanted = context.clock(), given.strip()
    if note := find_note(connection, context.caller, wanted):
        if (status := note.seen_at(now).status) != "current":
            raise InputError(f"The note {note.id} is {status}, so no agent is given it. Choose another.")
        return note
    pages = list_notes(connection, context.caller, IS_THEME, holds(now))
    named = [page for page in pages if Page.read(page.text).name.casefold() == wanted.casefold()]
    if len(named) > 1:
        raise InputError(f"Several themes go by {given!r}. Name one: {', '.join(one.id for one in named)}.")
    if not named:
        raise NotFoundError(
            f"{given!r} is no note, no theme and no context file of backstory.toml. "
            "`backstory notes` and `backstory themes` list what there is."
        )
    return named[0]
