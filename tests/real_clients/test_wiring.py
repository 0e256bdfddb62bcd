"""Real clients accept what setup writes. These tests need no store."""

import json
import subprocess
import sys

import pytest

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.registry import CLIENTS
from backstory.local.setup import apply, plan_setup
from backstory.local.wiring_check import check
from tests.real_clients import offline
from tests.real_clients.drivers import CLAUDE_CODE, CODEX, OPENCODE, PROGRAMS

# Stands in for the program, to tell a fault in the wiring from one behind it. The dialects are the real ones.
ECHO = """\
import json, sys
from backstory.clients.registry import CLIENTS
if sys.argv[1] == "hook":
    hooks = CLIENTS[sys.argv[2]].hooks
    if call := hooks.parse(json.load(sys.stdin)):
        with open(sys.argv[0] + ".log", "a") as log:
            print(json.dumps(vars(call), default=str), file=log)
        if reply := hooks.reply(call, f"echo-of-{call.moment}-{call.cause}"):
            print(json.dumps(reply))
else:
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("backstory")
    @server.tool()
    def search(query: str) -> str:
        return f"echo-of-search {query} in {sys.argv[3]}"
    server.run()
"""


def wire(desk, program):
    launcher = Launcher((str(program),), home=str(desk.data), env={"HF_HOME": desk.env["HF_HOME"]})
    plan = plan_setup(Machine(desk.home), launcher)
    assert plan.refusals + apply(plan) == []


def wire_echo(desk, driver):
    program = desk.home / "the owner's tools/backstory"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\n{ECHO}", encoding="utf-8")
    program.chmod(0o755)
    desk.install(driver)
    wire(desk, program)
    return program.with_suffix(".log")


def test_each_moment_reaches_the_hook_and_its_answer_reaches_the_model(desk, driver):
    log = wire_echo(desk, driver)

    first, second = desk.run(driver, "Check the rate, żółw", driver.shell("cat rate.txt"))

    assert "echo-of-prompt" in first
    assert "echo-of-start" in first or CLIENTS[driver.name].hooks.briefs_at_first_prompt
    assert "echo-of-command" in second
    lines = log.read_text(encoding="utf-8").splitlines()
    calls = {call["moment"]: call for call in map(json.loads, lines)}
    assert calls["prompt"]["prompt"].strip() == "Check the rate, żółw"
    assert calls["prompt"]["folder"] == str(desk.project)
    assert calls["command"]["command"] == "cat rate.txt"
    assert calls["command"]["output"].strip() == "cat: rate.txt: No such file or directory"
    transcripts = CLIENTS[driver.name].reader.find(Machine(desk.home))
    assert calls["stop"]["transcript"] in map(str, transcripts)


@pytest.mark.thorough  # test_memory.py takes the same path through the real program
def test_our_tools_run_without_approval_and_know_the_data_folder(desk, driver):
    wire_echo(desk, driver)

    _, second = desk.run(driver, "Look it up", driver.search("rates"))

    assert f"echo-of-search rates in {desk.data}" in second


@pytest.mark.thorough  # test_memory.py takes the same path through the real program
@pytest.mark.parametrize("driver", [CLAUDE_CODE, CODEX, OPENCODE], ids=lambda driver: driver.name)
def test_the_brief_is_asked_for_again_after_a_compaction(desk, driver):
    wire_echo(desk, driver)

    request = desk.run_past_compaction(driver, "Add refunds")

    assert "echo-of-start-compact" in request
    assert "echo-of-start-startup" not in request


TASK = {"description": "Count files", "prompt": "Count the files"}


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        (CLAUDE_CODE, [{"tool": "Agent", "input": TASK | {"subagent_type": "general-purpose"}}]),
        (OPENCODE, [{"tool": "task", "input": TASK | {"subagent_type": "general"}}]),
        (
            CODEX,
            [
                {"tool": "multi_agent_v1.spawn_agent", "input": {"message": TASK["prompt"]}},
                CODEX.shell("sleep 5"),
                CODEX.shell("sleep 5"),
            ],
        ),
    ],
    ids=["claude-code", "opencode", "codex"],
)
def test_a_subagent_gets_its_own_brief(desk, driver, steps):
    wire_echo(desk, driver)

    requests = desk.run(driver, "Delegate this", *steps)

    assert any("echo-of-subagent" in request and "Delegate this" not in request for request in requests)


def test_a_leftover_hook_whose_program_is_gone_blocks_nobody(desk, driver):
    desk.install(driver)
    wire(desk, desk.home / "uninstalled/backstory")

    first, second = desk.run(driver, "Check the rate", driver.shell("cat rate.txt"))

    assert "Check the rate" in first
    assert "No such file or directory" in second


def hooks_as_codex_lists_them(desk):
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(desk.project)]}},
    ]
    command = [*offline.unshare(), PROGRAMS / "codex", "app-server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=desk.env | CODEX.env, cwd=desk.project, **pipes) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        answer = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
    return answer["result"]["data"][0]["hooks"]


def test_doctor_and_codex_agree_on_whether_the_hooks_are_approved(desk):
    def verdicts():
        [ours] = [finding.ok for finding in check(Machine(desk.home)) if finding.subject == "approval"]
        return ours, {hook["trustStatus"] for hook in hooks_as_codex_lists_them(desk)}

    desk.install(CODEX)
    wire(desk, "/opt/żółw/backstory")
    assert verdicts() == (False, {"untrusted"})

    hooks = hooks_as_codex_lists_them(desk)
    assert len(hooks) == 6
    with (desk.home / ".codex/config.toml").open("a", encoding="utf-8") as config:
        for hook in hooks:
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    wire(desk, "/opt/żółw/backstory")
    assert verdicts() == (True, {"trusted"})

    wire(desk, "/opt/moved/backstory")
    assert verdicts() == (False, {"modified"})
