"""Whether the `ignore` setting covers a folder."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from backstory.model.projects import Place


def is_ignored(patterns: Sequence[str], folder: str | None, place: Place | None) -> bool:
    """A pattern covers what lies beneath it, and every worktree of a repository that it covers."""
    if not patterns or not folder:
        return False
    folders = {folder, *([place.folder, place.worktree] if place else [])}
    spellings = {spelling for path in folders if path for spelling in _spellings(path)}
    enclosing = {str(up) for path in map(PurePosixPath, spellings) for up in (path, *path.parents)}
    globs = {glob for pattern in patterns if pattern.strip() for glob in _globs(pattern.strip())}
    return any(path == glob or fnmatchcase(path, glob) for glob in globs for path in enclosing)


def _globs(pattern: str) -> set[str]:
    globs = {glob.removesuffix("/**") or "/" for glob in _spellings(pattern)}
    return {glob if glob.startswith("/") or glob[1:2] == ":" else f"*/{glob}" for glob in globs}


def _spellings(path: str) -> set[str]:
    """As written and with links followed. Case is dropped, since ignoring too little is the worse error."""
    path = os.path.expanduser(path.replace("\0", "").encode(errors="replace").decode())  # noqa: PTH111
    paths = {path, os.path.realpath(path)} if os.path.isabs(path) else {path}  # noqa: PTH117
    return {str(PurePosixPath(one.replace("\\", "/"))).casefold() for one in paths}
