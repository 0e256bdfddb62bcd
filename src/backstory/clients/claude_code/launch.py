"""How Claude Code is started."""

from backstory.clients.base import Machine
from backstory.clients.claude_code.hooks import config_folder
from backstory.clients.launching import Invocation, Launching, Mode, Start, joined, never_a_command, operands


def _invocation(start: Start) -> Invocation:
    options = {
        "--resume": start.session,
        "--model": start.model,
        "--effort": start.effort,
        "--append-system-prompt-file": start.text and start.text_file,
        # A resumed session would keep the system prompt that it began with.
        "--system-prompt-snapshot": start.text and start.session and "off",
    }
    arguments = [*joined(options), *start.flags, *operands(never_a_command(start.prompt))]
    # A session that inherits this from another is hidden from `--resume`.
    return Invocation(arguments, {"CLAUDE_CODE_CHILD_SESSION": None}, start.files)


def _has_session(machine: Machine, id: str) -> bool:
    projects = config_folder(machine) / "projects"
    return any(path.stem == id for path in projects.glob("*/*.jsonl"))


_MODES = {
    name: Mode((f"--permission-mode={name}",), skips_permissions=name == "bypassPermissions")
    for name in ("manual", "plan", "acceptEdits", "auto", "dontAsk", "bypassPermissions")
}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
LAUNCHING = Launching("claude", _invocation, _has_session, _MODES, _EFFORTS, resumes_anywhere=True)
