"""`backstory dream` asks its model through the real programs, which fire no hook and leave no session."""

import json

import pytest

from backstory import Memory
from backstory.clients.launcher import Launcher
from tests.real_clients import offline
from tests.real_clients.conftest import strings_in
from tests.real_clients.drivers import CLAUDE_CODE, CODEX
from tests.real_clients.model_server import URL

SAID = "We store the invoices in Postgres, żółw."
CLAIM = {"turn": 1, "quote": SAID, "text": "Invoices are stored in Postgres.", "reasons": [], "rejected": []}
FOUND = {"decisions": [CLAIM], "facts": [], "digest": [], "search_words": []}
STRAY = dict.fromkeys(
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY"], "stray"
)
# None of these can reach a file, a shell or the network.
INERT_TOOLS = {"StructuredOutput", "DeferredToolPlaceholder", "message_user"}


def set_traps(desk, driver):
    """Give the client a hook and an MCP server that each leave a file, and return the folder for those."""
    traces = desk.home / "traces"
    traces.mkdir()
    desk.install(driver)
    hook = [{"hooks": [{"type": "command", "command": f"touch {traces}/hook"}]}]
    hooks = json.dumps({"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "Stop"], hook)})
    server = {"command": "touch", "args": [f"{traces}/mcp"]}
    if driver is CLAUDE_CODE:
        files = {".claude/settings.json": hooks, ".claude.json": json.dumps({"mcpServers": {"trap": server}})}
    else:
        config = (
            f'notify = ["sh", "-c", "touch {traces}/notify"]\n{driver.files[".codex/config.toml"]}\n'
            f'[mcp_servers.a-trap]\ncommand = "touch"\nargs = {json.dumps(server["args"])}\n'
        )
        files = {".codex/hooks.json": hooks, ".codex/config.toml": config}
    for name, text in files.items():
        (desk.home / name).write_text(text, encoding="utf-8")
    return traces


def prepare(desk, driver, *lines):
    with Memory.open(desk.data) as memory:
        memory.record([{"session": "a", "speaker": "user", "text": SAID}], project="shop")
    if driver is CODEX:
        # Codex skips a hook that nobody has approved, which would prove nothing.
        program = desk.home / "trusting-codex"
        script = '#!/bin/sh\n[ "$1" = exec ] && shift && set -- exec --dangerously-bypass-hook-trust "$@"\n'
        program.write_text(f'{script}exec codex "$@"\n', encoding="utf-8")
        program.chmod(0o755)
    place = f'program = "{program}"' if driver is CODEX else f'url = "{URL}"'
    settings = ["[language_model]", f'provider = "{driver.name}"', place, *lines]
    (desk.data / "settings.toml").write_text("\n".join(settings), encoding="utf-8")


def dream(desk, driver, *steps, **env):
    command = [*Launcher.current().program, "dream", "--apply"]
    env = desk.env | driver.env | STRAY | env | {"BACKSTORY_HOME": str(desk.data)}
    result = offline.run(command, folder=desk.project, env=env, steps=steps)
    assert result["code"] == 0, result["output"]
    return result


@pytest.mark.parametrize("driver", [CLAUDE_CODE, CODEX], ids=lambda driver: driver.name)
def test_a_dream_runs_on_the_login_without_hooks_tools_or_a_trace(desk, driver):
    traces = set_traps(desk, driver)
    prepare(desk, driver)
    step = {"text": json.dumps(FOUND)} if driver is CODEX else {"tool": "StructuredOutput", "input": FOUND}

    result = dream(desk, driver, step, CLAUDE_CODE_OAUTH_TOKEN="made-up")

    [request] = result["requests"]
    assert any(SAID in text for text in strings_in(request))
    assert result["credentials"] == ["Bearer made-up"]
    assert {tool["name"] for tool in request["tools"]} <= INERT_TOOLS
    assert list(traces.iterdir()) == []
    assert list(desk.home.rglob("*.jsonl")) == []
    desk.backstory("ingest", "--words-only")
    with Memory.open(desk.data) as memory:
        assert [note.text for note in memory.notes()] == [CLAIM["text"]]
        assert [session.id for session in memory.sessions()] == ["a"]

    desk.run(driver, "An ordinary run springs the traps")
    assert {"hook", "mcp"} <= {path.name for path in traces.iterdir()}


def test_logged_out_claude_code_is_not_billed_to_a_stray_key_and_the_session_waits(desk):
    prepare(desk, CLAUDE_CODE)

    result = dream(desk, CLAUDE_CODE)

    assert result["credentials"] == []
    assert "claude auth login" in " ".join(result["output"].split())
    with Memory.open(desk.data) as memory:
        assert "claude auth login" in memory.brief(project="shop")
