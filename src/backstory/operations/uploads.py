"""Exports that a server sends and takes. They hold open files, so no transport offers them by name."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from backstory.model.errors import InputError
from backstory.model.export import (
    EventRecord,
    NoteRecord,
    Record,
    SessionRecord,
    TombstoneRecord,
    TurnRecord,
    redacted,
)
from backstory.model.results import Merged
from backstory.model.scopes import LOCAL_OWNER
from backstory.model.users import is_user
from backstory.operations.arriving import Arrival, surveyed
from backstory.operations.context import Context
from backstory.operations.export_file import DamagedError, read_export, write_export
from backstory.store import owners
from backstory.store.tombstones import MARK
from backstory.store.transfer import all_records


def write_download(context: Context, file: Path) -> dict[str, int]:
    """Return the counts, by the names that `Exported` has for them."""
    with context.store.read() as connection:
        counts = write_export(file, map(redacted, all_records(connection, context.caller)), context.clock())
    return {f"{name}s": count for name, count in counts.items()}


def unpacks_within(file: IO[bytes], size: int) -> bool:
    file.seek(0)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as unpacked:
            return unpacked.seek(size + 1) <= size
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return True  # it is not packed, or reading it will say what is wrong


def import_upload(context: Context, file: IO[bytes], *, dry_run: bool, for_others: bool) -> Merged:
    """What came from a person's own machine becomes the caller's.

    Without `for_others` so does all else that is new, and what others have here is left as it is.
    """
    if context.caller.agent:
        raise InputError("An export may hold every role's notes. Nothing was imported. Leave out --agent.")
    owner = context.caller.owner
    try:
        stones = [record.id for record in read_export(file) if isinstance(record, TombstoneRecord)]
        with context.store.read() as connection:
            theirs = owners.keys_of_others(connection, owner) | owners.turns_of_others(
                connection, owner, stones
            )
        adopted = _for_all if for_others else _for_one
        arrival = Arrival(context, surveyed(adopted(read_export(file), owner, theirs)))
        return arrival.preview() if dry_run else arrival.take(adopted(read_export(file), owner, theirs))
    except DamagedError as error:
        raise InputError(f"The file {error}. Nothing was imported.") from None


def _for_all(records: Iterable[Record], owner: str, theirs: set[str]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, SessionRecord | NoteRecord | EventRecord) and record.owner == LOCAL_OWNER:
            yield record if getattr(record, "id", None) in theirs else replace(record, owner=owner)
        else:
            yield record


def _for_one(records: Iterable[Record], owner: str, theirs: set[str]) -> Iterator[Record]:
    left_out = set(theirs)
    for record in records:
        if isinstance(record, TurnRecord):
            if record.session not in left_out:
                yield record
        elif isinstance(record, TombstoneRecord):
            # A mark is a hash, which does not tell whose history it would bar.
            if record.id not in theirs and not record.id.startswith(MARK):
                yield record
        elif isinstance(record, SessionRecord | NoteRecord):
            # A role's notes load for every owner's agent of that role. A user is one owner's.
            is_a_roles = record.audience == "agent" and not is_user(record.agent)
            is_anothers_own = record.audience != "store" and record.owner not in (owner, LOCAL_OWNER)
            if record.id in theirs or is_a_roles or is_anothers_own:
                left_out.add(record.id)
            else:
                yield replace(record, owner=owner)
        elif isinstance(record, EventRecord) and record.owner == LOCAL_OWNER:
            yield replace(record, owner=owner)
        else:
            yield record
