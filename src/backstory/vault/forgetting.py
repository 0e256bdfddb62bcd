"""Clear what was forgotten from this machine's files outside the store."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from backstory.home import data_folder
from backstory.model.errors import BackstoryError
from backstory.model.results import Forgotten
from backstory.transport import Transport
from backstory.vault.folder import load_manifest
from backstory.vault.known import known_vaults
from backstory.vault.syncing import purge


def clear_copies(erased: Forgotten, as_role: Callable[[str | None], Transport]) -> Forgotten:
    """Add the vaults to what the store erased. A role's vault can only be read as that role."""
    removed, unreached = 0, []
    for log in Path(data_folder()).glob("hooks.log*"):
        log.unlink(missing_ok=True)
    # A program may have opened a data folder that is not the one in its environment.
    homes = {data_folder(), str(as_role(None).call("own_folder", object) or data_folder())}
    for folder in sorted({folder for home in homes for folder in known_vaults(home)}):
        try:
            manifest = load_manifest(folder)
            transport = as_role(manifest.role)
            view = transport.call("vault_view", str)
            # One that has lost its manifest may be another store's, and must not be given this one's notes.
            if manifest.view == view or any(folder in known_vaults(home, view) for home in homes):
                report = purge(transport, folder)
                removed += report.removed
                unreached += report.errors
        except (BackstoryError, OSError) as error:
            unreached.append(f"The vault {folder} was not cleared, and its next sync will be. {error}")
    return replace(erased, vault_files=removed, unreached=tuple(unreached))
