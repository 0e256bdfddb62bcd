"""Work in a folder that is mapped to a server, while that is up and while it is not."""

import gzip
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

from backstory import Memory
from backstory.model.history import SessionSource, Turn
from backstory.model.notes import Note
from backstory.model.results import Recorded
from backstory.web.own_door import OwnDoor
from tests.residents import write_session
from tests.routing.conftest import turns_at


def test_a_colleague_is_briefed_on_what_was_done_on_another_machine(alice, shop, laptops):
    bob = laptops("bob")
    bob.connect("--folder", bob.work)
    subprocess.run(["git", "clone", "-q", shop, bob.work / "clone"], check=True)
    subprocess.run(
        ["git", "-C", bob.work / "clone", "remote", "set-url", "origin", "https://git.example/shop"]
    )

    alice.fire("Stop", "a", shop, write_session(alice.home, "a", "Move the refund webhook", folder=shop))
    alice.run("remember", "Invoices are numbered per tenant", "--kind", "decision", at=shop)

    assert "numbered per tenant" in bob.fire("SessionStart", "b", bob.work / "clone")
    assert bob.run("search", "refund webhook", "--json", at=bob.work).json[0]["session"] == "a"
    assert alice.run("sessions", "--json").json == []


def test_status_names_the_server_and_this_machines_last_capture(alice, shop, wire):
    assert "nothing captured yet" in alice.run("status", at=shop).out
    alice.fire("Stop", "a", shop, write_session(alice.home, "a", "Move the refund webhook", folder=shop))

    shown = alice.run("status", at=shop).out

    assert wire.url in shown and "on, last at" in shown


def test_in_a_pause_no_exchange_and_no_code_map_goes(alice, shop, wire):
    memory = Memory(router := alice.router(shop))
    alice.run("pause")

    assert memory.save_exchange("A paused quokka", "Yes") == Recorded()
    alice.run("map", at=shop)
    assert b"quokka" not in wire.received and b"pay.py" not in wire.received

    router.call("pause", type(None), paused=False)
    assert memory.save_exchange("A walrus", "Yes").added == 2
    assert "pay.py" in alice.run("map", at=shop).out


def test_a_summary_made_after_a_pause_goes_without_its_words(alice, shop, wire):
    router, began = alice.router(shop), datetime.now(UTC)
    alice.run("pause")
    alice.run("unpause")
    now, session = datetime.now(UTC), SessionSource("codex", "one", str(shop), time=began)
    turns = [
        Turn("1", "compaction", "assistant", "A quokka", now),
        Turn("2", "prompt", "user", "A walrus", now),
    ]

    router.call("capture", Recorded, session=session, turns=turns)

    assert b"walrus" in wire.received and b"quokka" not in wire.received


def test_no_exchange_is_saved_in_an_ignored_folder(alice):
    alice.data.mkdir()
    (alice.data / "settings.toml").write_text(f"ignore = ['{alice.work}']", encoding="utf-8")

    assert Memory(alice.router(alice.work)).save_exchange("A quokka", "Yes") == Recorded()
    assert Memory(alice.router(alice.home)).save_exchange("A quokka", "Yes").added == 2


def test_a_tasks_context_has_the_specs_files_and_only_a_mapped_folder_sends_them(alice, shop, wire):
    outside = alice.repository("elsewhere")
    for folder, word in ((shop, "walrus"), (outside, "quokka")):
        (folder / "backstory.toml").write_text('context = ["terms.md"]', encoding="utf-8")
        (folder / "terms.md").write_text(f"A {word} is a cart", encoding="utf-8")
    here, there = alice.router(shop), alice.router(outside)

    assert "walrus" in Memory(here).context_for("Mend the till").brief.text
    assert "quokka" in Memory(there).context_for("Mend the till").brief.text
    Memory(there.acting_for(replace(there.caller, store="team"))).context_for("Mend the till")
    assert b"quokka" not in wire.received


def test_the_web_app_exports_a_servers_store_and_makes_no_key_to_it(alice, shop, tmp_path):
    alice.run("remember", "Invoices are numbered per tenant", at=shop)
    door = OwnDoor(alice.router(shop), 1)
    visitor = door.visitor(door.admit(door.link().partition("once=")[2]), None)

    visitor.export(file := tmp_path / "team.jsonl.gz")

    assert b"numbered per tenant" in gzip.decompress(file.read_bytes())
    assert (visitor.store, visitor.keys.stores) == ("team", ("private",))


def test_a_capture_whose_reply_was_lost_is_not_doubled(alice, shop, wire, team):
    write_session(alice.home, "a", "Move the refund webhook", folder=shop)
    wire.state = "deaf"
    assert alice.run("ingest", "--words-only").status == 1
    assert turns_at(team) == {"a": 2}

    wire.state = "up"
    report = alice.run("ingest", "--words-only", "--json").json

    assert (report["files"], report["turns"], turns_at(team)) == (1, 0, {"a": 2})
    assert alice.run("ingest", "--words-only", "--json").json["files"] == 0
    alice.connect("--resend")
    assert alice.run("ingest", "--words-only", "--json").json["files"] == 1
    assert turns_at(team) == {"a": 2}


def test_an_attached_server_that_is_down_costs_only_its_hits(alice, wire):
    alice.connect()
    alice.run("remember", "Deploys go to Fly.io")
    wire.state = "down"

    ran = alice.run("search", "deploys", "--json")

    assert [hit["store"] for hit in ran.json] == ["private"]
    assert "'team' was left out" in ran.err


def test_the_vault_syncs_both_ways_and_forget_clears_it(alice, shop, team, wire):
    note = team.call("remember", Note, text="Deploys go to Fly.io")
    vault = alice.data / "stores/team/vault"
    alice.run("vault", "sync", at=shop)
    file = vault / note.path

    file.write_text(file.read_text().replace("go to Fly.io", "go to Zanzibar"))
    wire.state = "down"
    assert alice.run("vault", "sync", at=shop).status == 1
    wire.state = "up"
    assert alice.run("vault", "sync", "--json", at=shop).json["edited"] == [note.path]
    assert [one.text for one in team.call("notes", list[Note])] == ["Deploys go to Zanzibar"]
    assert alice.run("forget", note.id, "--yes", "--json", at=shop).json["vault_files"] == 1

    assert not any(b"Zanzibar" in one.read_bytes() for one in alice.data.rglob("*") if one.is_file())
    assert team.call("notes", list[Note]) == []


def test_every_command_works_in_a_mapped_folder_or_says_why_not(alice, shop, wire):
    alice.fire("Stop", "a", shop, write_session(alice.home, "a", "Move the refund webhook", folder=shop))
    id = alice.run("remember", "charge in pay.py is idempotent", "--json", at=shop).json["id"]
    file = alice.home / "team.jsonl"
    working = (
        f"ingest --words-only, status, stores, sessions, notes, show a, show {id}, brief, last, map, "
        f"projects, why pay.py, touches pay.py, themes, tasks, review, history {id}, mute {id}, "
        f"export {file}, import {file} --yes, dream list, search refund"
    )
    ran = {words: alice.run(*words.split(), at=shop) for words in working.split(", ")}
    assert {words: one.err for words, one in ran.items() if one.status} == {}
    assert alice.run("status", "--json", at=shop).json["store"] == wire.url

    elsewhere = dict.fromkeys(
        ["dream --unattended", "copy backup --store team", "backup"], "is on the server"
    )
    for words, why in {"dream": "--admin key", **elsewhere}.items():
        assert why in " ".join(alice.run(*words.split(), at=shop).err.split())


def test_a_read_only_key_briefs_and_takes_nothing(alice, served, team):
    team.call("remember", Note, text="Invoices are numbered per tenant", kind="rule")
    alice.key = served.key("alice", read_only=True)
    assert alice.connect("--folder", alice.work)["read_only"]
    path = write_session(alice.home, "a", "Move the refund webhook", folder=alice.work)

    assert "per tenant" in alice.fire("SessionStart", "a", alice.work, path)
    assert "read-only" in alice.run("remember", "A till", at=alice.work).err
    assert turns_at(team) == {}
