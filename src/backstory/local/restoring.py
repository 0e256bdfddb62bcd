"""Put a backup in the place of a store that may no longer open."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from backstory.home import data_folder, expanded
from backstory.local.address import Address
from backstory.local.resident import stop_resident
from backstory.model.errors import InputError, NotFoundError
from backstory.model.scopes import Caller
from backstory.operations.backups import NOT_SQLITE
from backstory.routing.mapping import store_for
from backstory.routing.router import Router
from backstory.settings import load_settings
from backstory.store.backend import FILE_NAME
from backstory.store.backups import Restored, backups_in, restore_backup
from backstory.vault import start_afresh


def store_name(caller: Caller) -> str:
    return store_for(load_settings(Path(data_folder())), caller)


def store_file(caller: Caller) -> Path:
    """Go by the settings alone."""
    data = Path(data_folder())
    settings = load_settings(data)
    name = store_for(settings, caller)
    if name not in settings.store_names:
        raise InputError(f"There is no store {name!r}. `backstory stores` lists them.")
    if settings.store(name).url or settings.store(name).read_only:
        raise InputError(f"The store {name!r} is read-only or on a server. Restore it where it is written.")
    location = settings.store_location(data, name)
    if not isinstance(location, Path):
        raise InputError(NOT_SQLITE)
    return location / FILE_NAME


def chosen_backup(named: str | None, caller: Caller) -> Path:
    store, name = store_file(caller), store_name(caller)
    path = Path(expanded(named)).resolve() if named else store.parent
    if path.is_dir():
        if not (found := backups_in(path, name if named else None)):
            raise NotFoundError(
                f"There is no backup of the store {name!r} in {path}. Nothing was changed. Name its file."
            )
        return found[-1]
    if not path.is_file():
        raise NotFoundError(f"There is no file {path}. Nothing was changed.")
    if path == store.resolve():
        raise InputError(f"{path} is the store itself. Nothing was changed. Name a backup.")
    return path


@contextmanager
def _without_resident() -> Iterator[None]:
    """Stop it, and keep the next that a hook starts waiting."""
    address = Address()
    address.make_folder()
    with ExitStack() as held:
        while True:
            stop_resident()
            with suppress(Timeout):
                held.enter_context(FileLock(address.lock, timeout=0, mode=0o600))
                break
        yield


def restore_store(backup: Path, caller: Caller) -> tuple[Restored, list[Path]]:
    """Also return the vaults, which may hold notes that are newer than the backup."""
    store = store_file(caller)
    with _without_resident():
        restored = restore_backup(backup, store, datetime.now(UTC))
    with closing(Router.open(Path(data_folder()), caller, models="present")) as router:
        return restored, start_afresh(lambda role: router.acting_for(replace(caller, agent=role)))
