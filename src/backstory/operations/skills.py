"""What the store has to say to skills and context files. The files themselves are `local.skills`'s."""

import re
from pathlib import PurePosixPath

from backstory.model.markdown import compose
from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.skills import SKILLS_FOLDER, Advice, Skill
from backstory.model.validation import Name
from backstory.operations.context import Context, operation
from backstory.store.briefing import muted_ids
from backstory.store.notes import holds, list_notes
from backstory.store.outcomes import WORKED, failing_ids
from backstory.store.projects import find_project
from backstory.store.schema import notes

# The limits of the Agent Skills format.
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024
_MOST_ADVICE = 1000


@operation
def skills(context: Context, *, project: Name | Place | None = None) -> list[Skill]:
    """List the procedures that dreams propose as skills, each as a whole SKILL.md."""
    wanted = [
        notes.c.kind == "reference",
        notes.c.status.in_(["pending", "current"]),
        notes.c.path.like(f"projects/%/{SKILLS_FOLDER}/%"),
    ]
    with context.store.read() as connection:
        if project:
            if not (known := find_project(connection, project)):
                return []
            wanted.append(notes.c.project_id == known.id)
        return [_skill(note) for note in list_notes(connection, context.caller, *wanted)]


def _skill(note: Note) -> Skill:
    words = re.findall("[a-z0-9]+", PurePosixPath(note.path).stem.lower())
    name = "-".join(words)[:_LONGEST_NAME].strip("-") or note.id
    opening, _, body = note.text.partition("\n\n")
    description = " ".join(opening.split())[:_LONGEST_DESCRIPTION]
    text = compose({"name": name, "description": description}, f"\n{body or opening}")
    return Skill(note.id, name, description, note.project, text)


@operation
def advice(context: Context, *, project: Name | Place) -> list[Advice]:
    """List a project's lessons and rules and the shared ones, with what came of them."""
    caller, note = context.caller, notes.c
    with context.store.read() as connection:
        known = find_project(connection, project)
        here = note.project_id.is_(None) | (note.project_id == (known.id if known else None))
        wanted = (note.kind.in_(["lesson", "rule"]), note.audience == "store", here, holds(context.clock()))
        found = list_notes(connection, caller, *wanted, limit=_MOST_ADVICE)
        failing, muted = failing_ids(connection, caller), muted_ids(connection, caller)
    return [
        Advice(one.id, one.text, one.standing >= 2 * WORKED, one.id in failing)
        for one in found
        if one.id not in muted
    ]
