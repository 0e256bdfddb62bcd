"""Real clients on `backstory serve`, connected by the very lines that the manual gives."""

import shlex

import pytest

from backstory.clients.launcher import Launcher
from tests.real_clients import offline
from tests.real_clients.conftest import strings_in
from tests.real_clients.drivers import CLAUDE_CODE, CODEX, PROGRAMS

MANUAL = (offline.ROOT / "docs/server.md").read_text(encoding="utf-8")
# The server has to be in the client's network, where its usual port is free.
SCRIPT = """
set -e
export BACKSTORY_KEY=$({backstory} keys create alice </dev/null)
{backstory} serve </dev/null &
server=$!
trap 'kill $server; wait $server' EXIT
until (: </dev/tcp/127.0.0.1/8765) 2>/dev/null; do kill -0 $server; sleep 0.2; done
{connect} </dev/null
{client}
"""


@pytest.mark.parametrize(
    ("driver", "tool", "approval"),
    [
        (CLAUDE_CODE, "mcp__team__{}", ["mcp__team"]),
        (CODEX, "mcp__team.{}", ["-c", 'mcp_servers.team.default_tools_approval_mode="approve"']),
    ],
    ids=["claude-code", "codex"],
)
def test_a_client_calls_tools_over_http_with_a_key(desk, driver, tool, approval):
    desk.install(driver)
    [connect] = [
        line
        for line in MANUAL.splitlines()
        if line.startswith(f"    {driver.program} mcp add") and "KEY" in line
    ]
    script = SCRIPT.format(
        backstory=shlex.join(["env", f"BACKSTORY_HOME={desk.home / 'server'}", *Launcher.current().program]),
        connect=connect,
        client=shlex.join([str(PROGRAMS / driver.program), *driver.arguments, *approval]),
    )
    steps = [
        {"tool": tool.format("remember"), "input": {"text": "Invoices start at 7001", "project": "shop"}},
        {"tool": tool.format("search"), "input": {"query": "invoices"}},
    ]

    result = offline.run(
        ["/bin/bash", "-c", script],
        folder=desk.project,
        env=desk.env | driver.env,
        stdin="Hello",
        steps=steps,
    )

    assert result["code"] == 0, result["output"]
    _, saved, found = ("\n".join(strings_in(request)) for request in result["requests"])
    assert "projects/shop/" in saved
    assert found.count("Invoices start at 7001") > saved.count("Invoices start at 7001")
