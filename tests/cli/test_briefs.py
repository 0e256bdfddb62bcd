import json

from tests.cli.programs import in_a_pipe


def test_a_pipe_gets_the_brief_letter_for_letter(memory, run):
    memory.remember("Deploys go to Fly.io " * 8, kind="decision", project="shop")
    text = run("brief", "--project", "shop", "--json").json["text"]

    assert "Fly.io" in text
    assert run("brief", "--project", "shop").out == f"{text}\n"


def test_last_shows_what_a_hook_injected_and_why(memory, run, tmp_path):
    note = memory.remember("Never force-push", kind="rule")
    run("search", "starts the resident")
    payload = {"hook_event_name": "SessionStart", "session_id": "abc", "cwd": str(tmp_path)}
    in_a_pipe("hook", "claude-code", stdin=json.dumps(payload))
    run("stop")

    [injection] = run("last", "--json").json
    shown = run("last").out
    assert "Never force-push" in shown
    assert f"{note.id}  {injection['brief']['reasons'][note.id]}" in shown


def test_mute_and_undo(memory, run):
    note = memory.remember("Never force-push", kind="rule")
    run("mute", note.id)
    assert "force-push" not in run("brief").out
    run("mute", note.id, "--undo")
    assert "force-push" in run("brief").out
