"""Which operations a server offers, and to whom. One that is in neither list is closed.

A route is public for good. Before you open one, see that a client needs it, that it names none of the
server's files, that `visible` guards all that it reads, and that it takes nobody for the person unless
`author` says so.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Offer:
    who: Literal["anyone", "person", "admin"] = "anyone"
    """A "person" is a key without a role."""
    writes: bool = False
    resumable: bool = False
    """It commits in parts and skips what is done, so a retry runs it again."""
    audited: bool = True


_READ = Offer()
_WRITE = Offer(writes=True)
_IN_PARTS = Offer(writes=True, resumable=True)
_PERSONS = Offer("person", writes=True)
_DERIVES = Offer(writes=True, resumable=True, audited=False)

# By the heading under which the API's description lists them.
SECTIONS: dict[str, dict[str, Offer]] = {
    "recall": {
        "search": _READ,
        "context_for": _READ,
        "brief": _READ,
        "suggest": _READ,
        "show": _READ,
        "fix": _READ,
        "why": _READ,
        "touches": _READ,
        "code_map": _READ,
        "hand_off": _READ,
        "chosen_context": _READ,
    },
    "history": {
        "record": _IN_PARTS,
        "save_exchange": _IN_PARTS,
        "wrap_up": _IN_PARTS,
        "sessions": _READ,
        "pause": _PERSONS,
    },
    "notes": {
        "remember": _WRITE,
        "edit": _WRITE,
        "archive": _WRITE,
        "restore": _WRITE,
        "supersede": _WRITE,
        "outcome": _WRITE,
        "approve": _PERSONS,
        "reject": _PERSONS,
        "mute": _PERSONS,
        "notes": _READ,
        "history": _READ,
        "diff": _READ,
        "displaced": _READ,
        "conflicts": _READ,
    },
    "tasks": {"tasks": _READ, "add_task": _WRITE, "claim_task": _WRITE, "update_task": _WRITE},
    "agent frameworks": {"read_state": _READ, "record_state": _WRITE, "items": _READ, "put_item": _WRITE},
    "Anthropic's memory tool": {"view_memories": _READ, "change_memories": _WRITE},
    "dreams": {
        # It reads all history, and may pay a language model.
        "dream": Offer("admin", writes=True, resumable=True),
        "dream_estimate": Offer("admin"),
        "dream_status": _READ,
        "dream_progress": _READ,
        "cancel_dream": _PERSONS,
        "list_dreams": _READ,
        "show_dream": _READ,
        "apply_dream": _PERSONS,
        "discard_dream": _PERSONS,
        "undo_dream": _PERSONS,
        "skills": _READ,
        "advice": _READ,
    },
    "themes": {
        "themes": _READ,
        "rename_theme": _PERSONS,
        "merge_themes": _PERSONS,
        "split_theme": _PERSONS,
        "add_to_theme": _PERSONS,
        "remove_from_theme": _PERSONS,
    },
    "store": {
        "status": _READ,
        "projects": _READ,
        "rename_project": Offer("admin", writes=True, resumable=True),
        "merge_projects": Offer("admin", writes=True),
        "move_session": _PERSONS,
        "forget": _WRITE,
        "forget_remains": Offer("admin", writes=True, resumable=True),
    },
    "browsing": {
        "facets": _READ,
        "locate": _READ,
        "browse_sessions": _READ,
        "note_shelf": _READ,
        "note_story": _READ,
        "note_graph": _READ,
        "task_board": _READ,
        "theme_shelf": _READ,
        "theme_members": _READ,
        # Like `last`, these tell of the briefs of all of an owner's roles.
        "transcript": Offer("person"),
        "overview": Offer("person"),
        "spend": Offer("person"),
    },
    "hooks and the vault": {
        "capture": _IN_PARTS,
        "embed": _DERIVES,
        "unreached": _READ,
        "needs_brief": _READ,
        "mark_injected": Offer(writes=True, audited=False),
        # An owner's briefs quote the notes of each of their roles.
        "last": Offer("person"),
        "project_folders": _READ,
        "surveys": _READ,
        "capture_baseline": _DERIVES,
        "capture_code": _DERIVES,
        "capture_absence": _DERIVES,
        "import_entries": _IN_PARTS,
        "vault_view": _READ,
        "vault_state": _READ,
        "take_file": _WRITE,
    },
}
OFFERS = {name: offer for section in SECTIONS.values() for name, offer in section.items()}

EXPORT = _READ
IMPORT = Offer("person", writes=True, resumable=True)

CLOSED = {
    "export": "writes a file on the server; GET /v1/export sends one instead",
    "import_export": "reads a file on the server; POST /v1/import takes one instead",
    "back_up": "writes a file on the server",
    "keep_recall": "logs an unattended dream's trial, which runs where the store is",
    "keep_check_up": "logs an unattended run, which is made where the store is",
    "own_folder": "gives a path of the server's",
    "refine": "is the server's own chore",
    "model_ready": "tells a machine whether to fetch a model for itself",
    "paused": "is asked of a machine's private store; `status` tells of a pause here",
    **dict.fromkeys(
        ("progress", "folders", "session_folder", "repository_folders"),
        "is answered by a connected machine's own record of what it sent",
    ),
}
