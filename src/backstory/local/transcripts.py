"""Which transcripts there are, who reads each, and whether one has changed."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from backstory.clients import plain
from backstory.clients.base import Machine, Reader
from backstory.clients.registry import CLIENTS
from backstory.home import expanded
from backstory.model.errors import InputError

PLAIN = "plain"
READERS = {name: client.reader for name, client in CLIENTS.items() if client.reader} | {PLAIN: plain.READER}

_DATABASES = (".db", ".vscdb", ".sqlite")
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", *_DATABASES)
_NEVER_WALKED = (".git", "node_modules", "site-packages", "__pycache__")


@dataclass(frozen=True, slots=True)
class Transcript:
    path: Path
    client: str

    @property
    def reader(self) -> Reader:
        return READERS[self.client]

    @property
    def key(self) -> str:
        return hashlib.blake2b(os.fsencode(os.path.realpath(self.path)), digest_size=16).hexdigest()

    def stamp(self) -> str | None:
        """Return what changes when the file does, or None if it is not a file."""
        try:
            status = self.path.stat()
        except (OSError, ValueError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp = f"{status.st_size}:{status.st_mtime_ns}"
        if self.path.suffix == ".jsonl":
            return stamp
        # A database's latest rows are in its journal. An empty one is what a mere reader leaves behind.
        try:
            journal = Path(f"{self.path}-wal").stat()
        except OSError:
            return stamp
        return f"{stamp}:{journal.st_size}:{journal.st_mtime_ns}" if journal.st_size else stamp

    def first_folder(self) -> str | None:
        """Return where its session began, if the file is there and says so."""
        # The first session of a database is seldom the one at hand.
        if self.stamp() is None or self.path.suffix.lower() in _DATABASES:
            return None
        first = next(self.reader.read(self.path, {}), None)
        return first.session.folder if first and first.session else None

    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0


def on_machine(machine: Machine) -> list[Transcript]:
    return [Transcript(path, client) for client, reader in READERS.items() for path in reader.find(machine)]


def at_paths(paths: Sequence[Path]) -> list[Transcript]:
    found: dict[str, Transcript] = {}
    for path in paths:
        for transcript in _at(Path(expanded(path))):
            found.setdefault(transcript.key, transcript)
    return list(found.values())


def _at(path: Path) -> Iterator[Transcript]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path. Nothing was taken in."
        ) from None
    if not os.access(path, os.R_OK):
        raise InputError(f"You have no permission to read {path}. Nothing was taken in.")
    if stat.S_ISDIR(status.st_mode):
        yield from _in_folder(path.absolute())
    elif not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device. Save it to a file first. Nothing was taken in.")
    elif transcript := _recognised(path.absolute()):
        yield transcript
    elif not status.st_size:
        yield Transcript(path.absolute(), PLAIN)
    else:
        raise InputError(
            f"{path} is in no format that Backstory reads. Give a client's transcript, or a UTF-8 file "
            'of JSON Lines with a "text" on each line. Nothing was taken in.'
        )


def _in_folder(folder: Path) -> Iterator[Transcript]:
    # If it is a home folder, the clients know the order that puts originals ahead of their copies.
    in_place = on_machine(Machine(folder))
    yield from in_place
    known = {transcript.path for transcript in in_place}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _NEVER_WALKED)
        if in_place and parent == str(folder):
            # Clients keep other files of JSON Lines too, such as Codex's list of all prompts.
            theirs = {path.relative_to(folder).parts[0] for path in known if path.is_relative_to(folder)}
            folders[:] = [name for name in folders if name not in theirs]
        for path in (Path(parent, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES)):
            if path not in known and (transcript := _recognised(path)):
                yield transcript


def _recognised(path: Path) -> Transcript | None:
    if not path.is_file():
        return None
    return next((Transcript(path, name) for name, reader in READERS.items() if reader.recognises(path)), None)
