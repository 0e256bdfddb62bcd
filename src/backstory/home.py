"""Where Backstory keeps its files. Hooks import this, so it uses nothing but `os`."""

import os
import sys


def expanded(path: str | os.PathLike[str]) -> str:
    """Expand a leading `~`. Pathlib would raise on a name such as `~draft.md`, which is no user's."""
    return os.path.expanduser(path)


def data_folder() -> str:
    """Return the folder of the store, the settings and the logs."""
    if chosen := os.environ.get("BACKSTORY_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")
    elif sys.platform == "darwin":
        base = os.path.expanduser("~/Library/Application Support")
    else:
        base = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(base, "backstory")


def cache_folder() -> str:
    """Return the folder of files that hold no user's text and can be made again. All stores share it."""
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "backstory")
