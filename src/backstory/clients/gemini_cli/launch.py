"""How Gemini CLI is started."""

from backstory.clients.base import Machine
from backstory.clients.gemini_cli.transcript import READER
from backstory.clients.launching import Invocation, Launching, Mode, Start, joined
from backstory.model.framing import framed


def _invocation(start: Start) -> Invocation:
    # No flag adds to its instructions, but it reads a file of its workspace that a prompt names with @.
    path = start.text_file.as_posix().replace(" ", "\\ ")
    mention = " ".join(framed(f"@{path}").splitlines()) if start.text else ""
    options = {
        "--resume": start.session,
        "--model": start.model,
        "--include-directories": start.text and start.scratch,
        "--prompt-interactive": f"{start.prompt} {mention}".strip(),
    }
    return Invocation([*joined(options), *start.flags], files=start.files)


def _has_session(machine: Machine, id: str) -> bool:
    return any(path.stem.endswith(f"-{id[:8]}") for path in READER.find(machine))


_MODES = {
    name: Mode((f"--approval-mode={name}",), skips_permissions=name == "yolo")
    for name in ("default", "plan", "auto_edit", "yolo")
}
LAUNCHING = Launching("gemini", _invocation, _has_session, _MODES)
