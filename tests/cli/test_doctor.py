import json
import os
from pathlib import Path

import pytest

from backstory.clients.launcher import Launcher
from backstory.clients.registry import CLIENTS
from backstory.local.probes import Wired, probe
from backstory.local.resident import resident_info
from backstory.local.store_check import network_disk
from tests.cli.programs import in_a_pipe


@pytest.fixture(autouse=True)
def setup_starts_no_resident(monkeypatch):
    """The probes start their own, and each start takes seconds."""
    monkeypatch.setattr("backstory.cli.setup.start_resident", lambda: None)


def faults(ran):
    checks = json.loads(ran.out)["checks"]
    assert all(check["cure"] for check in checks if check["state"] != "ok")
    assert ran.status == any(check["state"] == "broken" for check in checks)
    return {check["subject"]: check["state"] for check in checks if check["state"] != "ok"}


def test_a_sound_setup_passes_in_every_client_and_the_probes_leave_no_trace(run, home, claude_session):
    claude_session("Fix the checkout test", "Done.")
    for folder in (".codex", ".gemini", ".cursor", ".config/opencode"):
        (home / folder).mkdir(parents=True)
    run("setup", "--yes")
    before = [run(command, "--json").json for command in ("sessions", "notes", "last")]
    ran = run("doctor", "--json")

    assert faults(ran) == {"approval": "warning"}
    subjects = [check["subject"] for check in ran.json["checks"]]
    assert subjects.count("hook run") == subjects.count("mcp run") == 5
    assert [run(command, "--json").json for command in ("sessions", "notes", "last")] == before
    assert resident_info() is None


def test_a_program_that_exits_well_but_does_nothing_is_found_out(run, home):
    (home / ".claude").mkdir()
    run("setup", "--yes")
    (mute := home / "bin/backstory").write_text("#!/bin/sh\nexit 0\n", encoding="utf-8")
    mute.chmod(0o755)
    for config in (home / ".claude/settings.json", home / ".claude.json"):
        text = config.read_text(encoding="utf-8")
        config.write_text(text.replace(Launcher.current().program[0], str(mute)), encoding="utf-8")

    assert faults(run("doctor", "--json")) == {"hook run": "broken", "mcp run": "broken"}


def test_what_needs_attention_is_named(run, home, claude_session):
    with claude_session("Fix the checkout test", "Done.").open("a", encoding="utf-8") as transcript:
        transcript.write("{broken\n")
    run("ingest")
    os.utime(claude_session("Never read", id="7c1f0a52-aaaa-4bbb-8ccc-000000000002"), (0, 0))
    run("pause")
    in_a_pipe("hook", "claude-code", stdin="not JSON")
    (home / "backstory/backstory.db").chmod(0o644)

    broken = dict.fromkeys(["privacy", "mcp", "hooks"], "broken")
    warnings = dict.fromkeys(["capture", "failures", "history", "skipped"], "warning")
    assert faults(run("doctor", "--json")) == broken | warnings
    assert "→ Run `backstory setup`." in run("doctor").out


@pytest.mark.thorough
def test_a_client_wired_to_another_store_is_named(run, home, monkeypatch):
    (home / ".claude").mkdir()
    run("setup", "--yes")
    monkeypatch.setenv("BACKSTORY_HOME", str(home / "elsewhere"))
    assert faults(run("doctor", "--json")) == {"store": "warning"}


@pytest.mark.parametrize(
    ("file", "content", "fault"),
    [
        ("settings.toml", "brief_tokens = 'many'", {"settings": "broken"}),
        ("settings.toml", "embedding.model = '~/no-model'", {"model": "warning"}),
        ("backstory.db", "not a database, " * 100, {"store": "broken"}),
    ],
    ids=["settings", "model", "store"],
)
def test_a_bad_file_in_the_data_folder(run, home, file, content, fault):
    (home / "backstory").mkdir(mode=0o700)
    (home / "backstory" / file).write_text(content, encoding="utf-8")
    assert faults(run("doctor", "--json")) == fault | {"clients": "warning"}


def test_damage_inside_a_store_that_still_opens(run, home):
    run("remember", "zebra crossing", "--layer", "user")
    path = home / "backstory/backstory.db"
    path.write_bytes(path.read_bytes().replace(b"user/zebra", b"user/cobra", 1))
    assert faults(run("doctor", "--json"))["store"] == "broken"


def test_the_nearest_mount_says_whether_a_disk_is_on_the_network():
    mounts = "/dev/a / ext4 rw\nnas:/h /my\\040homes nfs4 rw\n/dev/b /my\\040homes/local xfs rw\n"
    assert network_disk(Path("/my homes/me/backstory.db"), mounts) == "nfs4"
    assert network_disk(Path("/my homes/local/backstory.db"), mounts) is None
    assert network_disk(Path("/my homes-2/backstory.db"), mounts) is None


def test_the_probes_keep_out_of_a_database_that_the_environment_names(run, home, postgres_url, monkeypatch):
    monkeypatch.setenv("BACKSTORY_DATABASE", postgres_url)
    monkeypatch.setenv("BACKSTORY_QUIET", "1")
    wired = Wired(hook_program=Launcher.current().program[0])

    [check] = probe({"codex": wired}, {"codex": CLIENTS["codex"].hooks})

    assert run("notes", "--json").json == []
    assert check.state == "ok", check.message
