"""Finding and reading the files of a folder of notes."""

import os
from pathlib import Path

from backstory.model.errors import InputError
from backstory.model.markdown import LineError

MAX_FILES = 200_000

# Hidden files, and what editors leave beside the file that they have open.
_NOT_NOTES = (".", "~$", "node_modules", "__MACOSX")


def walk(root: Path, endings: tuple[str, ...]) -> tuple[dict[str, os.stat_result], list[str]]:
    """Return the plain files by their paths, and the links and unreadable folders that were not entered."""
    files, closed, waiting = {}, [], [""]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(root / folder) as entries:
                for entry in entries:
                    if entry.name.startswith(_NOT_NOTES):
                        continue
                    if entry.is_symlink():
                        closed.append(folder + entry.name)
                    elif entry.is_dir():
                        waiting.append(f"{folder}{entry.name}/")
                    elif entry.name.lower().endswith(endings) and entry.is_file():
                        files[folder + entry.name] = entry.stat()
        except OSError:
            if not folder:
                raise
            closed.append(folder.rstrip("/"))
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files of notes. Name a folder inside it.")
    return files, closed


def read_at_most(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise InputError(f"It is over the limit of {limit // 10**6} MB. Split it.")
        return file.read()


def problem(path: Path | str, error: Exception) -> str:
    """Say what is wrong with a file, beginning with its name."""
    if isinstance(error, LineError):
        return f"{path}, {error}"
    return f"{path}: {f'{error.strerror}.' if isinstance(error, OSError) else error}"
