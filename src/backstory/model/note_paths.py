"""A note's path, which must also work as a file's on every system."""

import re
import unicodedata

from backstory.model.errors import InputError
from backstory.model.notes import Layer, is_reserved

MAX_PATH_BYTES = 1000
MAX_PART_BYTES = 250

_LAYERS: dict[str, Layer] = {
    "user": "user",
    "shared": "shared",
    "themes": "shared",
    "agents": "agent",
    "projects": "project",
}
_FORBIDDEN = re.compile(r'[\\<>:"|?*\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]')


def folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def layer_of(path: str) -> Layer:
    return _LAYERS.get(path.partition("/")[0], "shared")


def checked_path(path: str) -> str:
    """Return the path as it is stored, ending in `.md`."""
    top, *rest = unicodedata.normalize("NFC", path.strip()).split("/")
    if fault := _fault([top.lower(), *rest]):
        raise InputError(
            f"The path {path[:100]!r} {fault}. Nothing was saved. Write it like projects/shop/deploys.md."
        )
    whole = "/".join([top.lower(), *rest])
    return whole if whole.lower().endswith(".md") else f"{whole}.md"


def _fault(parts: list[str]) -> str | None:
    if ".." in parts or not parts[0]:
        return "leaves the notes' folder"
    if found := _FORBIDDEN.search("".join(parts)):
        return f"has {found[0]!r} in it, which some systems refuse"
    if parts[0] not in _LAYERS or len(parts) < (3 if parts[0] in ("agents", "projects") else 2):
        return "is not under user/, shared/, themes/, agents/NAME/ or projects/NAME/"
    if len("/".join(parts).encode()) > MAX_PATH_BYTES or any(
        len(part.encode()) > MAX_PART_BYTES for part in parts
    ):
        return f"is over the limit of {MAX_PATH_BYTES:,} bytes, or of {MAX_PART_BYTES} for one name"
    for part in parts:
        if not part or part != part.strip(". ") or is_reserved(part):
            return f"has the part {part!r}, which is empty, hidden or reserved on some systems"
    if any(part.lower().endswith(".md") for part in parts[:-1]):
        return "has a folder that is named like a note"
    return None
