"""What Codex puts around a tool's output and a person's prompt."""

import re

from backstory.clients.calls import Result
from backstory.clients.records import integer, mapping, string

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})$", re.MULTILINE)
_FAILURE = re.compile(r"(?:\w+ ){0,3}(?:failed|error|rejected|aborted)\b", re.IGNORECASE)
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


def running_process(output: str) -> str | None:
    running = _RUNNING.search(output.partition("\nOutput:\n")[0])
    return running[1] if running else None


def typed_part(prompt: str) -> str:
    """The editor extension lists open tabs and attachments ahead of the request."""
    return (
        prompt.partition(_REQUEST)[2] if _REQUEST in prompt and prompt.lstrip().startswith("# ") else prompt
    )
