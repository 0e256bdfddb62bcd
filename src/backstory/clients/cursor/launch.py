"""How Cursor's command-line agent is started, by its documentation."""

from backstory.clients.base import Machine
from backstory.clients.cursor.transcript import READER
from backstory.clients.launching import Invocation, Launching, Mode, Start, joined, never_a_command, operands
from backstory.model.framing import framed


def _invocation(start: Start) -> Invocation:
    # No flag adds to its instructions, so the model has to fetch the file.
    pointer = " ".join(framed(f"They are in the file {start.text_file}").splitlines()) if start.text else ""
    prompt = never_a_command(f"{start.prompt} {pointer}".strip())
    options = {"--resume": start.session, "--model": start.model}
    return Invocation([*joined(options), *start.flags, *operands(prompt)], files=start.files)


def _has_session(machine: Machine, id: str) -> bool:
    return any(path.stem == id for path in READER.find(machine))


_MODES = {
    "plan": Mode(("--mode=plan",)),
    "ask": Mode(("--mode=ask",)),
    "force": Mode(("--force",), skips_permissions=True),
}
LAUNCHING = Launching("cursor-agent", _invocation, _has_session, _MODES)
