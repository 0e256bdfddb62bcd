"""What is kept and dropped in each format."""

import gzip
import hashlib
import json

import pytest

from backstory.clients import plain
from backstory.clients.calls import Result, call_turns
from backstory.clients.claude_code.transcript import READER as claude_reader
from backstory.clients.codex.transcript import READER as codex_reader
from backstory.clients.cursor.transcript import READER as cursor_reader
from backstory.clients.gemini_cli.transcript import READER as gemini_reader
from backstory.clients.speech import Origin
from backstory.clients.tool_output import telling_part
from backstory.model.history import Todo
from tests.clients import transcripts
from tests.clients.transcripts import Reading, claude, codex, gemini, gemini_shell, jsonl, read, result, use

ASKED = ("prompt", "user", "Count the pears")
RAN = ("command", "assistant", "make pears")
ANSWERED = ("reply", "assistant", "No pears.")


def failure(reading):
    return reading.of("command")[0].exit_code, reading.of("command")[0].output


def test_claude_code(tmp_path):
    reading = read(claude_reader, tmp_path / "s.jsonl", transcripts.CLAUDE)
    assert [said for said in reading.said if said[0] != "todo"] == [
        ASKED,
        RAN,
        ("prompt", "user", "leave it"),
        ("command", "user", "ls pears"),
        ("prompt", "user", "/review pears"),
        ANSWERED,
    ]
    assert failure(reading) == (2, "no pears")
    assert reading.of("todo")[-1].todos == (Todo("Buy pears", "completed"), Todo("Wash pears", "pending"))


def test_a_call_that_got_no_result_is_kept_at_the_next_prompt(tmp_path):
    records = claude(use("a", "Bash", command="make pears"), ("user", "Count the pears"))
    assert read(claude_reader, tmp_path / "s.jsonl", records).said == [RAN, ASKED]


def test_a_subagent_shares_its_ids_and_folder_with_its_parent(tmp_path):
    records = claude(use("a", "Agent", prompt="Look"), result("a", "Seen"))
    records[1]["toolUseResult"] = {"agentId": "x", "content": "Seen"}
    parent = read(claude_reader, tmp_path / "s.jsonl", records)
    records = claude(("user", "Look"), ("assistant", "Seen"), isSidechain=True, agentId="x", cwd="/other")
    child = read(claude_reader, tmp_path / "s/subagents/agent-x.jsonl", records)
    assert child.turns == parent.turns
    assert child.said == [("delegation", "assistant", "Look"), ("reply", "subagent", "Seen")]
    assert child.sessions["s"].folder == "/shop"


@pytest.mark.parametrize("prompt", ["Warmup", "Summarize the following coding session"])
def test_a_machine_made_run_is_a_session_without_turns(tmp_path, prompt):
    records = claude(("user", prompt), ("assistant", "Ready"), entrypoint="sdk-cli")
    reading = read(claude_reader, tmp_path / "agent-x.jsonl", records)
    assert (list(reading.sessions), reading.said) == (["s"], [])


def test_codex_follows_a_long_command_to_its_end_and_a_fork_repeats_copy_ids(tmp_path):
    reading = read(codex_reader, tmp_path / "s.jsonl", transcripts.CODEX)
    assert (reading.said, failure(reading)) == ([ASKED, RAN, ANSWERED], (2, "no pears"))
    fork = [codex("session_meta", id="t", forked_from_id="s"), *transcripts.CODEX]
    fork = read(codex_reader, tmp_path / "t.jsonl", fork)
    assert list(fork.sessions) == ["t"]
    assert [turn.copy_id for turn in fork.turns.values()] == [
        turn.copy_id or "" for turn in reading.turns.values()
    ]


def test_gemini_keeps_finished_originals_and_skips_copies(tmp_path):
    (tmp_path / ".project_root").write_text("/shop\n", encoding="utf-8")
    reading = read(gemini_reader, tmp_path / "chats/session-1.jsonl", transcripts.GEMINI)
    assert reading.said == [ASKED, RAN, ANSWERED, ("compaction", "assistant", "We counted pears")]
    assert (failure(reading), reading.sessions["s"].folder) == ((2, "no pears"), "/shop")


def test_a_gemini_document_is_read_as_it_changes(tmp_path):
    path, reading = tmp_path / "session-1.json", Reading()
    header = {"sessionId": "s", "projectHash": hashlib.sha256(b"/shop").hexdigest(), "note": "in /shop/a.py"}
    for status in ("executing", "success"):
        reply = gemini("2", "gemini", "", toolCalls=[gemini_shell(status)])
        text = json.dumps(header | {"messages": [gemini("1", "user", "Count the pears"), reply, 7]}, indent=2)
        for written in (text[:-9], text):
            path.write_text(written, encoding="utf-8")
            reading.read(gemini_reader, path)
    assert (reading.said, reading.skipped.total(), reading.sessions["s"].folder) == ([ASKED, RAN], 1, "/shop")


def test_cursor_finds_its_folder_in_the_records(tmp_path):
    reading = read(cursor_reader, tmp_path / "my-shop-app/agent-transcripts/s.jsonl", transcripts.CURSOR)
    assert reading.said == [ASKED, ("read", "assistant", "/my shop/app/pears.py"), ANSWERED]
    assert reading.sessions["s"].folder == "/my shop/app"


def test_plain_reads_a_compressed_file_to_its_last_byte(tmp_path):
    path = tmp_path / "chat.jsonl.gz"
    records = [{"Text": "yes", "project": "shop"}] * 2 + [{"text": "x", "time": "01/02/2024"}]
    path.write_bytes(gzip.compress(jsonl(records).rstrip()))
    reading = Reading().read(plain.READER, path).read(plain.READER, path)
    assert (reading.said, reading.sessions["chat"].project) == ([("prompt", "user", "yes")] * 2, "shop")
    [(reason, count)] = reading.skipped.items()
    assert "ambiguous" in reason and count == 1


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("backstory brief", ""),
        ("cd a && uv run backstory search x", ""),
        ('"/a b/backstory" last', ""),
        ("cd backstory && ls", "x"),
    ],
)
def test_what_backstory_prints_is_not_captured_again(command, output):
    assert call_turns(Origin("a"), "Bash", {"command": command}, Result("x", 0))[0].output == output


def test_cutting_keeps_the_error_and_halves_no_secret():
    noise = [f"step {number} of the build" for number in range(300)]
    kept = telling_part("\n".join([*noise, "error: no pears", *noise]), failed=True)
    assert "error: no pears" in kept and len(kept) <= 1000
    assert telling_part("key " + "s3cret" * 50, failed=False) == "key…"
    assert telling_part("\n".join(["ok", "<private>", *noise, "</private>"]), failed=False) == "ok"
