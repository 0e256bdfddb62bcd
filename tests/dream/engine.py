"""Steps that propose what a test tells them to, and ways to look at the result."""

from dataclasses import replace

from backstory.dream.step import Observation, Step
from backstory.model.changes import Change, Link, dreamed_id
from backstory.model.notes import Evidence, Note
from backstory.store.links import links_of
from backstory.store.notes import find_note
from backstory.store.observations import observed


def proposing(*changes):
    return Step("scripted", lambda snapshot: changes)


def add(text, **more):
    return Change("add", dreamed_id("scripted", text), "It was said.", text=text, **more)


def edit(note, text=None, **more):
    return Change("edit", note.id, "It reads better.", version=note.version, text=text, **more)


def _observe(session, turns):
    return [Observation("said", "all", turn.id, {"text": turn.text}) for turn in turns]


def _page(snapshot):
    said = observed(snapshot.connection, snapshot.caller, "said", keys=["all"])
    if not (said and snapshot.sessions):
        return
    note = find_note(snapshot.connection, snapshot.caller, PAGE)
    if note is None or note.author == "dream":
        yield Change(
            "edit" if note else "add",
            PAGE,
            f"It began with: {said[0].data['text']}",
            tuple(Evidence("turn", one.turn) for one in said),
            kind="theme",
            text="\n".join(one.data["text"] for one in said),
            links=tuple(dict.fromkeys(Link("includes", one.session) for one in said)),
        )


PAGE = dreamed_id("page")
PAGES = Step("pages", _page, _observe)
"""One page that quotes every turn."""


def states(dream):
    return [one.state for one in dream.changes]


def standing(transport):
    """All that is in force or waits, but for versions, their times and evidence."""
    notes = transport.call("notes", list[Note], retired=True) + transport.call(
        "notes", list[Note], pending=True
    )
    with transport.context.store.read() as connection:
        links = links_of(connection, transport.context.caller, [note.id for note in notes])
    return {
        note.id: (replace(note, version=0, time=None, evidence=()), set(links[note.id]))
        for note in notes
        if not (note.status == "archived" and note.valid_to == note.valid_from)
    }
