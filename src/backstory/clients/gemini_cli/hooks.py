"""Gemini CLI's hook dialect."""

import re
from dataclasses import replace
from pathlib import Path

from backstory.clients.base import HookCall, Hooks, Json, Machine, Moment
from backstory.clients.payloads import additional_context, common_call, existing, text_at, up_to_repository

MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "AfterTool": "command",
    "AfterAgent": "stop",
    "PreCompress": "stop",
}
SHELL_TOOL = "run_shell_command"

_HOOK_CONTEXT = re.compile(r"<hook_context>.*?(?:</hook_context>\s*|\Z)", re.DOTALL)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)


def config_folder(machine: Machine) -> Path:
    return machine.folder("GEMINI_CLI_HOME", "") / ".gemini"


def parse(payload: Json) -> HookCall | None:
    call = common_call(payload, MOMENTS)
    if call is None:
        return None
    # The automatic kind fires before every model request, whether or not anything is compressed.
    if call.event == "PreCompress" and payload.get("trigger") != "manual":
        return None
    if call.moment == "command":
        return _failed_command(call, payload)
    # In a headless run, what other tools' start hooks said is put in front of the prompt.
    return replace(call, prompt=_HOOK_CONTEXT.sub("", call.prompt))


def _failed_command(call: HookCall, payload: Json) -> HookCall | None:
    response = payload.get("tool_response")
    if payload.get("tool_name") != SHELL_TOOL or not isinstance(response, dict):
        return None
    content = response.get("llmContent")
    parts = content if isinstance(content, list) else [{"text": content}]
    report = "\n".join(text_at(part, "text") for part in parts)
    codes = list(_EXIT_CODE.finditer(report))
    if not codes or int(codes[-1][1]) == 0:
        return None
    output = report[: codes[-1].start()].removeprefix("<untrusted_context>\n").removeprefix("Output: ")
    return replace(call, output=output.rstrip("\n"), failed=True)


def context_files(machine: Machine, folder: Path) -> list[Path]:
    return existing(*(parent / "GEMINI.md" for parent in [config_folder(machine), *up_to_repository(folder)]))


HOOKS = Hooks(parse, additional_context, 100_000, context_files, briefs_at_first_prompt=True)
