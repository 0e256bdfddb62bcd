"""Whether the folders and patterns of a setting cover a folder."""

import os
import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath

from backstory.home import expanded
from backstory.model.projects import Place
from backstory.model.validation import storable
from backstory.repositories.checkout import Checkout


def is_ignored(patterns: Sequence[str], folder: str | None, place: Place | None) -> bool:
    """A pattern covers what lies beneath it, and every worktree of a repository that it covers."""
    if not patterns or not folder:
        return False
    folders = {folder, *([place.folder, place.worktree] if place else [])}
    return any(depth_covered(patterns, path) for path in folders if path)


def unignored_paths(patterns: Sequence[str], checkout: Checkout) -> Callable[[str], bool]:
    """An ignored folder may lie inside a repository, and so inside each of its worktrees."""
    tops = {checkout.top, checkout.main_folder()} if patterns else set()

    @cache
    def is_open(folder: str) -> bool:
        return not any(depth_covered(patterns, str(top / folder)) for top in tops)

    return lambda path: is_open(path.rpartition("/")[0])


def depth_covered(patterns: Sequence[str], folder: str) -> int:
    """How deep the nearest folder around this one lies that a pattern names. 0 if there is none."""
    globs = {glob for pattern in patterns if pattern.strip() for glob in _globs(pattern.strip())}
    return max(
        (_depth(glob, PurePosixPath(path)) for glob in globs for path in _spellings(folder)), default=0
    )


def depth_surely_covered(patterns: Sequence[str], folder: str) -> int:
    """For what is sent away, where too much is the worse error: by the real path alone, and by its case."""
    fold = str if sys.platform == "linux" else str.casefold
    globs = {glob for pattern in patterns for glob in _globs(pattern.strip(), fold)}
    real = os.path.realpath(storable(folder)) if os.path.isabs(folder) else ""  # noqa: PTH117
    return max(
        (_depth(glob, PurePosixPath(fold(real.replace(os.sep, "/")))) for glob in globs if real), default=0
    )


def _depth(glob: str, path: PurePosixPath) -> int:
    # A star also matches all that lies beneath, so the outermost match is the folder that was meant.
    named = (up for up in (*reversed(path.parents), path) if str(up) == glob or fnmatchcase(str(up), glob))
    return next((len(up.parts) + 1 for up in named), 0)


def _globs(pattern: str, fold: Callable[[str], str] = str.casefold) -> set[str]:
    globs = {glob.removesuffix("/**") or "/" for glob in _spellings(pattern, fold)}
    return {glob if glob.startswith("/") or glob[1:2] == ":" else f"*/{glob}" for glob in globs}


def _spellings(path: str, fold: Callable[[str], str] = str.casefold) -> set[str]:
    """As written and with links followed. Case is dropped, since ignoring too little is the worse error."""
    path = expanded(path.replace("\0", "").encode(errors="replace").decode())
    paths = {path, os.path.realpath(path)} if os.path.isabs(path) else {path}  # noqa: PTH117
    return {fold(str(PurePosixPath(one.replace("\\", "/")))) for one in paths}
