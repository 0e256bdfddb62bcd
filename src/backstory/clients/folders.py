"""Finding the folder of a session whose client kept only a hash or a slug of it."""

import re
from collections.abc import Callable
from pathlib import Path

_SEARCHED_BYTES = 2**20
_PATH = re.compile(r"""(?<![\w./-])(?:/|[A-Za-z]:(?:\\\\|/))(?:[^"\\\n]|\\\\){1,300}""")
_NAME_END = re.compile(r"""[/\\\s\])'`,:;]|$""")


def folder_named_in(transcript: Path, matches: Callable[[str], bool]) -> str | None:
    """Return the first absolute path in a JSON file, or beginning of one, that `matches`."""
    try:
        with transcript.open("rb") as file:
            text = file.read(_SEARCHED_BYTES).decode("utf-8", "replace")
    except OSError:
        return None
    for path in dict.fromkeys(_PATH.findall(text.replace("\\n/", "\n/").replace(" /", "\n/"))):
        path = str(path).replace("\\\\", "\\")
        for end in _NAME_END.finditer(path, 1):
            if matches(folder := path[: end.start()]):
                return folder
    return None
