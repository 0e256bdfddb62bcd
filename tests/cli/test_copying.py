"""Moving to PostgreSQL, and the commands once there."""

import json

import pytest

PASSWORD = "tr4mpoline9"


@pytest.fixture
def url(postgres_url):
    return postgres_url.replace("postgres@", f"postgres:{PASSWORD}@")


def settle(home, text):
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/settings.toml").write_text(text, encoding="utf-8")


def texts(ran):
    return sorted(note["text"] for note in ran.json)


def test_a_store_moves_to_postgres_and_back_and_no_password_is_shown(run, home, url, tmp_path, monkeypatch):
    run("remember", "Builds need Node 22")
    copied = run("copy", url, "--json")
    assert copied.json["rows"]["notes"] == 1

    settle(home, f"database = {json.dumps(url)}")
    run("remember", "Deploys go to Fly.io")
    shown = [copied, run("status"), run("stores"), run("stores", "--json"), run("copy", url)]
    assert all("postgresql://postgres@/" in ran.out + ran.err for ran in shown)
    assert not any(PASSWORD in ran.out + ran.err for ran in shown)
    assert "--from" in shown[-1].err

    assert "2 notes" in run("copy", str(tmp_path / "back")).out
    settle(home, "")
    assert texts(run("notes", "--json")) == ["Builds need Node 22"]
    monkeypatch.setenv("BACKSTORY_HOME", str(tmp_path / "back"))
    assert texts(run("notes", "--json")) == ["Builds need Node 22", "Deploys go to Fly.io"]


def test_a_named_store_keeps_its_name_and_may_have_a_database_alone(run, home, url):
    settle(home, "[stores.work]")
    run("remember", "Builds need Node 22", "--store", "work")
    assert run("copy", url, "--store", "work", "--json").json["target"].endswith("store=work")

    settle(home, f"[stores.work]\ndatabase = {json.dumps(url)}")

    assert run("status", "--store", "work", "--json").json["store"].endswith("store=work")
    assert texts(run("notes", "--store", "work", "--json")) == ["Builds need Node 22"]
    assert run("status", "--json").json["store"].endswith("backstory.db")


def test_stores_that_would_be_left_behind_are_named(run, url):
    run("keys", "create", "alice", "--store", "team")

    assert "with --store: team." in " ".join(run("copy", url).err.split())
    assert "with --store" not in " ".join(run("copy", url, "--store", "team").err.split())


def test_the_resident_follows_the_variable(run, url, monkeypatch):
    monkeypatch.setenv("BACKSTORY_DATABASE", url)
    run("remember", "The kettle is blue")

    assert texts(run("search", "kettle", "--json")) == ["The kettle is blue"]
    assert run("status", "--json").json["resident"]
    with monkeypatch.context() as without:
        without.delenv("BACKSTORY_DATABASE")
        assert run("notes", "--json").json == []


def test_a_set_is_evaluated_in_stores_that_are_then_gone(run, url, postgres, tmp_path):
    turns = [
        {"id": str(n), "scope": "a", "session": "s", "text": text}
        for n, text in enumerate(["Blue kettle", "Red cat"])
    ]
    question = {"id": "q", "scope": "a", "text": "Which kettle?", "evidence": ["0"]}
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, turns)), encoding="utf-8")
    (tmp_path / "questions.jsonl").write_text(json.dumps(question), encoding="utf-8")
    name = url.partition("@/")[2].partition("?")[0]

    report = run("eval", str(tmp_path), "--database", url, "--json").json

    assert report["measures"]["recall@10"]["value"] == 1
    assert postgres.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'backstory%'", name) == [
        ("backstory_private",)
    ]
    assert "does not exist" in run("eval", str(tmp_path), "--database", postgres.url("missing")).err


@pytest.mark.parametrize("target", [f"postgresq://me:{PASSWORD}@db/x", f"host=db password={PASSWORD}", " "])
def test_what_is_neither_a_folder_nor_a_url_is_refused(run, target, tmp_path):
    run("remember", "Builds need Node 22")

    refused = run("copy", target)

    assert refused.status and "postgresql://" in refused.err and PASSWORD not in refused.err
    assert list(tmp_path.iterdir()) == []


def test_a_store_that_is_not_there_is_not_made_by_copying_it(run, url, tmp_path):
    for source in (str(tmp_path / "missing"), f"{url}&store=missing"):
        assert "There is no store" in run("copy", str(tmp_path / "new"), "--from", source).err

    assert list(tmp_path.iterdir()) == []
