"""The plugin, installed by the real Claude Code from this repository as a marketplace."""

import json
import shutil

import pytest

from backstory.clients.launcher import Launcher
from backstory.model.framing import OPENING
from tests.real_clients import offline
from tests.real_clients.conftest import strings_in
from tests.real_clients.drivers import CLAUDE_CODE, PROGRAMS

DECISION = "Invoices are numbered per tenant, starting at 7001"
TOOLS = "mcp__plugin_backstory_backstory__"
# On a busy machine the client would send its first request without a slow server's tools.
PATIENT = {"MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": "90000", "MCP_TIMEOUT": "90000"}


def claude(desk, *arguments, prompt="", steps=()):
    command = [str(PROGRAMS / "claude"), *map(str, arguments)]
    env = desk.env | CLAUDE_CODE.env | PATIENT
    result = offline.run(command, folder=desk.project, env=env, stdin=prompt, steps=steps)
    assert result["code"] == 0, result["output"]
    return result


def session(desk, prompt, *steps):
    """Return the requests that the model got, and the events that the client reported."""
    options = ["--output-format", "stream-json", "--verbose", "--permission-mode", "default"]
    result = claude(desk, "-p", *options, "--allowedTools", "Skill", prompt=prompt, steps=steps)
    events = [json.loads(line) for line in result["output"].splitlines() if line.startswith("{")]
    return ["\n".join(strings_in(request)) for request in result["requests"]], events


def opening(events):
    return next(event for event in events if event.get("subtype") == "init")


@pytest.fixture
def marketplace(tmp_path):
    for name in (".claude-plugin", "plugin"):
        shutil.copytree(offline.ROOT / name, tmp_path / "a marketplace" / name)
    return tmp_path / "a marketplace"


@pytest.fixture
def plugged(desk, marketplace):
    desk.install(CLAUDE_CODE)
    claude(desk, "plugin", "marketplace", "add", marketplace)
    claude(desk, "plugin", "install", "backstory@backstory")
    return desk


def put_on_path(desk):
    (desk.home / "bin").mkdir()
    (desk.home / "bin/backstory").symlink_to(Launcher.current().program[0])
    # Without the other clients, which doctor would find unwired.
    desk.env["PATH"] = f"{desk.home / 'bin'}:/usr/bin:/bin"


@pytest.mark.parametrize("folder", [".", "plugin"])
def test_the_client_finds_no_fault(desk, folder):
    assert "passed" in claude(desk, "plugin", "validate", offline.ROOT / folder, "--strict")["output"]


def test_alone_it_briefs_searches_and_offers_skills_and_none_of_that_is_captured(plugged):
    desk = plugged
    put_on_path(desk)
    desk.env["BACKSTORY_HOME"] = str(desk.data)
    desk.backstory("remember", DECISION, "--kind", "decision")
    desk.backstory("search", "invoices")  # starts the resident, so that a slow machine misses no deadline

    (first, second, third), events = session(
        desk,
        "/backstory:recall how bills are counted",
        {"tool": f"{TOOLS}search", "input": {"query": "invoices"}},
        {"tool": "Skill", "input": {"skill": "backstory:wrap-up"}},
        {"text": "Ready to start."},
    )

    assert first.count(OPENING) == 1
    assert DECISION in first
    assert "Answer from Backstory's memory: how bills are counted" in first
    assert second.count(DECISION) > first.count(DECISION)
    assert "Hand this session over" in third
    skills = {f"backstory:{name}" for name in ("recall", "remember", "wrap-up", "dream")}
    assert skills <= set(opening(events)["slash_commands"])
    assert "backstory:remember" in first
    assert "backstory:dream" not in first
    assert "not on PATH" not in json.dumps(events)

    desk.backstory("ingest")
    [stored] = desk.backstory("sessions", "--json")
    turns = desk.backstory("show", stored["id"], "--json")["turns"]
    typed = [turn["text"] for turn in turns if turn["speaker"] == "user"]
    assert typed == ["/backstory:recall how bills are counted"]
    assert "Ready to start." in json.dumps(turns)
    for words in ("7001", "Answer from Backstory", "Hand this session over"):
        assert words not in json.dumps(turns)

    checks = [
        check for check in desk.backstory("doctor", "--json")["checks"] if check["part"] == "claude-code"
    ]
    assert {"plugin", "hook run", "mcp run"} <= {check["subject"] for check in checks}
    assert [check for check in checks if check["state"] != "ok"] == []


def test_with_setup_too_there_is_one_brief_one_set_of_tools_and_one_store(plugged):
    desk = plugged
    put_on_path(desk)
    assert "has the Backstory plugin" in desk.backstory("setup", "--yes")
    desk.backstory("remember", DECISION, "--kind", "decision")

    (first, second), events = session(desk, "Good morning", CLAUDE_CODE.search("invoices"))

    assert first.count(OPENING) == first.count(DECISION) == 1
    assert second.count(DECISION) == 2
    assert [tool for tool in opening(events)["tools"] if tool.endswith("__search")] == [
        CLAUDE_CODE.search_tool
    ]
    assert [server["status"] for server in opening(events)["mcp_servers"]] == ["connected", "connected"]
    assert "backstory:recall" in first
    assert not (desk.home / ".local/share/backstory").exists()


def test_without_the_program_nobody_is_blocked_and_the_person_is_told_once(plugged):
    (request,), first = session(plugged, "Good morning")
    _, second = session(plugged, "Good morning")

    assert "uv tool install ." in json.dumps(first)
    assert "uv tool install ." not in request + json.dumps(second)
    hooks = [event for event in first + second if event.get("subtype") == "hook_response"]
    assert {hook["outcome"] for hook in hooks} == {"success"}
