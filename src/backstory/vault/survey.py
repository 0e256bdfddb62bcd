"""What happened in a vault since its last sync, and which file is which note's."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from backstory.model.errors import InputError
from backstory.model.validation import storable
from backstory.vault.folder import Folder, Manifest, digest, settled_stamp, stamp
from backstory.vault.index import INDEX
from backstory.vault.markdown_files import problem, read_at_most
from backstory.vault.pages import id_in

MAX_FILE = 2 * 10**6

_CONFLICT_COPY = re.compile(r"\.conflict-(n-[a-z2-7]{13})-[0-9a-f]{6}\.md$")


def conflict_copy_of(path: str, id: str, content: bytes) -> str:
    return f"{path[:-3]}.conflict-{id}-{digest(content)[:6]}.md"


@dataclass(slots=True)
class Survey:
    files: dict[str, str] = field(default_factory=dict)
    """The path of each note's file, by its id."""
    changed: dict[str, bytes] = field(default_factory=dict)
    """What the new and the changed files hold."""
    named: dict[str, str] = field(default_factory=dict)
    """The id that a changed file or a conflict copy bears, by its path."""
    copies: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    restamped: bool = False


def survey(folder: Folder, manifest: Manifest) -> Survey:
    found = Survey()
    ids = {tracked.path: id for id, tracked in manifest.notes.items()}
    for path, status in sorted(folder.files.items()):
        tracked = manifest.notes.get(ids.get(path, ""))
        if tracked and tracked.stamp == stamp(status):
            found.files[ids[path]] = path
        elif copy := _CONFLICT_COPY.search(path):
            found.copies.append(path)
            found.named[path] = copy[1]
        elif path != INDEX:
            settled = settled_stamp(status)
            try:
                if storable(path) != path:
                    raise InputError("Its name is not UTF-8. Rename it.")
                content = read_at_most(folder.root / path, MAX_FILE)
            except (OSError, InputError) as error:
                found.unreadable[path] = problem(storable(path), error)
                continue
            if tracked and tracked.hash == digest(content):
                found.files[ids[path]], tracked.stamp, found.restamped = path, settled, True
            elif tracked or content.strip():  # editors save a new file before it has any text
                found.changed[path] = content
                if id := id_in(content):
                    found.named[path] = id
    return found


def match(found: Survey, manifest: Manifest, known: Collection[str]) -> list[str]:
    """Give the changed files to their notes, the surest first, and return those that are new."""
    was_at = {tracked.path: id for id, tracked in manifest.notes.items()}

    def is_reserved(path: str) -> bool:
        return path in was_at and not manifest.notes[was_at[path]].version

    def is_only_moved(path: str) -> bool:
        tracked = manifest.notes.get(found.named.get(path, ""))
        return bool(tracked and tracked.hash == digest(found.changed[path]))

    claims = [
        *((was_at[path], path) for path in found.changed if is_reserved(path)),
        *((id, path) for path, id in found.named.items() if was_at.get(path) == id),
        *((found.named[path], path) for path in found.changed if is_only_moved(path)),
        *((id, path) for path, id in found.named.items() if id in known),
        *((was_at[path], path) for path in found.changed if path in was_at),
    ]
    unclaimed = dict.fromkeys(found.changed)
    for id, path in claims:
        if id not in found.files and path in unclaimed:
            found.files[id] = path
            del unclaimed[path]
    return list(unclaimed)
