"""The files of a checkout as they now lie, found without opening any.

`git status` would do, but it runs the filters that a repository configures.
"""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from backstory.model.code import MOST_FILES
from backstory.repositories import git
from backstory.repositories.branches import Refs
from backstory.repositories.checkout import Checkout

LONGEST_PATH = 500
LARGEST_READ = 2**19
# A file can appear in a folder that held none, which is not watched.
_TRUSTED_SECONDS = 30
_KEPT = 16


@dataclass(frozen=True, slots=True)
class Entry:
    signature: str
    staged: str | None
    """The hash in git's index."""
    written: float | None
    """None outside a sparse checkout's folders."""


@dataclass(frozen=True, slots=True)
class Listing:
    files: dict[str, Entry]
    refs: Refs
    stamp: str

    def stamp_with(self, sessions: int) -> str:
        return f"{self.stamp} {sessions}"


_latest: dict[tuple[Checkout, object], tuple[float, list[str], list[str], Listing]] = {}


def list_files(checkout: Checkout, is_wanted: Callable[[str], bool], rules: object) -> Listing | None:
    """List what git tracks or would add. None if it cannot say. `rules` stands for `is_wanted`."""
    if known := _latest.get((checkout, rules)):
        until, watched, signatures, listing = known
        if time.monotonic() < until and _signatures(watched) == signatures:
            return listing
    watched = _git_files(checkout)
    signatures = _signatures(watched)
    tracked = git.text(checkout.top, "ls-files", "-z", "-t", "--stage")
    if tracked is None:
        return None
    others = git.text(checkout.top, "ls-files", "-z", "--others", "--exclude-standard") or ""
    rows = [(path, *about.split()) for about, _, path in (one.partition("\t") for one in _fields(tracked))]
    sparse = {path for path, tag, *_ in rows if tag == "S"}
    staged: dict[str, str | None] = {path: hash for path, _, mode, hash, _ in rows if mode.startswith("100")}
    paths = [path for path in (*staged, *_fields(others)) if len(path) <= LONGEST_PATH and is_wanted(path)]
    files = {}
    for path in paths[:MOST_FILES]:
        status = _status(whole := f"{checkout.top}/{path}")
        watched.append(whole)
        signatures.append(_signature(status))
        if status and stat.S_ISREG(status.st_mode):
            # A file that is too large to read goes by the index, so staging it must count as a change.
            signature = signatures[-1] + ((staged.get(path) or "") if status.st_size > LARGEST_READ else "")
            files[path] = Entry(signature, staged.get(path), status.st_mtime)
        elif path in sparse:
            files[path] = Entry(staged[path] or "", staged[path], None)
    folders = list({str(checkout.top), *(f"{checkout.top}/{up}" for up in _folders(files))})
    refs = Refs.of(checkout)
    state = repr(([(path, one.signature) for path, one in files.items()], refs, checkout.branch(), rules))
    listing = Listing(files, refs, hashlib.blake2b(state.encode(), digest_size=12).hexdigest())
    if len(_latest) >= _KEPT:
        _latest.clear()
    until = time.monotonic() + _TRUSTED_SECONDS
    _latest[checkout, rules] = until, watched + folders, signatures + _signatures(folders), listing
    return listing


def _fields(printed: str) -> list[str]:
    return printed.split("\0")[:-1]


def _folders(paths: Iterable[str]) -> set[Path]:
    nearest = {path.rpartition("/")[0] for path in paths}
    return {up for folder in nearest for up in Path(folder, "_").parents}


def _git_files(checkout: Checkout) -> list[str]:
    """Git replaces a ref's file, which touches the folder that holds it."""
    own, common = checkout.git_folder, checkout.common_folder
    files = [own / "HEAD", own / "index", own / "reftable", common / "packed-refs", common / "reftable"]
    return [*map(str, files), *(folder for folder, _, _ in os.walk(common / "refs"))]


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _signature(status: os.stat_result | None) -> str:
    return f"{status.st_mtime_ns:x}:{status.st_size:x}:{status.st_ino:x}" if status else ""


def _signatures(paths: Iterable[str]) -> list[str]:
    return [_signature(_status(path)) for path in paths]
