import json
import random
import shutil
import stat
import sys
import tomllib
from pathlib import Path

import pytest

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.registry import CLIENTS
from backstory.local.configs import files, jsonc
from backstory.local.setup import apply, plan_setup, plan_undo
from backstory.local.wiring_check import check

LAUNCHER = Launcher(("/opt/my tools/backstory",), home="/data", env={"HF_HOME": "/models"})
FOLDERS = [
    ".claude",
    ".codex",
    ".gemini/tmp",
    ".gemini/antigravity",
    ".local/share/opencode",
    ".cursor",
    ".openclaw",
    ".config/Code",
    ".codeium/windsurf",
    ".config/Claude",
]
THEIR_HOOK = {"hooks": [{"type": "command", "command": "notify-send done"}]}
SETTINGS = {"model": "żółw", "hooks": {"Stop": [THEIR_HOOK], "PreCompact": []}, "permissions": {"allow": []}}
PRETTY = json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"
SPELLINGS = {
    "plain": PRETTY,
    "crlf": PRETTY.replace("\n", "\r\n"),
    "bom": "\ufeff" + PRETTY,
    "tabs": json.dumps(SETTINGS, indent="\t"),
    "minified": json.dumps(SETTINGS, separators=(",", ":")),
    "comments": '// mine\n{\n  "model": "x", // why\n  /* off */\n  "hooks": { },\n}\n// end',
    "only a comment": "// nothing yet",
    "empty object": "{ }",
    "empty": "",
}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


@pytest.fixture
def machine(tmp_path):
    for name in FOLDERS:
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / ".hermes").mkdir()
    (tmp_path / ".hermes/SOUL.md").touch()
    return Machine(tmp_path, platform="linux")


def write(machine, name, text):
    path = machine.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def tree(machine):
    return {path: path.is_file() and path.read_bytes() for path in machine.home.rglob("*")}


def content(path):
    return jsonc.load(path.read_text(encoding="utf-8-sig"))


def set_up(machine, launcher=LAUNCHER):
    plan = plan_setup(machine, launcher)
    assert plan.refusals + apply(plan) == []
    return plan


def undo(machine):
    plan = plan_undo(machine)
    assert plan.refusals + apply(plan) == []


def problems(machine):
    return {(finding.client, finding.subject) for finding in check(machine) if not finding.ok}


def test_a_machine_without_clients_gets_nothing(tmp_path):
    assert set_up(Machine(tmp_path)).clients == []
    assert list(tmp_path.iterdir()) == []


def test_antigravity_alone_is_not_taken_for_gemini_cli(tmp_path):
    (tmp_path / ".gemini/antigravity").mkdir(parents=True)

    assert set_up(Machine(tmp_path)).clients == ["antigravity"]


def test_every_client_is_wired_once_and_undo_removes_the_files_and_folders_it_made(machine):
    before = tree(machine)
    plan_setup(machine, LAUNCHER)
    assert tree(machine) == before

    plan = set_up(machine)

    assert {change.client for change in plan.changes} == set(CLIENTS)
    assert content(machine.home / ".config/Code/User/mcp.json")["servers"]["backstory"] == {
        "type": "stdio",
        "command": "/opt/my tools/backstory",
        "args": ["mcp", "--home", "/data"],
        "env": {"HF_HOME": "/models"},
    }
    assert content(machine.home / ".cursor/hooks.json")["version"] == 1
    assert set_up(machine).changes == []
    undo(machine)
    assert tree(machine) == before
    assert plan_undo(machine).changes == []


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_config_keeps_its_bytes_and_comes_back_whole(machine, text):
    path = write(machine, ".claude/settings.json", text)

    set_up(machine)

    remaining = iter(path.read_bytes())
    assert all(byte in remaining for byte in text.encode())
    assert content(path)["permissions"]["allow"] == ["mcp__backstory"]
    assert content(path)["hooks"]["PostToolUseFailure"][0]["matcher"] == "Bash"
    set_up(machine, Launcher(("/moved/backstory",)))
    undo(machine)
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize("spelling", ["plain", "crlf", "bom", "tabs", "minified", "comments"])
@pytest.mark.parametrize("set_up_again", [False, True])
def test_undo_keeps_what_the_person_changed_since(machine, spelling, set_up_again):
    text = SPELLINGS[spelling].replace("{ }", "{}")
    path = write(machine, ".claude/settings.json", text)
    set_up(machine)
    path.write_bytes(path.read_bytes().replace(b'"model"', b'"theme"'))
    if set_up_again:
        set_up(machine, Launcher(("/moved/backstory",)))

    undo(machine)

    assert path.read_bytes() == text.replace('"model"', '"theme"').encode()


def test_any_order_of_setups_edits_and_undos_ends_with_the_persons_settings(machine):
    rng = random.Random(1)
    path = write(machine, ".claude/settings.json", PRETTY)
    expected = json.loads(PRETTY)
    for step in range(60):
        action = rng.choice(["setup", "edit", "undo"])
        if action == "setup":
            set_up(machine, Launcher((f"/opt/{rng.randrange(2)}/backstory",)))
        elif action == "edit":
            current = content(path)
            for settings in (current, expected):
                settings["hooks"]["Stop"].append({"hooks": [{"command": f"echo {step}"}]})
            path.write_text(json.dumps(current, indent=rng.choice([None, 2])), encoding="utf-8")
        else:
            undo(machine)
            assert content(path) == expected


def test_a_moved_launcher_is_updated_in_place_with_the_persons_additions(machine):
    hooks_file = write(machine, ".codex/hooks.json", json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}))
    set_up(machine)
    hooks = content(hooks_file)
    hooks["hooks"]["Stop"].append(THEIR_HOOK)
    hooks_file.write_text(json.dumps(hooks), encoding="utf-8")
    config = machine.home / ".codex/config.toml"
    config.write_bytes(config.read_bytes().replace(b"HF_HOME", b'TOKEN = "hunter2", HF_HOME'))

    plan = set_up(machine, Launcher(("/moved/backstory",)))

    commands = [group["hooks"][0]["command"] for group in content(hooks_file)["hooks"]["Stop"]]
    assert commands == ["notify-send done", "/moved/backstory hook codex || true", "notify-send done"]
    assert tomllib.loads(config.read_text(encoding="utf-8"))["mcp_servers"]["backstory"] == {
        "command": "/moved/backstory",
        "args": ["mcp"],
        "env": {"TOKEN": "hunter2"},
        "default_tools_approval_mode": "approve",
    }
    assert "hunter2" not in "".join(change.diff for change in plan.changes)


def test_undo_keeps_a_hook_that_the_person_put_beside_ours(machine):
    set_up(machine)
    path = machine.home / ".claude/settings.json"
    settings = content(path)
    theirs = {"command": "backstory hook claude-code | tee log"}
    settings["hooks"]["Stop"][0]["hooks"].append(theirs)
    path.write_text(json.dumps(settings), encoding="utf-8")

    undo(machine)

    assert content(path) == {"hooks": {"Stop": [{"hooks": [theirs]}]}}


def test_undo_works_after_the_data_folder_was_deleted(machine):
    path = write(machine, ".gemini/settings.json", '{\n  "theme": "dark"\n}\n')
    set_up(machine)
    shutil.rmtree(files.backup_folder())

    undo(machine)

    assert path.read_bytes() == b'{\n  "theme": "dark"\n}\n'
    assert not any(data and b"backstory" in data for data in tree(machine).values())


def test_opencode_is_wired_in_the_file_that_the_person_uses(machine):
    commented = write(machine, ".config/opencode/opencode.jsonc", "// mine\n{}")
    set_up(machine)
    assert content(commented)["mcp"]["backstory"]["environment"] == {"HF_HOME": "/models"}
    assert not commented.with_suffix(".json").exists()

    write(machine, ".config/opencode/opencode.json", "{}")
    undo(machine)
    assert commented.read_bytes() == b"// mine\n{}"


def test_the_diff_shows_our_entries_and_no_neighbour(machine):
    write(machine, ".cursor/mcp.json", '{"mcpServers":{"other":{"env":{"KEY":"hunter2"}}}}')

    plan = plan_setup(machine, Launcher(("/bin/backstory",)))

    [diff] = [change.diff for change in plan.changes if change.path == machine.home / ".cursor/mcp.json"]
    assert diff.splitlines()[3:] == ['+mcpServers.backstory: {"command": "/bin/backstory", "args": ["mcp"]}']
    assert "hunter2" not in repr(plan)


@pytest.mark.parametrize(
    ("client", "name", "data", "cause"),
    [
        ("claude-code", ".claude.json", b'{\n"a": 1\n"b": 2}', "line 3"),
        ("claude-code", ".claude.json", b"[]", "an object"),
        ("claude-code", ".claude.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude-code", ".claude.json", b'{"mcpServers": {"backstory": {"url": "x"}}}', "did not add"),
        ("claude-code", ".claude/settings.json", b'{"hooks": {"Stop": {}}}', '"hooks.Stop" should be a list'),
        ("claude-code", ".claude/settings.json", b'{"hooks": null}', '"hooks" should be an object'),
        ("codex", ".codex/config.toml", b"a = 1\nb = \n", "line 2"),
        ("opencode", ".config/opencode/plugins/backstory.js", b"// mine", "did not write"),
        ("hermes", ".hermes/config.yaml", b"model: m\nmemory:\n\tprovider: x", "line 3"),
        ("hermes", ".hermes/config.yaml", b"- a list", "an object"),
        ("hermes", ".hermes/config.yaml", b"memory: off", '"memory" should be an object'),
        ("hermes", ".hermes/config.yaml", b"other: &a {limit: 1}\nmemory: *a", "change alone"),
        ("hermes", ".hermes/config.yaml", b"a: " + b"[" * 1000, "nesting"),
        ("hermes", ".hermes/plugins/backstory/__init__.py", b"# mine", "did not write"),
        ("openclaw", ".openclaw/openclaw.json", b"{\n  a: 'x',\n  b: bare }", "line 3"),
        ("openclaw", ".openclaw/openclaw.json", b"{mcp: {servers: {backstory: {url: 'x'}}}}", "did not add"),
        ("openclaw", ".openclaw/extensions/backstory/openclaw.plugin.json", b"{}", "did not write"),
    ],
)
def test_a_file_it_cannot_edit_stops_that_client_alone(machine, client, name, data, cause):
    path = write(machine, name, "")
    path.write_bytes(data)

    plan = plan_setup(machine, LAUNCHER)
    apply(plan)

    [refusal] = plan.refusals
    assert refusal.client == client
    assert str(path) in refusal.message
    assert cause in refusal.message
    assert {change.client for change in plan.changes} == set(CLIENTS) - {client}
    assert path.read_bytes() == data


def test_what_a_client_writes_while_the_plan_is_shown_is_kept(machine):
    plan = plan_setup(machine, LAUNCHER)
    path = write(machine, ".claude.json", '{"numStartups": 2}')

    apply(plan)

    assert set(content(path)) == {"numStartups", "mcpServers"}


def test_a_write_that_fails_leaves_all_of_that_clients_files_as_they_were(machine, monkeypatch):
    settings = write(machine, ".claude/settings.json", PRETTY)
    replace = Path.replace

    def disk_full(draft, target):
        if target.name == ".claude.json":
            raise OSError(28, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", disk_full)
    [refusal] = apply(plan_setup(machine, LAUNCHER))

    assert "No space left" in refusal.message
    assert settings.read_bytes() == PRETTY.encode()
    assert not list(machine.home.glob("*.claude.json*"))


@posix_only
def test_links_and_modes_are_kept_and_backups_are_private(machine):
    target = write(machine, "dotfiles/claude.json", PRETTY)
    target.chmod(0o664)
    link = machine.home / ".claude/settings.json"
    link.symlink_to(target)

    set_up(machine)

    assert link.is_symlink()
    assert "SessionStart" in content(target)["hooks"]
    assert stat.S_IMODE(target.stat().st_mode) == 0o664
    kept = list(files.backup_folder().iterdir())
    assert PRETTY.encode() in [path.read_bytes() for path in kept]
    assert not any(path.stat().st_mode & 0o077 for path in [files.backup_folder(), *kept])


def test_variables_that_move_a_clients_files_are_honoured(tmp_path):
    names = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME")
    for folder in (*names[:2], "GEMINI_CLI_HOME/.gemini", "XDG_CONFIG_HOME/opencode"):
        (tmp_path / folder).mkdir(parents=True)

    plan = set_up(Machine(tmp_path / "home", {name: str(tmp_path / name) for name in names}))

    assert plan.clients == ["claude-code", "codex", "gemini-cli", "opencode"]
    assert (tmp_path / "CLAUDE_CONFIG_DIR/.claude.json").exists()
    assert not (tmp_path / "home").exists()


@posix_only
def test_check_follows_a_client_from_unwired_to_wired_to_uninstalled(machine):
    program = write(machine, "my tools/backstory", "")
    program.chmod(0o755)
    hooked = {name for name, client in CLIENTS.items() if client.hooks}
    served = set(CLIENTS) - {"hermes"}  # whose memory provider brings the tools
    assert problems(machine) == {(name, "mcp") for name in served} | {(name, "hooks") for name in hooked}

    set_up(machine, Launcher((str(program),), env={"HF_HOME": "/a b"}))
    assert problems(machine) == {("codex", "approval")}

    program.unlink()
    assert problems(machine) == {(name, "program") for name in CLIENTS} | {("codex", "approval")}
    assert all(finding.cure for finding in check(machine) if not finding.ok)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        (".claude/settings.json", '{"disableAllHooks": true}', ("claude-code", "enabled")),
        (".codex/config.toml", "[features]\nhooks = false", ("codex", "enabled")),
        (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', ("gemini-cli", "enabled")),
        (".gemini/settings.json", '{"hooksConfig": {"disabled": ["backstory"]}}', ("gemini-cli", "enabled")),
        (".gemini/settings.json", '{"mcp": {"allowed": ["other"]}}', ("gemini-cli", "enabled")),
        (".cursor/hooks.json", "{", ("cursor", "config")),
        (".openclaw/openclaw.json", "{plugins: {enabled: false}}", ("openclaw", "enabled")),
        (".openclaw/openclaw.json", "{plugins: {allow: ['other']}}", ("openclaw", "enabled")),
        (".openclaw/openclaw.json", "{plugins: {deny: ['backstory']}}", ("openclaw", "enabled")),
    ],
)
def test_check_names_a_setting_that_is_in_the_way(machine, name, text, problem):
    assert problem not in problems(machine)
    write(machine, name, text)
    assert problem in problems(machine)
