import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from backstory.cli.group import backstory
from backstory.clients.base import Machine
from backstory.local import commits
from backstory.local.ingest import ingest
from backstory.local.tracing import trace
from backstory.model.errors import InputError
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Brief, Recorded, Status
from backstory.repositories.places import locate
from backstory.settings import Settings


class Repository:
    def __init__(self, top):
        self.top, self.commits = top, 0
        top.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, **options):
        who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        done = subprocess.run(
            ["git", *who, *arguments], cwd=self.top, check=True, capture_output=True, **options
        )
        return done.stdout.decode().strip()

    def commit(self, message, *files, day=2):
        self.commits += 1
        for file in files:
            (self.top / file).parent.mkdir(parents=True, exist_ok=True)
            (self.top / file).write_text(f"{file!a} {self.commits}\n", encoding="utf-8")
        self.git("add", "-A")
        date = f"--date=2026-03-{day:02}T10:{self.commits:02}:00Z"
        text = message if isinstance(message, bytes) else message.encode()
        self.git(
            "commit",
            "-q",
            "--allow-empty",
            "--allow-empty-message",
            "-F-",
            date,
            "--author=Dev <dev@example.com>",
            input=text,
        )
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def shop(tmp_path):
    return Repository(tmp_path / "shop")


@pytest.fixture
def take(transport, shop):
    return lambda: commits.take_repositories(transport, Settings(), [shop.top])[0]


def stored(memory):
    return [turn for day in memory.sessions(client="git")[::-1] for turn in memory.show(day.key).turns]


def work_in(transport, folder):
    turn = Turn("u1", "prompt", "user", "Add coupons", datetime(2026, 3, 1, tzinfo=UTC))
    source = SessionSource("codex", "s1", str(folder))
    transport.call("capture", Recorded, session=source, turns=[turn], project=locate(str(folder)))


def test_a_commit_becomes_a_turn_with_no_neighbours(shop, take, memory):
    first = shop.commit(
        "Retry webhooks\n\nThe bank drops some.\n\nSigned-off-by: Dev <dev@example.com>", "a/b.py"
    )
    shop.commit("Drop the cache", "c.py")
    shop.commit("Add coupons", "c.py", day=3)

    assert take() == 3

    turn = stored(memory)[0]
    assert (turn.source_id, turn.form, turn.speaker, turn.files) == (first, "commit", "Dev", ("a/b.py",))
    assert (turn.text, turn.project) == ("Retry webhooks\n\nThe bank drops some.", "shop")
    assert memory.show(turn.id).turns == (turn,)
    assert [day.title for day in memory.sessions(client="git")] == [
        "Commits of 2026-03-03",
        "Commits of 2026-03-02",
    ]
    assert memory.search("bank webhooks")[0].source_id == first


def test_commits_are_neither_listed_as_sessions_nor_where_work_stopped(shop, take, memory, transport):
    shop.commit("Retry webhooks", "a.py")
    take()

    assert memory.sessions() == []
    assert transport.call("status", Status).sessions == {}
    brief = transport.call("brief", Brief, project=locate(str(shop.top)))
    assert memory.sessions(client="git")[0].key not in brief.text
    assert "webhooks" not in brief.text


def test_only_new_commits_are_read_and_an_unchanged_repository_runs_no_git(shop, take, monkeypatch):
    assert take() == 0
    shop.commit("One", "a.py")
    assert take() == 1
    shop.commit("Two", "a.py")
    assert take() == 1

    monkeypatch.setattr(subprocess, "Popen", None)
    assert take() == 0


def test_first_sight_is_bounded_and_why_reaches_further_back(shop, take, memory, transport, monkeypatch):
    monkeypatch.setattr(commits, "FIRST_SIGHT", 2)
    for name in "abcd":
        shop.commit(f"Add {name}", name)

    take()

    assert [turn.text for turn in stored(memory)] == ["Add c", "Add d"]
    assert [origin.text for origin in trace(transport, str(shop.top / "a")).origins] == ["Add a"]


def test_merges_are_left_out_and_a_rebase_adds_no_copy(shop, take, memory):
    shop.commit("Start", "a")
    shop.git("switch", "-qc", "work")
    shop.commit("Add coupons", "b")
    take()
    shop.git("switch", "-q", "main")
    shop.commit("Fix tax", "c")
    shop.git("rebase", "-q", "main", "work")
    shop.git("switch", "-q", "main")
    shop.git("merge", "-q", "--no-ff", "work")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "-q", "--prune=now")

    assert take() == 1
    assert [turn.text for turn in stored(memory)] == ["Start", "Add coupons", "Fix tax"]


@pytest.mark.skipif(os.name == "nt" or os.uname().sysname == "Darwin", reason="needs any bytes in a name")
def test_odd_bytes_and_names_are_read(shop, take, memory):
    shop.git("config", "i18n.logOutputEncoding", "UTF-16")
    shop.git("config", "log.showRoot", "false")
    names = ("-n", "a\nb.txt", 'q"uote ü.py', "latin\udce9")
    shop.commit(b"Bad \xff byte\r\nsecond line", *names)
    shop.commit("", "silent")
    shop.commit("No files")
    shop.commit("日本語 password=Zq8hunter2wX9", "z")

    take()

    odd, empty, last = stored(memory)
    assert set(odd.files) == {*names[:3], "latin\ufffd"}
    assert odd.text.endswith("byte\nsecond line")
    assert (empty.text, empty.files) == ("No files", ())
    assert (last.text, last.files) == ("日本語 password=[redacted]", ("z",))


def test_a_repository_that_git_cannot_read_is_reported(shop, transport):
    shop.commit("Start", "a")
    (shop.top / ".git/config").write_text("[broken", encoding="utf-8")

    added, failures = commits.take_repositories(transport, Settings(), [shop.top])

    assert added == 0
    assert "Run `git log` there" in failures[str(shop.top)]


def test_ingest_reads_the_repositories_that_sessions_ran_in(shop, transport, home):
    shop.commit("Start", "src/a.py")
    work_in(transport, shop.top / "src")

    def added(**settings):
        return ingest(transport, Machine(home), Settings(**settings), words_only=True).commits

    assert added(commits=False) == 0
    assert added(ignore=(str(shop.top),)) == 0
    assert added() == 1
    assert added() == 0


def test_ingest_reads_a_repository_that_is_named(shop, transport, home):
    shop.commit("Start", "a.py")

    assert ingest(transport, Machine(home), Settings(), [shop.top], words_only=True).commits == 1


def test_why_takes_a_file_as_it_is_typed_and_follows_a_rename(shop, transport, monkeypatch):
    shop.commit("Add old", "src/a/old.py")
    shop.git("mv", "src/a/old.py", "src/a/util.py")
    shop.commit("Rename it")
    shop.commit("Reuse the name", "src/a/old.py")
    shop.commit("Add the other", "src/b/util.py", "src/b/gone.py")
    shop.git("rm", "-q", "src/b/gone.py")
    shop.commit("Remove it")
    monkeypatch.chdir(shop.top / "src/a")

    def told(file):
        return [origin.text for origin in trace(transport, file).origins]

    for spelling in (
        "util.py",
        "./util.py",
        "src/a/util.py",
        "src\\a\\util.py",
        str(shop.top / "src/a/util.py"),
    ):
        assert told(spelling) == ["Rename it", "Add old"]
    assert told("../b/util.py") == ["Add the other"]
    assert told("gone.py") == told("../b/gone.py") == ["Remove it", "Add the other"]
    assert told("never.py") == []
    with pytest.raises(InputError, match="is a folder"):
        told("..")
    monkeypatch.chdir(shop.top)
    with pytest.raises(InputError, match=r"src/a/util\.py, src/b/util\.py"):
        told("util.py")


def test_the_why_command_prints_text_and_json(shop, monkeypatch):
    hash = shop.commit("Retry [bold]webhooks \x1b[2J", "hooks.py")
    monkeypatch.chdir(shop.top)

    printed = CliRunner().invoke(backstory, ["why", "hooks.py"]).stdout
    listed = json.loads(CliRunner().invoke(backstory, ["why", "hooks.py", "--json"]).stdout)

    assert hash[:10] in printed
    assert "Retry [bold]webhooks \\x1b[2J" in printed
    assert (listed["file"], [origin["commit"] for origin in listed["origins"]]) == ("hooks.py", [hash])


def test_an_ignored_folder_inside_a_repository_is_left_out_of_its_commits(shop, transport, memory):
    shop.commit("Draft the merger", "deals/acme/terms.md")
    shop.commit("Rename the helper", "deals/acme/price.py", "cart.py")
    shop.commit("Mark the release")

    commits.take_repositories(transport, Settings(ignore=("deals",)), [shop.top])

    kept = [(turn.text, turn.files) for turn in stored(memory)]
    assert kept == [("Rename the helper", ("cart.py",)), ("Mark the release", ())]
