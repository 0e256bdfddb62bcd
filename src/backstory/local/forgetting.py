"""Clear what was forgotten from this machine's files outside the store."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from backstory.home import data_folder
from backstory.local.failures import log_files
from backstory.local.vault import known_vaults, purge
from backstory.local.vault.folder import load_manifest
from backstory.model.errors import BackstoryError
from backstory.transport import Transport


@dataclass(slots=True)
class Cleared:
    vault_files: int = 0
    unreached: list[str] = field(default_factory=list)
    """A sentence for each vault that may still hold the text."""


def clear_copies(as_role: Callable[[str | None], Transport]) -> Cleared:
    """A role's vault can only be read as that role."""
    cleared = Cleared()
    for log in log_files():
        Path(log).unlink(missing_ok=True)
    for folder in known_vaults(data_folder()):
        try:
            report = purge(as_role(load_manifest(folder).role), folder)
        except (BackstoryError, OSError) as error:
            cleared.unreached.append(
                f"The vault {folder} was not cleared, and its next sync will be. {error}"
            )
        else:
            cleared.vault_files += report.removed
            cleared.unreached += report.errors
    return cleared
