"""The plugin that setup gives OpenClaw, in real node, with the calls that OpenClaw makes to it."""

import json

from tests.real_clients import offline
from tests.real_clients.drivers import OPENCLAW, PROGRAMS
from tests.real_clients.test_wiring import wire, wire_echo

HOST = """
import { readFileSync } from "node:fs";
const handlers = {};
(await import(`${process.env.HOME}/.openclaw/extensions/backstory/index.mjs`)).default.register({
  on: (name, handler) => (handlers[name] = handler),
  config: { commands: { ownerAllowFrom: ["telegram:7"] } },
  runtime: { agent: { resolveAgentDir: (_, agent) => `/agents/${agent}` } },
});
const answers = [];
for (const [name, event, ctx] of JSON.parse(readFileSync(0))) answers.push(await handlers[name](event, ctx));
console.log(JSON.stringify(answers));
"""
TURN = {"agentId": "main", "sessionKey": "agent:main:main", "sessionId": "s", "workspaceDir": "/shop"}
GROUP = "agent:main:telegram:group:1"


def answers(desk, *calls):
    command = [str(PROGRAMS / "node"), "--input-type=module", "--eval", HOST]
    result = offline.run(command, folder=desk.project, env=desk.env, stdin=json.dumps(calls))
    assert result["code"] == 0, result["output"]
    return json.loads(result["output"])


def prompt(**more):
    return "before_prompt_build", {"prompt": "Hello, żółw"}, TURN | {"trigger": "user"} | more


def tool(name="backstory__search", **more):
    return "before_tool_call", {"toolName": name}, TURN | more


def test_the_brief_is_asked_for_once_and_again_after_a_compaction(desk):
    log = wire_echo(desk, OPENCLAW)
    owner = prompt(channel="telegram", senderId="7")

    first, second, _, third, _ = answers(
        desk, prompt(), owner, ("after_compaction", {}, TURN), prompt(), ("agent_end", {}, TURN)
    )

    told = {"appendSystemContext": "echo-of-start-startup", "prependContext": "echo-of-prompt-startup"}
    assert first == second == told
    assert third["appendSystemContext"] == "echo-of-start-compact"
    calls = list(map(json.loads, log.read_text(encoding="utf-8").splitlines()))
    assert [call["moment"] for call in calls] == ["start", "prompt", "prompt", "start", "prompt", "stop"]
    assert [calls[1][name] for name in ("session", "folder", "prompt", "transcript")] == [
        "s",
        "/shop",
        "Hello, żółw",
        "/agents/main/openclaw-agent.sqlite",
    ]


def test_others_are_told_nothing_and_cannot_use_the_tools(desk):
    log = wire_echo(desk, OPENCLAW)
    owner, stranger = ({"channel": "telegram", "senderId": sender} for sender in "78")
    unheard = [
        prompt(**stranger),
        prompt(channel="discord", senderId="7"),
        prompt(**owner, sessionKey=GROUP),
        prompt(trigger="heartbeat"),
        prompt(inputProvenance={"kind": "inter_session"}),
    ]
    allowed = [tool(), tool(requester=owner), tool("exec", requester=stranger)]
    refused = [tool(requester=stranger), tool(requester=owner, sessionKey=GROUP)]

    given = answers(desk, *unheard, *allowed, *refused, prompt(sessionKey="agent:main:dashboard:incognito-1"))

    assert [answer and answer.get("block") for answer in given] == [None] * 8 + [True, True, {}]
    assert not log.exists()


def test_a_leftover_plugin_whose_program_is_gone_blocks_nobody(desk):
    desk.install(OPENCLAW)
    wire(desk, desk.home / "uninstalled/backstory")

    assert answers(desk, prompt(), ("agent_end", {}, TURN)) == [{}, None]
