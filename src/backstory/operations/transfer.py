"""Write everything to one file, and take such a file in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backstory.model.errors import InputError
from backstory.model.export import redacted
from backstory.model.results import Exported, Merged
from backstory.model.validation import Name
from backstory.operations.arriving import Arrival, surveyed
from backstory.operations.context import Context, machine_operation
from backstory.operations.export_file import DamagedError, is_export, read_export, write_export
from backstory.store import events
from backstory.store.transfer import all_records


@machine_operation
def export(context: Context, *, path: Name) -> Exported:
    """Write one snapshot of all that is within the caller's reach. A name that ends in .gz packs it."""
    file, store = Path(path).resolve(), context.store
    if store.folder and file.is_relative_to(store.folder.resolve()):
        raise InputError(
            f"{file} is inside Backstory's own folder, where nothing may outlive `forget`. "
            "Nothing was exported. Name a file elsewhere."
        )
    with _using(file, "exported"), store.read() as connection:
        if file.exists() and file.stat().st_size and not is_export(file):
            raise InputError(f"{file} holds something else. Nothing was exported. Name a new file.")
        counts = write_export(file, map(redacted, all_records(connection, context.caller)), context.clock())
    if not store.refusal:
        remember_copy(context, file)
    return Exported(str(file), file.stat().st_size, **{f"{name}s": count for name, count in counts.items()})


@machine_operation
def import_export(context: Context, *, path: Name, dry_run: bool = False) -> Merged:
    """Check an export whole, and then merge it into the store. A dry run counts what it holds and erases."""
    if context.caller.agent:
        raise InputError("An export may hold every role's notes. Nothing was imported. Leave out --agent.")
    file = Path(path).resolve()
    # One descriptor for both readings, in case another export takes the name meanwhile.
    with _using(file, "imported"):
        opened = file.open("rb")
    with opened:
        with _using(file, "imported"):
            arrival = Arrival(context, surveyed(read_export(opened)))
        if dry_run:
            return arrival.preview()
        remember_copy(context, file)
        try:
            return arrival.take(read_export(opened))
        except DamagedError:
            raise InputError(f"{file} changed while it was read. Import it again to finish.") from None


@contextmanager
def _using(file: Path, done: str) -> Iterator[None]:
    if file.exists() and not file.is_file():
        raise InputError(
            f"{file} is not a plain file. Nothing was {done}. Name a file, such as memory.jsonl."
        )
    try:
        yield
    except DamagedError as error:
        raise InputError(f"{file} {error}. Nothing was {done}.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be used: {error.strerror}. Nothing was {done}.") from error


def remember_copy(context: Context, file: Path) -> None:
    """So that `forget` can name it."""
    details = {"path": str(file)}
    with context.store.write() as connection:
        if all(
            event.details != details for event in events.list_events(connection, context.caller, "export")
        ):
            events.add_event(connection, context.caller, "export", context.clock(), details)
