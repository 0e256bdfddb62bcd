"""The person's own Claude Code or Codex, run headless on their login."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from backstory.dream.language.children import run_child
from backstory.dream.language.provider import (
    NoAnswer,
    Reply,
    Request,
    Stopped,
    Usage,
    key_in,
    refusal,
    too_slow,
)
from backstory.home import expanded
from backstory.settings.language_model import LanguageModel

_STATUSES = {
    401: re.compile(r"(?i)not logged in|/login|log ?in again|sign in again|unauthori[sz]ed|\b40[13]\b"),
    429: re.compile(r"(?i)(?:rate|usage).limit|hit your .{0,20}limit|too many requests|\b429\b"),
}


class _Program:
    name: str
    log_in: str
    billing: tuple[str, ...]
    """How the variables begin that would turn a call on a subscription into a billed one."""

    def __init__(self, settings: LanguageModel) -> None:
        self.settings = settings
        found = shutil.which(expanded(settings.program or self.name))
        if found is None:
            raise NoAnswer(
                f"The program {settings.program or self.name} was not found. "
                "Install it, or give its path as language_model.program.",
                lasting=True,
            )
        self.path = str(Path(found).absolute())
        self.key = key_in(settings.key_variable)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name == settings.key_variable or not name.startswith(self.billing)
        }

    def run(self, arguments: Sequence[str], text: str, stopped: Stopped) -> tuple[str, str]:
        try:
            return run_child([self.path, *arguments], text, self.env, self.settings.timeout_seconds, stopped)
        except TimeoutError:
            raise too_slow(self.settings) from None

    def failure(self, said: str, status: int | None = None) -> NoAnswer:
        status = status or next((code for code, words in _STATUSES.items() if words.search(said)), None)
        return refusal(status, said, self.key, self.log_in)


class ClaudeCode(_Program):
    name, overhead = "claude", 1000
    log_in = "Run `claude auth login`."
    billing = ("ANTHROPIC_", "CLAUDE_CODE_USE_")

    def __init__(self, settings: LanguageModel) -> None:
        super().__init__(settings)
        given = {
            "ANTHROPIC_API_KEY": self.key,
            "ANTHROPIC_BASE_URL": settings.url,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(settings.output_tokens),
            # Retries and thinking of its own would get past the token caps.
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "MAX_THINKING_TOKENS": "0",
        }
        self.env |= {name: value for name, value in given.items() if value}

    def complete(self, request: Request, stopped: Stopped) -> Reply:
        # Not --bare, which ignores a subscription's login.
        arguments = [
            *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
            *("--max-turns", "1", "--model", self.settings.model or "haiku", "--output-format", "json"),
            *(f"--system-prompt={request.system}", "--json-schema", json.dumps(request.schema)),
        ]
        out, errors = self.run(arguments, request.text, stopped)
        result = next((event for event in _events(out) if event.get("type") == "result"), None)
        if result is None:
            raise self.failure(errors or out)
        used = result.get("usage") or {}
        read = sum(used.get(f"{name}input_tokens", 0) for name in ("", "cache_creation_", "cache_read_"))
        if result.get("is_error") and not read:
            raise self.failure(str(result.get("result") or errors), result.get("api_error_status"))
        answer = result.get("structured_output")
        text = json.dumps(answer) if answer else str(result.get("result") or "")
        return Reply(text, Usage(read, used.get("output_tokens", 0)))


_CODEX_OFF = (
    "hooks shell_tool unified_exec multi_agent goals view_image apps plugins memories image_generation "
    "browser_use computer_use sleep_tool shell_snapshot daemon_auto_start unbounded_connection_retries"
)


class Codex(_Program):
    name, overhead = "codex", 6000
    log_in = "Run `codex login`."
    billing = ("OPENAI_", "CODEX_API_KEY")

    def __init__(self, settings: LanguageModel) -> None:
        super().__init__(settings)
        if self.key:
            self.env["CODEX_API_KEY"] = self.key

    def complete(self, request: Request, stopped: Stopped) -> Reply:
        # As settings, since --disable fails on a feature that another version does not know.
        features = [f"--config=features.{feature}=false" for feature in _CODEX_OFF.split()]
        servers = ",".join(f"{_toml(name)}={{enabled=false}}" for name in self._servers(features, stopped))
        with tempfile.TemporaryDirectory(prefix="backstory-") as folder:
            instructions, schema = Path(folder, "instructions.md"), Path(folder, "schema.json")
            instructions.write_text(request.system, encoding="utf-8")
            schema.write_text(json.dumps(request.schema), encoding="utf-8")
            arguments = [
                *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json", *features),
                *("--config=web_search=disabled", "--config=notify=[]", "--config=project_doc_max_bytes=0"),
                *(
                    "--config=skills.include_instructions=false",
                    "--config=include_permissions_instructions=false",
                ),
                f"--config=mcp_servers={{{servers}}}",
                f"--config=model_instructions_file={_toml(str(instructions))}",
                *([f"--model={self.settings.model}"] if self.settings.model else []),
                *(f"--output-schema={schema}", "-"),
            ]
            out, errors = self.run(arguments, request.text, stopped)
        events = {event.get("type"): event for event in _events(out)}
        if "turn.completed" not in events:
            said = events.get("turn.failed", {}).get("error") or events.get("error") or {}
            raise self.failure(said.get("message") or errors[-500:])
        items = [event.get("item", {}) for event in _events(out)]
        answers = [item.get("text", "") for item in items if item.get("type") == "agent_message"]
        used = events["turn.completed"].get("usage", {})
        usage = Usage(used.get("input_tokens", 0), used.get("output_tokens", 0))
        return Reply(answers[-1] if answers else "", usage)

    def _servers(self, features: Sequence[str], stopped: Stopped) -> list[str]:
        """Each must be turned off by name, and naming one that does not exist is fatal."""
        out, errors = self.run(["mcp", "list", "--json", *features], "", stopped)
        try:
            return [server["name"] for server in json.loads(out)]
        except (ValueError, LookupError, TypeError):
            raise NoAnswer(str(self.failure(errors[-500:])), lasting=True, free=True) from None


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _events(out: str) -> list[dict[str, Any]]:
    """With `verbose` in its settings, Claude Code prints a list of them."""
    events = []
    for line in out.split("\n"):
        with suppress(ValueError):
            parsed = json.loads(line)
            events += parsed if isinstance(parsed, list) else [parsed]
    return [event for event in events if isinstance(event, dict)]
