"""What an edit changed, as unified hunks: from the client's own report, or else from the call."""

import re
from difflib import unified_diff

from backstory.clients.base import Json
from backstory.clients.records import mapping, string

# Comparing takes more than quadratic time at worst. Past this, all old lines go and all new ones come.
_MOST_COMPARED_LINES = 200
_PATCHED_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE
)
_INDEXED_FILE = re.compile(r"^Index: (.+)\n=+\n--- .*\n\+\+\+ .*\n", re.MULTILINE)
_DELETED = "@@ the file was deleted"


def written(content: str) -> str:
    return "\n".join(["@@ the whole file, as written", *_marked("+", content)])


def deleted(content: str) -> str:
    return "\n".join([_DELETED, *_marked("-", content)])


def indexed_hunks(diff: object) -> dict[str, str]:
    """Read what the `diff` package for JavaScript writes, which Gemini CLI and OpenCode use."""
    parts = _INDEXED_FILE.split(string(diff) or "")
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def patched_hunks(patch: str) -> dict[str, str]:
    """Read the input of `apply_patch`, whose hunks have no line numbers."""
    parts, hunks = _PATCHED_FILE.split(patch.replace("\r\n", "\n")), {}
    for verb, path, moved_to, rest in zip(*(parts[start::4] for start in (1, 2, 3, 4)), strict=True):
        lines = f"\n{rest}".partition("\n*** End ")[0].strip("\n")
        if verb == "Add":
            lines = f"{written('')}\n{lines}"
        hunks[(moved_to or path).strip()] = _DELETED if verb == "Delete" else lines
    return hunks


def asked_hunks(arguments: Json) -> str:
    """What a call to write one file, or to replace text in it, asked for."""
    if isinstance(content := arguments.get("content", arguments.get("new_source")), str):
        return written(content) if "content" in arguments else "\n".join(["@@", *_marked("+", content)])
    edits = arguments.get("edits")
    return "\n".join(filter(None, map(_replaced, edits if isinstance(edits, list) else [arguments])))


def _replaced(asked: object) -> str:
    edit = mapping(asked)
    old, new = (
        string(edit.get(f"{side}_string") or edit.get(f"{side}String")) or "" for side in ("old", "new")
    )
    before, after = _marked("", old), _marked("", new)
    if len(before) + len(after) > _MOST_COMPARED_LINES:
        return "\n".join(["@@", *_marked("-", old), *_marked("+", new)])
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    # The numbers would count from the start of the replaced text, not of the file.
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


def _marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.removesuffix("\n").split("\n")] if text else []
