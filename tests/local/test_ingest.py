import gzip
import os
import random
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from backstory import InputError
from backstory.clients.base import Machine
from backstory.importing import import_notes
from backstory.local import transcripts
from backstory.local.ingest import IngestReport, ingest
from backstory.local.transcripts import Transcript
from backstory.model.results import Status
from backstory.routing.ignoring import is_ignored
from backstory.settings import Settings
from backstory.vault import sync
from tests.clients.transcripts import claude, codex, jsonl
from tests.residents import write_session
from tests.turns import bytes_on_disk, turn


@pytest.fixture
def take(transport, home):
    def take(*paths, ignore=(), words_only=True, **options):
        settings = Settings(ignore=ignore, commits=False)
        return ingest(transport, Machine(home), settings, paths, words_only=words_only, **options)

    return take


def said(memory, session):
    return [turn.text for turn in memory.show(session).turns]


def test_a_second_ingest_reads_nothing_and_a_third_only_what_was_added(take, home, memory):
    path = write_session(home, "a", "Add refunds")
    assert take() == IngestReport(files=1, sessions={"claude-code": 1}, turns=2)
    assert take() == IngestReport(unchanged=1)

    with path.open("ab") as file:
        file.write(b"{broken\n" + jsonl(claude(("user", "Now invoices"), sessionId="a")))

    report = take()
    assert (report.turns, sum(report.skipped.values())) == (1, 1)
    assert said(memory, "a")[-1] == "Now invoices"


@pytest.mark.parametrize("seed", range(3))
def test_a_file_that_grows_by_any_steps_gives_each_turn_once(take, home, memory, seed):
    prompts = [f"Step number {number} ü" for number in range(12)]
    content = jsonl(claude(*(("user", prompt) for prompt in prompts)))
    path = write_session(home, "s", "")
    for end in [*sorted(random.Random(seed).sample(range(len(content)), 8)), len(content)]:
        path.write_bytes(content[:end])
        assert not take().skipped

    assert said(memory, "s") == prompts


def test_meaning_is_added_unless_words_only_and_progress_ends_at_its_total(take, home, transport):
    size = write_session(home, "a", "Add refunds").stat().st_size
    steps = []

    take(on_progress=lambda *step: steps.append(step))
    waiting = transport.call("status", Status).unembedded
    take(words_only=False, on_progress=lambda *step: steps.append(step))

    assert steps[-2:] == [("reading", size, size), ("embedding", waiting, waiting)]
    assert transport.call("status", Status).unembedded == 0


def test_a_newer_reader_reads_again(take, home, monkeypatch):
    write_session(home, "a", "Add refunds")
    reader = transcripts.READERS["claude-code"]

    def prompts_only(path, bookmark):
        return (replace(batch, turns=batch.turns[:1]) for batch in reader.read(path, bookmark))

    monkeypatch.setitem(transcripts.READERS, "claude-code", replace(reader, version=0, read=prompts_only))
    assert take().turns == 1
    monkeypatch.setitem(transcripts.READERS, "claude-code", reader)
    assert take().turns == 1


def test_a_write_that_is_only_in_a_databases_journal_counts_as_a_change(home):
    with closing(sqlite3.connect(home / "opencode.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE part (data)")
        before = Transcript(home / "opencode.db", "opencode").stamp()
        database.execute("INSERT INTO part VALUES (1)")
        assert Transcript(home / "opencode.db", "opencode").stamp() != before


def test_a_damaged_file_keeps_its_start_and_costs_no_other(take, home, memory):
    rng = random.Random(1)
    packed = gzip.compress(jsonl(turn(f"Line {rng.random()}", session="cut") for _ in range(3000)))
    (home / "a.jsonl.gz").write_bytes(packed[: len(packed) // 2])
    (home / "b.jsonl").write_bytes(jsonl([turn("Whole", session="whole")]))

    for _ in range(2):
        assert list(take(home / "a.jsonl.gz", home / "b.jsonl").failures) == [str(home / "a.jsonl.gz")]
    assert said(memory, "whole") == ["Whole"]
    assert len(said(memory, "cut")) >= 1000


@pytest.mark.parametrize("content", [None, b"Dear diary", bytes(range(256)), b'{"other": 1}\n'])
def test_a_missing_or_unknown_file_is_named_and_nothing_is_stored(take, home, memory, content):
    good, bad = write_session(home, "a", "Add refunds"), home / "odd.jsonl"
    if content:
        bad.write_bytes(content)

    with pytest.raises(InputError, match=r"odd\.jsonl"):
        take(good, bad)
    assert memory.sessions() == []


def test_a_folder_may_be_a_home_and_hold_other_things(take, tmp_path, memory):
    write_session(tmp_path, "a", "Add refunds")
    (tmp_path / ".claude/history.jsonl").write_bytes(jsonl([{"text": "Add refunds"}]))
    (tmp_path / "package.json").write_text('{"name": "shop"}', encoding="utf-8")
    (tmp_path / "chat.JSONL").write_bytes(jsonl([turn("Hello")]))

    assert take(tmp_path, tmp_path / "chat.JSONL").sessions == {"claude-code": 1, "plain": 1}


def test_turns_without_a_time_take_the_files_and_projects_keep_equal_sessions_apart(take, home, memory):
    for project in ("shop", "blog"):
        path = home / f"{project}.jsonl"
        path.write_bytes(jsonl([{"id": "1", "session": "1", "text": f"About the {project}"}]))
        os.utime(path, (1e9, 1e9))
        take(path, project=project)

    time = datetime.fromtimestamp(1e9, UTC)
    assert {(one.project, one.ended) for one in memory.sessions()} == {("shop", time), ("blog", time)}


def test_an_ignored_session_leaves_no_trace_until_the_setting_goes(take, home):
    write_session(home, "a", "Merge with Initech", folder=home / "confidential/deal")
    write_session(home, "b", "Add refunds")

    report = take(ignore=("~/confidential",))
    assert (report.turns, report.ignored) == (2, 1)
    assert b"Initech" not in bytes_on_disk()
    assert b"confidential" not in bytes_on_disk()
    assert take(ignore=("~/confidential",)) == IngestReport(unchanged=2)
    assert take() == IngestReport(files=1, unchanged=1, sessions={"claude-code": 1}, turns=2)


def test_a_worktree_of_an_ignored_repository_is_ignored(take, home):
    git = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", "-C", home / "secret"]
    (home / "secret").mkdir()
    for words in (["init"], ["commit", "--allow-empty", "-mStart"], ["worktree", "add", home / "elsewhere"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    write_session(home, "a", "Add refunds", folder=home / "elsewhere")

    assert take(ignore=("~/secret",)).ignored == 1


@pytest.mark.parametrize(
    ("pattern", "folder", "ignored"),
    [
        ("/work/acme/", "/work/acme", True),
        ("/work/acme", "/work/acme-two", False),
        ("/work/acme/**", "/work/acme", True),
        ("/work/*-private", "/work/tax-private/2026", True),
        ("/work/[draft]", "/work/[draft]/src", True),
        ("clients", "/work/clients/acme", True),
        ("clients", "/work/my-clients", False),
        ("C:/Work", "c:\\work\\acme", True),
        ("", "/work", False),
    ],
)
def test_what_a_pattern_covers(pattern, folder, ignored):
    assert is_ignored([pattern], folder, None) is ignored


def test_the_real_transcripts_go_in_once_without_a_failure(take, real_home):
    first = take(real_home)

    assert set(first.sessions) == {"claude-code", "codex", "gemini-cli", "opencode", "cursor"}
    assert (first.failures, first.skipped) == ({}, {})
    assert take(real_home) == IngestReport(unchanged=first.files)


def test_a_name_that_begins_with_a_tilde_is_no_users(transport, home, monkeypatch):
    monkeypatch.chdir(home)
    Path("~draft.jsonl").write_bytes(jsonl([{"text": "Add refunds"}]))
    Path("~draft.md").write_text("Refunds take a week", encoding="utf-8")

    assert ingest(transport, Machine(home), Settings(), [Path("~draft.jsonl")], words_only=True).turns == 1
    assert import_notes(transport, "~draft.md").added == 1
    assert sync(transport, "~vault").notes == 1


def test_a_database_does_not_place_a_session_in_the_folder_of_its_oldest(real_home):
    [database] = [one for one in transcripts.on_machine(Machine(real_home)) if one.client == "opencode"]

    assert next(database.reader.read(database.path, {})).session.folder
    assert database.first_folder() is None


def test_sessions_that_a_client_files_under_one_name_go_to_their_own_repositories(take, home, memory):
    for name in ("my-app", "my.app"):
        subprocess.run(["git", "init", "-q", home / name], check=True)
        write_session(home, name, "Add refunds", folder=home / name)

    take()

    assert len({session.project for session in memory.sessions()}) == 2


def test_a_codex_fork_does_not_bring_back_what_was_said_in_a_pause(take, transport, memory, tmp_path):
    def at(minute):
        return datetime(2026, 3, 2, 10, minute, tzinfo=UTC)

    def id_at(minute):
        digits = f"{int(at(minute).timestamp() * 1000):012x}"
        return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"

    for minute, paused in ((10, True), (20, False)):
        transport.context.clock = lambda minute=minute: at(minute)
        transport.call("pause", type(None), paused=paused)
    records = [codex("session_meta", id=id_at(30), forked_from_id=id_at(1))]
    for minute in (5, 15, 31):
        records.append(codex("turn_context", turn_id=id_at(minute)))
        records.append(codex("event_msg", type="user_message", message=f"at {minute}"))
    path = tmp_path / "fork.jsonl"
    path.write_bytes(jsonl(record | {"timestamp": at(32).isoformat()} for record in records))

    take(path)

    kept = [(turn.text, turn.time) for turn in memory.show(id_at(30)).turns]
    assert kept == [("at 5", at(5)), ("at 31", at(32))]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes in its folders")
def test_a_pipe_is_refused_by_name(take, tmp_path):
    os.mkfifo(tmp_path / "turns.jsonl")

    with pytest.raises(InputError, match="is a pipe or a device"):
        take(tmp_path / "turns.jsonl")
