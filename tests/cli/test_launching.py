import json
import random
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from backstory.clients.base import Machine
from backstory.clients.launchable import LAUNCHABLE
from backstory.clients.launching import Start
from backstory.local.hook_events import read_event
from backstory.local.hooks import answer
from backstory.local.intake import Intake
from backstory.local.launching.choices import Choices
from backstory.local.launching.planning import plan
from backstory.local.relay import Relay, surroundings
from backstory.model.errors import InputError
from backstory.model.framing import without_injections
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.launches import Workplace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the clients here are scripts")

CONSTRAINT = "Never touch the ledger_v1 table."
RISKY = [
    (client, name)
    for client, launching in LAUNCHABLE.items()
    for name, mode in launching.modes.items()
    if mode.skips_permissions
]


@pytest.fixture
def work(bare_machine, home, monkeypatch):
    return Workplace(home, monkeypatch)


def test_a_client_starts_with_the_choices_and_gives_its_status(run, work, monkeypatch):
    monkeypatch.setenv("STATUS", "7")
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
    hostile = "$(touch owned); `touch owned` 'x' *"

    ran = run("launch", "Claude", "--model", hostile, "--effort", "HIGH", "--mode", "accept-edits",
              "--role", "reviewer", "--", "--add-dir", "../a b", "--help")  # fmt: skip

    assert ran.status == 7
    chosen = [f"--model={hostile}", "--effort=high", "--permission-mode=acceptEdits"]
    assert work.started["arguments"] == [*chosen, "--add-dir", "../a b", "--help"]
    assert work.started["env"]["BACKSTORY_AGENT"] == "reviewer"
    assert "CLAUDE_CODE_CHILD_SESSION" not in work.started["env"]
    assert not (work.shop / "owned").exists()


def test_any_text_comes_whole_out_of_the_profile_for_codex(work):
    dice = random.Random(1)
    start = Start(Machine(work.home), work.shop, work.home / "scratch", *[""] * 6, flags=())
    for _ in range(200):
        text = "a" + "".join(dice.choices('"""\\\n\r\t\0\x1b\x7f é', k=8))
        [profile] = LAUNCHABLE["codex"].invocation(replace(start, text=text)).files.values()
        assert tomllib.loads(profile) == {"developer_instructions": text}


def test_a_dry_run_starts_writes_and_remembers_nothing(run, work):
    work.session("one", f"Add refunds. {CONSTRAINT}", "Done.")

    planned = run("resume", "--in", "codex", "--model", "m1", "--role", "qa", "--json").json
    shown = run("resume", "--in", "codex", "--role", "qa", "--dry-run").out

    assert (planned["action"], planned["folder"]) == ("hand-off", str(work.shop))
    assert planned["variables"] == {"BACKSTORY_AGENT": "qa"}
    assert all(part in shown for part in ("codex --no-daemon", str(work.shop), "AGENT=qa", CONSTRAINT))
    assert "\n  #" in shown and "\\n" not in shown
    assert work.started is None
    assert not (work.home / ".codex").exists()
    assert run("launch", "codex", "--json").json["choices"]["model"] == ""


def test_resume_takes_the_projects_latest_attended_session_in_its_own_folder(run, work):
    (inner := work.shop / "api").mkdir()
    work.session("older", "Add refunds")
    work.session("wanted", "Add invoices", folder=inner)
    work.session("scripted", "Sort the imports", interactive=False)
    work.session("elsewhere", "Write a post", folder=work.repository("blog"))

    assert run("resume").status == 0
    assert (work.started["arguments"], work.started["folder"]) == (["--resume=wanted"], str(inner))


def test_a_session_whose_folder_is_gone_goes_on_in_the_same_projects(run, work):
    (inner := work.shop / "api").mkdir()
    work.session("wanted", "Add invoices", folder=inner)
    inner.rmdir()

    assert "It goes on in this one" in run("resume").err
    assert (work.started["arguments"], work.started["folder"]) == (["--resume=wanted"], str(work.shop))


@pytest.mark.parametrize("client", LAUNCHABLE)
def test_a_hand_off_is_in_a_file_framed_and_no_text_becomes_an_option(run, work, client):
    work.session("--yolo", f"--force it. {CONSTRAINT}", "Done.", title="--auto", transcript=False)
    [session] = run("sessions", "--json").json

    planned = run("resume", session["key"], "--in", client, "--json").json
    dashed = run("launch", client, "--prompt=--yolo", "--model=--yolo", "--json").json["arguments"]

    [(path, text)] = planned["files"].items()
    text = tomllib.loads(text)["developer_instructions"] if path.endswith(".toml") else text
    assert CONSTRAINT in text
    assert without_injections(text) == ""
    assert "ledger" not in json.dumps([planned["arguments"], planned["variables"]])
    options = dashed[: dashed.index("--")] if "--" in dashed else dashed
    assert not [word for word in options if word.startswith("--yolo")]
    assert sum("--yolo" in word for word in dashed) == 2


def test_a_session_id_with_a_dash_is_no_option(run, work):
    work.session("--yolo", "Add refunds")
    assert run("resume", "--json").json["arguments"][1:] == ["--resume=--yolo"]

    work.session("--oss", "Add invoices", client="codex")
    (rollouts := work.home / ".codex/sessions/2026").mkdir(parents=True)
    (rollouts / "rollout-1---oss.jsonl").touch()
    assert run("resume", "--json").json["arguments"][-2:] == ["--", "--oss"]


def test_a_deleted_transcript_gives_a_hand_off_in_a_private_file_that_goes_with_the_client(run, work):
    work.session("one", f"Add refunds. {CONSTRAINT}", "Done.", transcript=False)

    ran = run("resume", "one")

    [(path, (text, mode))] = work.started["files"].items()
    assert "Claude Code has no transcript of it here" in ran.err
    assert CONSTRAINT in text
    assert mode == 0o600
    assert not Path(path).parent.exists()
    assert "Claude Code has no transcript of it here" in run("resume", "one", "--dry-run").err


def test_what_a_client_saves_beside_its_hand_off_stays_and_is_no_error(run, work, monkeypatch, tmp_path):
    work.session("one", "Add refunds.", "Done.", transcript=False)
    monkeypatch.setenv("SAVE", "plan.md")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    ran = run("resume", "one")

    [path] = work.started["files"]
    assert "Error" not in ran.err
    assert [left.name for left in Path(path).parent.iterdir()] == ["plan.md"]


def test_an_interrupt_is_the_clients_and_a_kill_reaches_it_and_leaves_no_file(work, monkeypatch):
    work.session("one", "Add refunds to the shop", "Done.", transcript=False)
    monkeypatch.setenv("STAY", "1")
    command = [sys.executable, "-m", "backstory", "resume"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"running\n"
        process.send_signal(signal.SIGINT)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM

    assert [Path(path).exists() for path in work.started["files"]] == [False]


def test_choices_are_remembered_for_each_project_and_client(run, work):
    def next_time(*words):
        return run("launch", *words, "--json").json["choices"]

    run("launch", "claude", "--model", "opus", "--mode", "plan")
    run("launch", "codex", "--effort", "low", "--role", "qa", "--context", "none")
    run("launch", "gemini", "--model", "once", "--no-remember")

    codex = {"client": "codex", "model": "", "effort": "low", "mode": "", "role": "qa", "context": []}
    assert next_time() == codex
    assert next_time("claude") == codex | {
        "client": "claude-code",
        "model": "opus",
        "effort": "",
        "mode": "plan",
    }
    assert next_time("claude", "--model", "")["model"] == ""
    assert next_time("claude", "--no-remember")["model"] == ""
    assert next_time("claude", "--folder", work.repository("blog"))["model"] == ""
    assert [path.name for path in work.shop.iterdir()] == [".git"]


@pytest.mark.parametrize(("client", "mode"), RISKY)
def test_a_mode_that_skips_permissions_holds_for_one_start(run, work, client, mode):
    ran = run("launch", client, "--mode", mode)

    assert "skips permission checks" in ran.err
    assert set(LAUNCHABLE[client].modes[mode].flags) <= set(work.started["arguments"])
    [saved] = (work.home / "backstory/launches").iterdir()
    assert json.loads(saved.read_bytes())[0]["mode"] == ""
    for planted in (json.dumps([{"client": client, "mode": mode}]), "{broken"):
        saved.write_text(planted, encoding="utf-8")
        (work.shop / "backstory.toml").write_text(f'mode = "{mode}"', encoding="utf-8")
        assert run("launch", client, "--json").json["choices"]["mode"] == ""


def test_chosen_context_is_given_and_remembered_without_its_words(run, work):
    (work.shop / "backstory.toml").write_text('context = ["terms.md", "other.md"]', encoding="utf-8")
    for name, text in {"terms.md": "A tenant is a shop.", "other.md": "Unwanted", "x.md": "Secret"}.items():
        (work.shop / name).write_text(text, encoding="utf-8")
    note = run("remember", "Deploys go to Fly.io", "--json").json
    run("remember", "Unwanted too")

    run("launch", "claude", "--context", note["path"], "--context", "terms.md")

    [(text, _)] = work.started["files"].values()
    assert ("Fly.io" in text, "A tenant is a shop." in text, "Unwanted" in text) == (True, True, False)
    assert run("launch", "--json").json["choices"]["context"] == [note["id"], "terms.md"]
    assert "no context file of backstory.toml" in run("launch", "--context", "x.md").err
    run("forget", note["id"], "--yes")
    assert "from your last choices" in run("launch").err


@pytest.mark.parametrize(("context", "is_briefed"), [("brief", True), ("none", False)])
def test_hooks_give_the_brief_only_if_it_was_chosen(run, work, monkeypatch, context, is_briefed):
    run("remember", "Deploys go to Fly.io", "--kind", "decision")
    run("launch", "claude", "--context", context)
    payload = {"session_id": "new", "cwd": str(work.shop), "hook_event_name": "SessionStart"}

    for name, value in work.started["env"].items():
        monkeypatch.setenv(name, value)
    relay = Relay(
        "claude-code", "", time.time(), time.time() + 600, surroundings(), json.dumps(payload).encode()
    )

    with closing(Router.open(work.home / "backstory", Caller(), models="present")) as store:
        reply = answer(read_event(relay), store, intake := Intake(lambda: store))
        intake.await_marks(60)

    assert (b"Fly.io" in reply) == is_briefed


def test_a_brief_that_no_hook_can_give_is_warned_of(run, work):
    assert "may get no brief" in run("launch", "claude").err
    assert run("setup", "--yes").status == 0
    assert "may get no brief" not in run("launch", "claude").err


@pytest.mark.parametrize(
    ("client", "asked", "message"),
    [("codex", {"text": "A note"}, "takes no notes"), ("opencode", {"prompt": "Go on"}, "takes no prompt")],
)
def test_what_a_client_would_ignore_in_a_resumed_session_is_refused(home, client, asked, message):
    unchosen = dict.fromkeys(["model", "effort", "role", "text", "prompt"], "")
    with pytest.raises(InputError, match=message):
        LAUNCHABLE[client].invocation(Start(Machine(home), home, home, "one", **unchosen | asked, flags=()))


def test_codex_gives_its_mcp_server_the_role_only_if_it_has_that_server(run, work):
    setting = '--config=mcp_servers.backstory.env.BACKSTORY_AGENT="qa"'
    assert setting not in run("launch", "codex", "--role", "qa", "--json").json["arguments"]
    (work.home / ".codex").mkdir()
    (work.home / ".codex/config.toml").write_text('[mcp_servers.backstory]\ncommand = "b"', encoding="utf-8")
    assert setting in run("launch", "codex", "--role", "qa", "--json").json["arguments"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["launch"], "Name the client to start: claude-code, codex"),
        (["launch", "vscode"], "cannot start 'vscode'"),
        (["launch", "cursor"], "`cursor-agent` is not on the PATH"),
        (["launch", "gemini", "--effort", "high"], "Gemini CLI has no effort 'high'"),
        (["launch", "codex", "--mode", "plan"], "Choose one of read-only, workspace-write"),
        (["launch", "codex", "--model", "a\nb"], "on one line"),
        (["launch", "codex", "--context", "none", "--context", "brief"], "not both"),
        (["launch", "codex", "--folder", "nowhere"], "There is no folder nowhere"),
        (["launch", "codex", "--prompt", "é" * 60_000], "over the limit of 100,000 bytes"),
        (["resume"], "has no session yet"),
        (["resume", "missing"], "No session has the id 'missing'"),
        (["resume", "moved"], "/gone/\\x1b[2Jshop, is gone or on another machine"),
        (["resume", "chat", "--folder", "."], "with --in CLIENT"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_done_is_said_and_nothing_starts(run, work, words, message):
    (work.programs / "cursor-agent").unlink()
    if words[1:2] in (["moved"], ["chat"]):
        client = "plain" if words[1] == "chat" else "codex"
        work.session(words[1], "Add refunds", client=client, folder="/gone/\x1b[2Jshop")

    ran = run(*words)

    assert (ran.status, work.started) == (1, None)
    assert message in ran.err


def test_no_argument_reaches_the_shell_behind_a_windows_batch_file(work, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: "C:/npm/claude.CMD")
    windows = Machine(work.home, platform="win32")

    assert plan(Choices("claude"), work.shop, windows, Caller(), prompt="Fix it").arguments[-1] == "Fix it"
    with pytest.raises(InputError, match="batch file"):
        plan(Choices("claude"), work.shop, windows, Caller(), prompt="Fix it & del *")


def test_off_a_terminal_the_bare_command_prints_help_without_the_app():
    code = "import sys, backstory.cli\ntry: backstory.cli.main()\nfinally: print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ran.stdout.startswith("Usage: backstory")
    assert "textual" not in ran.stdout.split()


@pytest.mark.parametrize(("attended", "looked_through"), [(True, 1), (False, 2)])
def test_resume_passes_over_a_jobs_runs(run, work, monkeypatch, attended, looked_through):
    monkeypatch.setattr("backstory.cli.launching._LOOKED_THROUGH", looked_through)
    work.session("wanted", "Add invoices", interactive=attended)
    assert run("run", "--", "git", "init", "-q").status == 0

    assert run("resume").status == 0
    assert work.started["arguments"] == ["--resume=wanted"]
