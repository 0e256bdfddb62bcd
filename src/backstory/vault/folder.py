"""The vault's files and its manifest. No link is followed, and no write is half done."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pydantic import TypeAdapter, ValidationError

from backstory.model.errors import InputError
from backstory.vault.markdown_files import walk

OWN = ".backstory"


@dataclass(slots=True)
class Tracked:
    """A note's file as the last sync left it."""

    path: str
    version: int = 0
    """0 while the id is only set aside for a new file."""
    hash: str = ""
    stamp: str | None = None
    rendering: str = ""
    """The hash of what we would have written. A file that says the same is left as it was typed."""
    supersedes: tuple[str, ...] = ()


@dataclass(slots=True)
class Manifest:
    view: str = ""
    role: str | None = None
    mark: str | None = None
    notes: dict[str, Tracked] = field(default_factory=dict)


_MANIFEST = TypeAdapter(Manifest)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def settled_stamp(status: os.stat_result) -> str | None:
    """None while another write could fall in the same tick of the file system's clock."""
    tick = 2 * 10**7 if status.st_mtime_ns % 10**9 else 2 * 10**9
    return stamp(status) if abs(time.time_ns() - status.st_mtime_ns) > tick else None


def load_manifest(root: Path) -> Manifest:
    """Without one, files are matched to notes by their ids, and nothing is archived."""
    try:
        return _MANIFEST.validate_json((root / OWN / "manifest.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return Manifest()


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files, self.closed = walk(root, (".md",))
        # One name, so that a killed sync leaves no more than one piece of text, where the next finds it.
        self._draft = root / OWN / "draft"
        self._draft.unlink(missing_ok=True)

    def is_behind_closed(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{closed}/") for closed in self.closed)

    def save_manifest(self, manifest: Manifest) -> None:
        self._replace(self.root / OWN / "manifest.json", _MANIFEST.dump_json(manifest), flush=True)

    def write(self, path: str, content: bytes, *, flush: bool = False) -> None:
        target = self._reach(path)
        self._replace(target, content, flush)
        self.files[path] = target.lstat()

    def move(self, path: str, to: str) -> None:
        target = self._reach(to)
        self._reach(path).rename(target)
        self.files[to] = target.lstat()
        self._left(path)

    def remove(self, path: str) -> None:
        self._reach(path).unlink()
        self._left(path)

    def _left(self, path: str) -> None:
        del self.files[path]
        with suppress(OSError):  # an empty folder would still name a forgotten project
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def _reach(self, path: str) -> Path:
        """Make the folders on the way, and see that the file is as it was when the sync began."""
        parts = path.split("/")
        if PureWindowsPath(path).anchor or any(part[:1] in ("", ".") or "\\" in part for part in parts):
            raise InputError("This path leaves the vault, or is hidden. Give the note another.")
        target = self.root
        for part in parts[:-1]:
            target /= part
            if target.is_symlink():
                raise InputError(
                    "A folder on this path is a link, which may leave the vault. Remove the link."
                )
            if not target.is_dir():
                target.mkdir(mode=0o700)
        target /= parts[-1]
        if path not in self.files and os.path.lexists(target):
            raise InputError("A link or another file is in this note's place. Move it away.")
        if path in self.files and stamp(target.lstat()) != stamp(self.files[path]):
            raise InputError("It was saved during the sync. Sync again.")
        return target

    def _replace(self, target: Path, content: bytes, flush: bool) -> None:
        try:
            with open(self._draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
                if flush:  # the store holds the rest, and a flush for each note would take minutes
                    file.flush()
                    os.fsync(file.fileno())
            self._draft.replace(target)
        finally:
            self._draft.unlink(missing_ok=True)
