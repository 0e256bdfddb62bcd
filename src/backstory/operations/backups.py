"""Copy the whole store to one file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from backstory.model.errors import InputError, StoreError
from backstory.model.locations import PRIVATE, STORE_NAME
from backstory.model.validation import Name
from backstory.operations.context import Context, machine_operation
from backstory.operations.transfer import remember_copy
from backstory.store.backups import KEPT, backups_in, next_backup, write_backup
from backstory.store.scrubbing import finish_scrubbing

NOT_SQLITE = (
    "This store is in PostgreSQL. Use pg_dump and pg_restore, or `backstory copy` to and from a folder."
)


@dataclass(frozen=True, slots=True)
class Backup:
    path: str
    bytes: int


@machine_operation
def back_up(
    context: Context, *, path: Name | None = None, name: Annotated[str, Field(pattern=STORE_NAME)] = PRIVATE
) -> Backup:
    """Write to a new file or into a folder. Without a path, the store's folder keeps the last few.

    `name` tells this store's backups from others in the same folder.
    """
    store = context.store
    if store.file is None:
        raise InputError(NOT_SQLITE)
    own = store.file.parent.resolve()
    named = Path(path).resolve() if path else own
    if not (named.suffix or named.exists()):  # as when a drive is not mounted
        raise InputError(f"There is no folder {named}. No backup was made. Make it, or name a .db file.")
    if named != own and named.is_relative_to(own):
        raise InputError(
            f"{named} is inside Backstory's own folder, where nothing may outlive `forget`. "
            "No backup was made. Name a file elsewhere, or none."
        )
    finish_scrubbing(store)  # later, it would delete this backup too
    target = next_backup(named, name, context.clock()) if named.is_dir() else named
    if target.exists():
        raise InputError(f"{target} is there already. No backup was made. Name a new file, or a folder.")
    write_backup(store.file, target)
    if named == own:
        for old in [one for one in backups_in(own) if one != target][: 1 - KEPT]:
            old.unlink()
    else:
        with suppress(StoreError):  # a store that cannot be written needs its backup most
            remember_copy(context, target)
    return Backup(str(target), target.stat().st_size)
