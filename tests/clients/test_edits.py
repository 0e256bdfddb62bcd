"""The diff that is kept of an edit, in each client's format."""

import pytest

from backstory.clients.base import Machine
from backstory.clients.calls import Result, call_turns
from backstory.clients.claude_code.transcript import READER as claude_reader
from backstory.clients.codex.transcript import READER as codex_reader
from backstory.clients.gemini_cli.transcript import READER as gemini_reader
from backstory.clients.opencode.transcript import READER as opencode_reader
from backstory.clients.speech import Origin
from backstory.model.diffs import by_file
from tests.clients import transcripts
from tests.clients.transcripts import Reading, claude, codex, codex_call, gemini, read, result, use

PATH = "/shop/a.py"
HUNK = "@@ -7,2 +7,2 @@\n x\n-old\n+new"
REPLACE = {"file_path": PATH, "old_string": "x\nold", "new_string": "x\nnew"}
PATCH = (
    "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@ def f():\n-'old'\n+new\n*** End of File\n"
    "*** Add File: c.py\n+one\n*** Delete File: d.py\n*** End Patch"
)
PATCHED = {
    "b.py": "@@ def f():\n-'old'\n+new",
    "c.py": "@@ the whole file, as written\n+one",
    "d.py": "@@ the file was deleted",
}
APPLIED = "Success. Updated the following files:\nM b.py"


def hunks(turns):
    [turn] = turns
    return {file.path: file.hunks for file in by_file(turn.diff)}


def read_codex(tmp_path, *records):
    return read(codex_reader, tmp_path / "s.jsonl", [*transcripts.CODEX[:3], *records])


@pytest.mark.parametrize(
    ("name", "arguments", "kept"),
    [
        ("Edit", REPLACE, {PATH: "@@\n x\n-old\n+new"}),
        ("edit", {"filePath": PATH, "oldString": "a\r\n", "newString": "b\r\nc"}, {PATH: "@@\n-a\n+b\n+c"}),
        (
            "MultiEdit",
            {"file_path": PATH, "edits": [REPLACE, 7, REPLACE]},
            {PATH: "@@\n x\n-old\n+new\n@@\n x\n-old\n+new"},
        ),
        (
            "Write",
            {"file_path": PATH, "content": "a\n\nb\n"},
            {PATH: "@@ the whole file, as written\n+a\n+\n+b"},
        ),
        ("NotebookEdit", {"notebook_path": PATH, "new_source": "a"}, {PATH: "@@\n+a"}),
        ("apply_patch", {"input": PATCH}, PATCHED),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}, PATCHED),
    ],
)
def test_a_call_gives_its_diff_only_once_it_is_known_to_have_worked(name, arguments, kept):
    assert hunks(call_turns(Origin("a"), name, arguments, Result("", 0))) == kept
    [failed] = call_turns(Origin("a"), name, arguments, Result("no such text", 1))
    assert (failed.form, failed.exit_code, failed.diff) == ("tool", 1, "")
    assert hunks(call_turns(Origin("a"), name, arguments, Result())) == {}


@pytest.mark.parametrize(
    ("lines", "kept"), [([" x", "-old", "+new"], HUNK), (None, "@@\n x\n-old\n+new")], ids=["whole", "odd"]
)
def test_claude_code_reports_numbered_hunks(tmp_path, lines, kept):
    records = claude(use("a", "Edit", **REPLACE), result("a", "Updated"))
    hunk = {"oldStart": 7, "oldLines": 2, "newStart": 7, "newLines": 2, "lines": lines}
    records[1]["toolUseResult"] = {"filePath": PATH, "structuredPatch": [hunk]}
    assert hunks(read(claude_reader, tmp_path / "s.jsonl", records).of("edit")) == {PATH: kept}


def test_gemini_reports_a_diff_under_the_bare_name(tmp_path):
    shown = {"fileDiff": f"Index: a.py\n=====\n--- a.py\tCurrent\n+++ a.py\tProposed\n{HUNK}\n"}
    call = {"id": "c", "name": "replace", "args": REPLACE, "status": "success", "resultDisplay": shown}
    records = [transcripts.GEMINI[0], gemini("1", "gemini", "", toolCalls=[call])]
    assert hunks(read(gemini_reader, tmp_path / "session-1.jsonl", records).of("edit")) == {PATH: HUNK}


@pytest.mark.parametrize("stream", ["item", "event"])
def test_codex_reports_each_file(tmp_path, stream):
    changes = {PATH: {"type": "update", "unified_diff": HUNK}, "d.py": {"type": "delete", "content": "x\n"}}
    asked, answered = codex_call("a", "apply_patch", APPLIED, input=PATCH)
    report = {
        "item": {"type": "item_completed", "item": {"type": "FileChange", "id": "a", "changes": changes}},
        "event": {"type": "patch_apply_end", "call_id": "a", "changes": changes},
    }
    reading = read_codex(tmp_path, asked, codex("event_msg", **report[stream]), answered)
    assert hunks(reading.of("edit")) == {PATH: HUNK, "d.py": "@@ the file was deleted\n-x"}


@pytest.mark.parametrize(
    ("output", "forms"),
    [
        (f"Wall time: 0\nOutput:\nExit code: 0\nOutput:\n{APPLIED}", ["edit"]),
        ("Wall time: 0\nOutput:\nExit code: 1\nOutput:\nNo such file", ["tool"]),
        ("writing outside of the project; not allowed by your settings", ["tool"]),
        (None, []),
    ],
)
def test_a_codex_patch_is_an_edit_only_if_it_succeeded(tmp_path, output, forms):
    asked, answered = codex_call("a", "exec_command", output, cmd=f"apply_patch <<EOF\n{PATCH}\nEOF")
    reading = read_codex(tmp_path, asked, answered if output else codex("event_msg", type="task_started"))
    assert [form for form, _, _ in reading.said[1:]] == forms


def test_each_real_opencode_edit_has_a_diff_of_each_file(real_home):
    [path] = opencode_reader.find(Machine(real_home))
    edits = Reading().read(opencode_reader, path).of("edit")
    assert len(edits) > 20
    assert [len(by_file(turn.diff)) for turn in edits] == [len(turn.files) for turn in edits]
    assert sum("\n@@ -" in turn.diff for turn in edits) > 20
