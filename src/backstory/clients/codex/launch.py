"""How Codex is started."""

import json
import re

from backstory.clients.base import Json, Machine
from backstory.clients.codex.hooks import config_folder
from backstory.clients.launching import ROLE_VARIABLE, Invocation, Launching, Mode, Start, joined, operands
from backstory.clients.wiring import SERVER_NAME, value_at
from backstory.model.errors import InputError
from backstory.model.toml_faults import load_toml


def _invocation(start: Start) -> Invocation:
    if start.session and start.text:
        raise InputError(
            "Codex takes no notes, themes or files into a session that it resumes. "
            "Choose the context `brief` or `none`, or start afresh with --hand-off."
        )
    config, files, settings = _config(start.machine), {}, {"model_reasoning_effort": start.effort}
    # Codex gives an MCP server none of its own variables, and refuses settings for one that it lacks.
    if value_at(config, ("mcp_servers", SERVER_NAME)):
        settings[f"mcp_servers.{SERVER_NAME}.env.{ROLE_VARIABLE}"] = start.role
    if start.text:
        # A profile is the only file that adds to the model's instructions, and it replaces the user's own.
        text = f"{config.get('developer_instructions', '')}\n\n{start.text}".lstrip()
        profile = config_folder(start.machine) / f"{start.scratch.name}.config.toml"
        files[profile] = f"developer_instructions = {_quoted_lines(text)}\n"
    arguments = [
        *["resume"] * bool(start.session),
        # In the shared daemon, hooks would get the variables of whichever start came first.
        "--no-daemon",
        *joined({"--cd": start.session and start.folder, "--model": start.model}),
        *joined({"--profile": start.text and start.scratch.name}),
        *(f"--config={key}={_quoted(value)}" for key, value in settings.items() if value),
        *start.flags,
        *operands(start.session, start.prompt),
    ]
    return Invocation(arguments, files=files)


def _config(machine: Machine) -> Json:
    path = config_folder(machine) / "config.toml"
    try:
        return load_toml(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}. Codex needs it corrected.") from None


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but for the one control character that JSON lets stand."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _quoted_lines(text: str) -> str:
    """A TOML string that keeps its lines, since a dry run shows it to a person."""
    escaped = re.sub(r'[\\\x00-\x08\x0b-\x1f\x7f]|"(?="|\Z)', lambda found: _quoted(found[0])[1:-1], text)
    return f'"""\n{escaped}"""'


def _has_session(machine: Machine, id: str) -> bool:
    rollouts = (config_folder(machine) / "sessions").rglob("rollout-*.jsonl")
    return any(path.stem.endswith(f"-{id}") for path in rollouts)


_MODES = {
    "read-only": Mode(("--sandbox=read-only",)),
    "workspace-write": Mode(("--sandbox=workspace-write",)),
    "danger-full-access": Mode(("--sandbox=danger-full-access",), skips_permissions=True),
    "bypass": Mode(("--dangerously-bypass-approvals-and-sandbox",), skips_permissions=True),
}
_EFFORTS = ("low", "medium", "high", "xhigh", "max", "ultra")
LAUNCHING = Launching("codex", _invocation, _has_session, _MODES, _EFFORTS, resumes_anywhere=True)
