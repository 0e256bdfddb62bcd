"""The paths of Anthropic's memory tool, and the names that their notes get."""

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from backstory.model.errors import InputError
from backstory.model.note_paths import MAX_PART_BYTES
from backstory.model.notes import is_reserved
from backstory.model.redaction import redact

ROOT = "/memories"
INVALID = "not a path this module accepts"
# The rest of a note's path is for the folder of its role.
MAX_BYTES = 900

Parts = tuple[str, ...]

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_AWKWARD = re.compile(r'[%\\<>:"|?*]|^[.\s]|[.\s]$|\.(?=md$)', re.IGNORECASE)
_NO_ENDING = "%"


@dataclass(frozen=True, slots=True)
class MemoryPath:
    given: str
    parts: Parts
    """Below the root."""

    @classmethod
    def of(cls, given: str) -> Self:
        given = redact(given)
        if given != ROOT and not given.startswith(f"{ROOT}/"):
            raise InputError(f"Path must start with {ROOT}, got: {given}")
        parts: list[str] = []
        for part in unicodedata.normalize("NFC", given.removeprefix(ROOT)).split("/"):
            if part == ".." and not parts:
                raise InputError(_fault(given, "path leads outside the root"))
            if part == "..":
                parts.pop()
            elif part not in ("", "."):
                parts.append(part)
        if any(map(_UNPRINTABLE.search, parts)):
            raise InputError(_invalid(given, "the name has a character that cannot be shown"))
        return cls(given, tuple(parts))

    def fault(self, what: str) -> str:
        return _fault(self.given, what)


def _fault(given: str, what: str) -> str:
    """In the words of the SDK's own tool, which models know."""
    shown = _UNPRINTABLE.sub("\ufffd", given.removeprefix(ROOT).lstrip("/"))
    return f"memory: {what}: {json.dumps(shown, ensure_ascii=False)}"


def _invalid(given: str, why: str) -> str:
    return f"{_fault(given, INVALID)}. {why}"


def note_name(parts: Parts) -> str:
    """`a.md` stays, `a.txt` becomes `a.txt.md` and `a` becomes `a%.md`. No two files get one name."""
    *folders, file = parts
    if (stem := file.removesuffix(".md")) not in ("", file):
        stem = _escaped(stem).replace(".", "%2E")
    elif "." not in (stem := _escaped(file)):
        stem += _NO_ENDING
    names = [*map(_escaped, folders), f"{stem}.md"]
    whole = "/".join(names)
    if len(whole.encode()) > MAX_BYTES or any(len(name.encode()) > MAX_PART_BYTES for name in names):
        why = f"the path is over the limit of {MAX_BYTES} bytes, or of {MAX_PART_BYTES} for one name"
        raise InputError(_invalid("/".join(parts)[:100], why))
    if redact(whole) != whole:
        raise InputError("The path looks like a secret. Nothing was saved. Choose another name.")
    return whole


def parts_of(name: str) -> Parts:
    """The reverse of `note_name`, for any note's name."""
    *folders, stem = name[: -len(".md")].split("/")
    file = stem.removesuffix(_NO_ENDING) if "." in stem or stem.endswith(_NO_ENDING) else f"{stem}.md"
    return (*map(unquote, folders), unquote(file))


def _escaped(name: str) -> str:
    """A note's path must work as a file's on every system."""
    name = _AWKWARD.sub(lambda found: _percents(found[0]), name)
    return _percents(name[0]) + name[1:] if is_reserved(name) else name


def _percents(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
