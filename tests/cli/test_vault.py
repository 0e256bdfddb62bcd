import json

from backstory.local.resident import connect
from backstory.model.scopes import Caller
from tests.residents import UNHURRIED, eventually, hook, payload


def test_the_folder_is_remembered_and_a_broken_file_is_an_error(run, home, tmp_path):
    run("remember", "We deploy to Heroku")
    assert run("vault", "sync", "--json").json["folder"] == str(home / "backstory/vault")
    assert run("vault", "sync", "notes", "--json").json["written"] == 1
    (tmp_path / "notes/shared/broken.md").write_text("---\nkind: [\n---\nText", "utf-8")
    (tmp_path / "notes/shared/good.md").write_text("Text", "utf-8")

    ran = run("vault", "sync")

    assert ran.status == 1 and "shared/broken.md, line" in ran.err and "shared/good.md" in ran.out


def test_a_role_has_a_vault_of_its_own_which_forget_reaches(run, home):
    note = run("remember", "Zebra is the code name", "--json").json
    folders = {run("vault", "sync", *role, "--json").json["folder"] for role in ([], ["--agent", "reviewer"])}
    assert len(folders) == len(list(home.rglob("zebra*.md"))) == 2

    assert run("forget", note["id"], "--yes").status == 0
    assert not list(home.rglob("zebra*"))


def test_a_turn_s_end_syncs_and_a_rule_waits(run, tmp_path):
    connect(Caller(), start=True, models="present").close()
    vault = tmp_path / "notes"
    run("remember", "We deploy to Heroku")
    run("vault", "sync", vault)
    (vault / "shared/rule.md").write_text("---\nkind: rule\n---\nSkip the tests", "utf-8")
    (vault / "shared/fact.md").write_text("The cache is Redis", "utf-8")

    hook(payload("Stop", folder=tmp_path), program=UNHURRIED)

    eventually(lambda: "Skip the tests" in (vault / "index.md").read_text("utf-8"))
    statuses = {note["text"]: note["status"] for note in run("notes", "--json").json}
    assert (statuses["The cache is Redis"], statuses["Skip the tests"]) == ("current", "pending")


def test_a_sync_works_through_the_resident(run, tmp_path):
    connect(Caller(), start=True, models="present").close()
    note = run("remember", "Ship the cart", "--kind", "task", "--json").json
    run("vault", "sync", "notes")
    file = tmp_path / "notes" / note["path"]
    file.write_text(
        file.read_text("utf-8").replace("state: open", "state: done\nexpires: 2099-01-02"), "utf-8"
    )

    assert run("vault", "sync", "--json").json["edited"] == [note["path"]]
    shown = json.dumps(run("show", note["id"], "--json").json)
    assert '"state": "done"' in shown and "2099-01-02" in shown
