"""The real Hermes Agent, with the provider that setup gives it."""

import json
from pathlib import Path

import pytest

from backstory.model.framing import CLOSING, OPENING
from tests.real_clients import offline
from tests.real_clients.drivers import HERMES, HERMES_PYTHON
from tests.real_clients.model_server import SUMMARY
from tests.real_clients.test_wiring import wire, wire_echo

DECISION = "Invoices are numbered per tenant, starting at 7001"
QUESTION = "Which port does the refund webhook listen on?"
FACT = "The refund webhook listens on port 48213"


def test_a_turn_gets_the_brief_a_recalled_fact_and_the_tools_and_is_captured_without_them(hermes_desk):
    desk = hermes_desk
    desk.backstory("setup", "--yes")
    desk.backstory("remember", DECISION, "--kind", "decision")
    desk.backstory("remember", FACT, "--kind", "reference")
    desk.backstory("search", QUESTION)  # loads the models, for which a hook would not wait
    steps = [HERMES.search("invoices"), HERMES.shell("cat rate.txt"), {"text": "It is as noted."}]

    first, second, _ = desk.run(HERMES, "", *steps, more=["--query", QUESTION])

    brief, recalled = (block.partition(CLOSING)[0] for block in first.split(OPENING)[1:])
    assert DECISION in brief
    assert FACT in recalled
    assert second.count(DECISION) > first.count(DECISION)

    desk.backstory("ingest", "--words-only")
    [session] = desk.backstory("sessions", "--json")
    turns = desk.backstory("show", session["id"], "--json")["turns"]
    assert (session["client"], session["project"]) == ("hermes", "shop")
    assert [(turn["form"], turn["text"], turn["output"], turn["exit_code"]) for turn in turns] == [
        ("prompt", QUESTION, "", None),
        ("command", "cat rate.txt", "cat: rate.txt: No such file or directory", 1),
        ("reply", "It is as noted.", "", None),
    ]


# Hermes's own loader and manager, driven as its gateway and its compactor drive them.
DRIVING = """
import json
from agent.memory_manager import MemoryManager
from plugins.memory import load_memory_provider

def manager(**origin):
    manager = MemoryManager(external_prefetch_timeout=60)
    manager.add_provider(load_memory_provider("backstory"))
    manager.initialize_all("s1", **origin)
    return manager

def told(manager):
    tools = [tool["name"] for tool in manager.get_all_tool_schemas()]
    return [manager.build_system_prompt(), manager.prefetch_all("Hello, żółw"), tools]
"""


def drive(desk, program, **env):
    command = [str(HERMES_PYTHON), "-c", DRIVING + program]
    result = offline.run(command, folder=desk.project, env=desk.env | env)
    assert result["code"] == 0, result["output"]
    return json.loads(result["output"].splitlines()[-1])


def test_only_the_owner_alone_is_told_anything_and_the_brief_follows_the_session(hermes_desk):
    log = wire_echo(hermes_desk, HERMES)
    program = """
chats = [("telegram", "7", "dm"), ("telegram", "7", "group"), ("telegram", "8", "dm")]
chats.append(("api_server", None, None))
managers = [manager(platform=platform, user_id=user, chat_type=kind) for platform, user, kind in chats]
seen = [*map(told, managers), managers[2].handle_tool_call("backstory_search", {"query": "x"})]
owner = managers[0]
owner.on_pre_compress([])
owner.on_session_switch("s2", reason="compression")
seen.append(owner.build_system_prompt())
owner.on_session_switch("s3", reset=True)
seen.append(owner.build_system_prompt())
owner.sync_all("Hello", "Hi")
owner.flush_pending()
print(json.dumps(seen))
"""

    owner, *others, refusal, compacted, cleared = drive(
        hermes_desk, program, BACKSTORY_OWNER="x:1, telegram:7"
    )

    assert owner == ["echo-of-start-startup", "echo-of-prompt-startup", ["backstory_search"]]
    assert others == [["", "", []]] * 3
    assert list(json.loads(refusal)) == ["error"]
    assert (compacted, cleared) == ("echo-of-start-compact", "echo-of-start-clear")
    calls = list(map(json.loads, log.read_text(encoding="utf-8").splitlines()))
    assert [(call["moment"], call["session"], call["prompt"]) for call in calls] == [
        ("start", "s1", ""),
        ("prompt", "s1", "Hello, żółw"),
        ("stop", "s1", ""),
        ("start", "s2", ""),
        ("start", "s3", ""),
        ("stop", "s3", ""),
    ]
    assert {Path(call["transcript"]) for call in calls} == {hermes_desk.home / ".hermes/state.db"}


def test_a_leftover_provider_whose_program_is_gone_blocks_nobody(hermes_desk):
    wire(hermes_desk, hermes_desk.home / "uninstalled/backstory")

    assert drive(hermes_desk, "print(json.dumps(told(manager())))") == ["", "", []]


@pytest.mark.thorough
def test_an_instruction_comes_back_after_a_compaction_and_no_turn_is_captured_twice(hermes_desk):
    desk, instruction = (
        hermes_desk,
        "Never touch the ledger_v1 table, and keep every amount in integer cents.",
    )
    with (desk.home / ".hermes/config.yaml").open("a", encoding="utf-8") as config:
        config.write("compression:\n  protect_last_n: 3\n")
    desk.backstory("setup", "--yes")
    commands = [f"seq {number} 4000" for number in range(12)]
    *steps, last = map(HERMES.shell, commands)

    request = desk.run(HERMES, "", *steps, last | {"tokens": 99_000}, more=["--query", instruction])[-1]

    assert "Some work was under way." in request
    assert any(instruction in block.partition(CLOSING)[0] for block in request.split(OPENING)[1:])
    desk.backstory("ingest", "--words-only")
    sessions = desk.backstory("sessions", "--json")
    turns = [turn for one in sessions for turn in desk.backstory("show", one["id"], "--json")["turns"]]
    assert sorted(turn["text"] for turn in turns if turn["form"] != "compaction") == sorted(
        [instruction, *commands, "Done."]
    )
    summaries = [turn["text"] for turn in turns if turn["form"] == "compaction"]
    assert {summary.rpartition("\n")[2] for summary in summaries} == {SUMMARY}


@pytest.mark.thorough
def test_a_task_claimed_in_one_call_is_the_sessions_in_the_next(hermes_desk):
    hermes_desk.backstory("setup", "--yes")
    task = hermes_desk.backstory("remember", "Add refunds", "--kind", "task", "--json")["id"]
    program = f"""
first, second = manager(), manager()
second.on_session_switch("s2")
calls = [(first, "claim"), (second, "claim"), (first, "release")]
print(json.dumps([json.loads(who.handle_tool_call("backstory_task", dict(action=action, id="{task}")))
                  for who, action in calls]))
"""

    assert [list(answer) for answer in drive(hermes_desk, program)] == [["result"], ["error"], ["result"]]
