"""How OpenCode is started."""

import json

from backstory.clients.base import Machine
from backstory.clients.database import read_only
from backstory.clients.launching import Invocation, Launching, Mode, Start, joined
from backstory.clients.opencode.transcript import READER
from backstory.model.errors import InputError

_CONFIG = "OPENCODE_CONFIG_CONTENT"


def _invocation(start: Start) -> Invocation:
    if start.session and start.prompt:
        raise InputError("OpenCode takes no prompt for a session that it resumes. Leave it out, and type it.")
    options = {"--session": start.session, "--model": start.model, "--prompt": start.prompt}
    variables = {_CONFIG: _config_with_text(start)} if start.text else {}
    return Invocation([*joined(options), *start.flags], variables, start.files)


def _config_with_text(start: Start) -> str:
    try:
        config = json.loads(start.machine.env.get(_CONFIG) or "{}")
        return json.dumps(config | {"instructions": [*config.get("instructions", []), str(start.text_file)]})
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{_CONFIG} must be a plain JSON object to be added to. Correct or unset it."
        ) from None


def _has_session(machine: Machine, id: str) -> bool:
    for path in READER.find(machine):
        with read_only(path) as database:
            if database.execute("SELECT 1 FROM session WHERE id = ?", [id]).fetchone():
                return True
    return False


_MODES = {
    "build": Mode(("--agent=build",)),
    "plan": Mode(("--agent=plan",)),
    "auto": Mode(("--auto",), skips_permissions=True),
}
LAUNCHING = Launching("opencode", _invocation, _has_session, _MODES)
