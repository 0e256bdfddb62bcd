"""What a server receives, byte for byte."""

from datetime import UTC, datetime

import pytest

from backstory import Memory, NotFoundError
from backstory.integrations._adapter import view_of
from backstory.local.first_look import first_look
from backstory.local.transcripts import Transcript
from backstory.model.results import Session
from backstory.repositories.places import locate
from backstory.routing.mapping import mapped_store
from backstory.server.night import Night
from backstory.server.open_store import OpenStore
from backstory.settings import load_settings
from backstory.vault import sync_known
from tests.clients.transcripts import claude, codex, jsonl
from tests.residents import write_session

PASSWORD = "tr4mpoline9"


def unmapped_day(alice, typed_in=None):
    """Everything that may not leave has "quokka" in it. Return the hashes that stand for it."""
    diary = alice.repository("quokka-diary", "Quokka commit", **{"quokka.py": "def quokka(): ..."})
    path = write_session(alice.home, "quokka-1", "Feed the quokka walnuts tonight", folder=diary)
    gone = alice.home / ".codex/sessions/rollout-quokka.jsonl"
    gone.parent.mkdir(parents=True, exist_ok=True)
    origin = {"repository_url": "https://git.example/quokka-gone"}
    meta = codex("session_meta", id="quokka-2", cwd=str(alice.home / "quokka-gone"), git=origin)
    gone.write_bytes(jsonl([meta, codex("event_msg", type="user_message", message="Groom the quokka")]))
    plain = alice.home / "quokka.jsonl"
    plain.write_bytes(jsonl([{"text": "A quokka without a folder", "session": "quokka-3"}]))

    # The session's shell wanders into the mapped folder.
    for folder in (diary, alice.work):
        alice.fire("SessionStart", "quokka-1", folder, path)
        alice.fire("UserPromptSubmit", "quokka-1", folder, path, prompt="Where do quokka walnuts go?")
        failure = {"tool_name": "Bash", "tool_input": {"command": "quokka"}, "error": "quokka: not found"}
        alice.fire("PostToolUseFailure", "quokka-1", folder, path, **failure)
        alice.fire("Stop", "quokka-1", folder, path)
    for words in (
        ["remember", "The quokka bites"],
        ["brief"],
        ["vault", "sync"],
        ["dream", "--apply"],
        ["map"],
    ):
        assert alice.run(*words, at=diary).status == 0
    assert alice.run("show", "quokka-1", at=diary).status == 0
    assert alice.run("ingest", "--words-only", at=alice.work).status == 0
    assert alice.run("ingest", "--words-only", plain, at=typed_in).status == 0
    router = alice.router()
    assert {one.id for one in router.call("sessions", list[Session])} == {"quokka-1", "quokka-2", "quokka-3"}
    assert first_look(router).query
    assert sync_known(router) == []
    resident = OpenStore(alice.data)
    Night(resident, lambda: 10**6).dream(lambda chore: chore())
    resident.stores.close()
    keys = [one.key for one in router.call("sessions", list[Session])]
    return [*keys, Transcript(path, "claude-code").key, locate(str(diary)).root_commit]


def test_unmapped_work_sends_not_one_byte_to_a_mapped_and_attached_server(alice, wire):
    alice.connect("--folder", alice.work, "--attach")
    wire.received.clear()

    unmapped_day(alice)

    assert bytes(wire.received) == b""


def test_beside_mapped_work_nothing_unmapped_ignored_paused_or_secret_leaves(alice, wire, team):
    files = {"pay.py": "def charge(): ...", "drafts/a.py": "def quokka_draft(): ..."}
    shop = alice.repository("work/shop", "Add the till", **files)
    alice.data.mkdir()
    (alice.data / "settings.toml").write_text(
        f"ignore = ['{alice.work}/quokka-ignored']\n[stores.private]\nfolders = ['{shop}/drafts']\n"
    )
    (alice.home / ".claude").mkdir()
    (alice.home / ".claude/CLAUDE.md").write_text("Call me quokka")
    alice.connect("--folder", alice.work, "--attach")
    write_session(alice.home, "ignored", "A quokka", folder=alice.work / "quokka-ignored")
    path = write_session(alice.home, "mapped", f"Move the refund webhook, password={PASSWORD}", folder=shop)
    alice.fire("SessionStart", "mapped", shop, path)
    alice.run("pause")
    now = datetime.now(UTC).isoformat()
    paused = claude(("user", "A paused quokka"), sessionId="mapped", cwd=str(shop), timestamp=now)
    path.write_bytes(path.read_bytes() + jsonl([*paused, {"type": "ai-title", "aiTitle": "Quokka title"}]))
    alice.run("unpause")
    alice.fire("Stop", "mapped", shop, path)
    outside = alice.repository("quokka-elsewhere")
    alice.fire("UserPromptSubmit", "mapped", outside, path, prompt="And the refund tests?")

    hashes = unmapped_day(alice, typed_in=alice.work)
    found = alice.run("search", "refund webhook", "--json", at=outside).json
    assert "webhook" not in alice.run("search", "refund", "--only-project", at=outside).out
    assert "not mapped" in alice.run("remember", "A till", "--store", "team", at=outside).err
    other = write_session(alice.home, "quokka-4", "One more quokka", folder=outside)
    assert "not mapped" in alice.run("ingest", "--words-only", other, "--store", "team", "--json").out

    assert found[0]["store"] == "team"
    received = bytes(wire.received).decode().lower()
    assert all(
        word in received for word in ("refund webhook", "add the till", "charge", "and the refund tests")
    )
    assert [word for word in ("quokka", PASSWORD, "bookmark", *hashes) if word in received] == []
    assert [one.turns for one in team.call("sessions", list[Session])] == [2]


@pytest.mark.parametrize("why", ["ignored", "ignored once it was sent", "not captured yet"])
def test_a_session_that_wanders_into_a_mapped_folder_sends_no_prompt(alice, shop, wire, monkeypatch, why):
    began = alice.home / "diary" if why == "not captured yet" else alice.work / "diary"
    began.mkdir()
    path = write_session(alice.home, "a", "Dear diary", folder=began)
    if why == "ignored once it was sent":
        alice.fire("Stop", "a", began, path)
    if why == "not captured yet":
        monkeypatch.setattr("backstory.local.hooks._capture", lambda *_: None)
    else:
        settings = alice.data / "settings.toml"
        settings.write_text(f"ignore = ['{began}']\n{settings.read_text()}")
    wire.received.clear()

    alice.fire("UserPromptSubmit", "a", shop, path, prompt="Where do quokka walnuts go?")
    assert bytes(wire.received) == b""

    alice.fire("UserPromptSubmit", "new", shop, path.with_stem("new"), prompt="Where do refunds go?")
    assert b"Where do refunds go?" in wire.received


def test_commands_and_programs_in_an_ignored_folder_keep_to_this_machine(alice, shop, wire, monkeypatch):
    diary = alice.repository("work/diary")
    settings = alice.data / "settings.toml"
    settings.write_text(f"ignore = ['{diary}']\n{settings.read_text()}")
    monkeypatch.setenv("BACKSTORY_KEY", alice.key)
    memory = Memory(alice.router(diary))
    wire.received.clear()

    memory.save_exchange("Feed the quokka", "Fed")
    for words in (["remember", "The quokka bites"], ["brief"], ["run", "/bin/true"], ["vault", "sync"]):
        assert alice.run(*words, at=diary).status == 0
    assert "`ignore` covers" in alice.run("run", "--url", wire.url, "/bin/true", at=diary).err

    assert len(alice.run("search", "quokka", "--kind=fact", "--json", at=diary).json) == 1
    assert bytes(wire.received) == b""


@pytest.mark.parametrize("is_mapped", [True, False])
def test_in_a_pause_a_runs_command_line_stays_here(alice, shop, wire, monkeypatch, is_mapped):
    monkeypatch.setenv("BACKSTORY_KEY", alice.key)
    alice.run("pause")

    alice.run("run", *([] if is_mapped else ["--url", wire.url]), "/bin/true", "quokka", at=shop)

    assert b"/v1/brief" in wire.received
    assert b"quokka" not in wire.received


def test_a_frameworks_user_neither_asks_nor_reads_an_attached_store(alice, wire, team):
    note = team.call("remember", object, text="Deploys go to Fly.io")
    alice.connect()
    with Memory.open(alice.data) as memory:
        assert [hit.id for hit in memory.search("deploys")] == [note["id"]]
        guest = view_of(memory, "guest", shared=True)
        wire.received.clear()

        assert guest.search("deploys") == []
        with pytest.raises(NotFoundError):
            guest.show(note["id"])
    assert bytes(wire.received) == b""


def test_a_search_sends_its_query_and_a_hit_can_be_shown(alice, wire, team):
    note = team.call("remember", object, text="Deploys go to Fly.io")
    alice.connect()
    diary = alice.repository("quokka-diary")

    [hit] = alice.run("search", "deploys", "--json", at=diary).json
    shown = alice.run("show", hit["id"], at=diary)

    assert (hit["id"], hit["store"]) == (note["id"], "team")
    assert "Fly.io" in shown.out
    assert b'"query": "deploys"' in wire.received
    assert b"quokka" not in wire.received


def test_only_the_very_folder_is_mapped_to_a_server(alice):
    odd = alice.home / "a[b]*"
    odd.mkdir()
    (alice.work / "link").symlink_to(alice.home)
    alice.connect("--folder", alice.work, "--folder", odd)
    settings = load_settings(alice.data)

    near = ("work/x", "a[b]*", "ab", "Work", "work-2", "work/../diary", "work/link")

    assert [one for one in near if mapped_store(settings, f"{alice.home}/{one}")] == ["work/x", "a[b]*"]
