"""Clear what was erased from the store's files, now or when whatever is in the way has gone."""

import shutil
from contextlib import suppress
from pathlib import Path

from backstory.home import data_folder
from backstory.model.dreams import TRIALS
from backstory.model.errors import StoreError
from backstory.store.database import Store, counter, set_counter
from backstory.store.dreamed import FORGETTINGS

# Each holds the count of forgettings up to which that part is done.
_COPIES_DELETED, _SCRUBBED = "copies deleted", "scrubbed"


def scrub_files(store: Store, *, copies: bool = True) -> bool:
    """False if trying again may clear more. It raises nothing, since the erasure is committed."""
    try:
        with store.read() as connection:
            forgettings = counter(connection, FORGETTINGS)
        if copies:
            _delete_copies(store)
            _mark(store, _COPIES_DELETED, forgettings)
        if not store.scrub():
            return False
        _mark(store, _SCRUBBED, forgettings)
    except (OSError, StoreError):
        return False
    return True


def finish_scrubbing(store: Store) -> None:
    """After a `forget` that was killed, or met a reader or a full disk. Backups made since then stay."""
    if is_unscrubbed(store) and not store.refusal:
        scrub_files(store, copies=_is_behind(store, _COPIES_DELETED))


def is_unscrubbed(store: Store) -> bool:
    return _is_behind(store, _SCRUBBED)


def _delete_copies(store: Store) -> None:
    # The copy that a killed dream was trying its changes on.
    shutil.rmtree(Path(data_folder(), TRIALS), ignore_errors=True)
    # A backup may have an older schema, so nothing is picked out of it. A log's errors may quote anything.
    for path in (*store.backups(), *(store.folder.glob("hooks.log*") if store.folder else ())):
        path.unlink(missing_ok=True)


def _is_behind(store: Store, part: str) -> bool:
    with suppress(StoreError), store.read() as connection:
        return counter(connection, part) < counter(connection, FORGETTINGS)
    return False


def _mark(store: Store, part: str, forgettings: int) -> None:
    with store.write(repeatable=True) as connection:
        set_counter(connection, part, max(counter(connection, part), forgettings))
