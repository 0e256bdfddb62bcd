"""A file's path inside its repository, whichever worktree or machine it was recorded on."""

import posixpath
import re
from collections.abc import Iterable

_WORKTREE = re.compile(r"^(?:|.*/)(?:\.worktrees?|\.trees|\.conductor|\.\w+/worktrees)/[^/]+/")


def normal(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    return path[0].upper() + path[1:] if path[1:3] == ":/" else path


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~/")) or path[1:3] == ":/"


def ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def outermost(folders: Iterable[str]) -> list[str]:
    """A session that began in a subfolder on another machine leaves that subfolder as an alias."""
    every = set(map(normal, folders))
    return [folder for folder in every if not any(folder.startswith(f"{other}/") for other in every)]


def inside(path: str, roots: Iterable[str]) -> str | None:
    """Return what follows the nearest root, and any worktree that a tool made beneath it."""
    root = max((root for root in roots if path.startswith(f"{root}/")), key=len, default=None)
    return None if root is None else _WORKTREE.sub("", path[len(root) + 1 :], count=1)
