"""What Codex puts around a tool's output and a person's prompt."""

import re

from backstory.clients.calls import Result
from backstory.clients.edits import deleted, written
from backstory.clients.records import integer, mapping, string

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})$", re.MULTILINE)
_FAILURE = re.compile(r"(?:\w+ ){0,3}(?:failed|error|rejected|aborted)\b", re.IGNORECASE)
_APPLIED = re.compile(r"^Success\. Updated the following files:", re.MULTILINE)
_REQUEST = "## My request for Codex:"


def result_of(output: str) -> Result:
    if "metadata" in (wrapped := mapping(output)):
        return Result(
            string(wrapped.get("output")) or "", integer(mapping(wrapped["metadata"]).get("exit_code"))
        )
    header, found, body = output.partition("\nOutput:\n")
    if not found:
        return Result(output, 1 if _FAILURE.match(output) else None)
    code = _EXIT_CODE.search(header)
    return Result(body, int(code[1]) if code else None)


def patch_result(result: Result, changes: object) -> Result:
    """A refusal is worded in many ways and often has no exit code, so only a reported success counts."""
    applied = result.exit_code == 0 or _APPLIED.search(result.output)
    return Result(result.output, 0 if applied else result.exit_code or 1, changed_hunks(changes))


def changed_hunks(changes: object) -> dict[str, str]:
    hunks = {}
    for path, reported in mapping(changes).items():
        change = mapping(reported)
        whole = {"add": written, "delete": deleted}.get(str(change.get("type")))
        text = string(change.get("content" if whole else "unified_diff")) or ""
        hunks[string(change.get("move_path")) or path] = whole(text) if whole else text
    return hunks


def running_process(output: str) -> str | None:
    running = _RUNNING.search(output.partition("\nOutput:\n")[0])
    return running[1] if running else None


def typed_part(prompt: str) -> str:
    """The editor extension lists open tabs and attachments ahead of the request."""
    return (
        prompt.partition(_REQUEST)[2] if _REQUEST in prompt and prompt.lstrip().startswith("# ") else prompt
    )
