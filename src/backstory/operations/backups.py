"""Copy the whole store to one file."""

from dataclasses import dataclass
from pathlib import Path

from backstory.model.errors import InputError
from backstory.model.validation import Name
from backstory.operations.context import Context, machine_operation
from backstory.operations.transfer import remember_copy
from backstory.store.backups import KEPT, dated, own_backups, write_backup

NOT_SQLITE = (
    "This store is in PostgreSQL. Use pg_dump and pg_restore, or `backstory copy` to and from a folder."
)


@dataclass(frozen=True, slots=True)
class Backup:
    path: str
    bytes: int


@machine_operation
def back_up(context: Context, *, path: Name | None = None) -> Backup:
    """Write to a new file or into a folder. Without a path, the store's folder keeps the last few."""
    store = context.store
    if store.file is None:
        raise InputError(NOT_SQLITE)
    own = store.file.parent.resolve()
    named = Path(path).resolve() if path else own
    target = dated(named, "backup", context.clock()) if named.is_dir() else named
    if named != own and target.is_relative_to(own):
        raise InputError(
            f"{target} is inside Backstory's own folder, where nothing may outlive `forget`. "
            "No backup was made. Name a file elsewhere, or none."
        )
    if target.exists():
        raise InputError(f"{target} is there already. No backup was made. Name a new file, or a folder.")
    write_backup(store.file, target)
    if named == own:
        for old in [one for one in own_backups(own) if one != target][: 1 - KEPT]:
            old.unlink()
    elif not store.refusal:
        remember_copy(context, target)
    return Backup(str(target), target.stat().st_size)
