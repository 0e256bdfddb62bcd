"""Clear what was forgotten from this machine's files outside the store."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from backstory.home import data_folder
from backstory.model.errors import BackstoryError
from backstory.model.note_files import VaultState
from backstory.model.results import Forgotten
from backstory.transport import Transport
from backstory.vault.folder import load_manifest
from backstory.vault.known import known_vaults
from backstory.vault.pages import id_in
from backstory.vault.syncing import purge

_TRASH = ".trash"
_HEAD = 4096


def clear_copies(
    erased: Forgotten, as_role: Callable[[str | None], Transport], data: Path | None = None
) -> Forgotten:
    """Add the vaults to what the store erased. A role's vault can only be read as that role."""
    removed, unreached = 0, []
    # A program may have opened a data folder that is not the one in its environment.
    homes = {data_folder(), str(data or data_folder())}
    for log in [log for home in homes for log in Path(home).glob("hooks.log*")]:
        log.unlink(missing_ok=True)
    # It may also have opened a store's own folder, which then remembers the vault.
    homes.add(str(as_role(None).call("own_folder", object) or data_folder()))
    for folder in sorted({folder for home in homes for folder in known_vaults(home)}):
        try:
            manifest = load_manifest(folder)
            transport = as_role(manifest.role)
            view = transport.call("vault_view", str)
            # One that has lost its manifest may be another store's, and must not be given this one's notes.
            if manifest.view == view or any(folder in known_vaults(home, view) for home in homes):
                report = purge(transport, folder)
                removed += report.removed + _remove_leftovers(transport, folder)
                unreached += report.errors
        except (BackstoryError, OSError) as error:
            unreached.append(f"The vault {folder} was not cleared, and its next sync will be. {error}")
    return replace(erased, vault_files=removed, unreached=tuple(unreached))


def _remove_leftovers(transport: Transport, root: Path) -> int:
    """Editors leave `note.md~` or `note.md.bak`, and Obsidian has a trash. No sync reads those."""
    bearers = {}
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name == _TRASH or not name.startswith(".")]
        is_trash = _TRASH in Path(folder).relative_to(root).parts
        for name in names:
            path = Path(folder, name)
            is_left = ".md" in name.lower() and (is_trash or not name.lower().endswith(".md"))
            if is_left and path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    bearers[path] = id_in(file.read(_HEAD))
    if not (ids := sorted(set(filter(None, bearers.values())))):
        return 0
    state = transport.call("vault_state", VaultState, seen=load_manifest(root).mark, ids=ids)
    doomed = [path for path, id in bearers.items() if id in state.forgotten]
    for path in doomed:
        path.unlink()
    return len(doomed)
