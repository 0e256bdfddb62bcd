import json
import random
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from backstory.dream import dates, duplicates
from backstory.dream.duplicates.merging import merged
from backstory.dream.step import Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.notes import Evidence, Note
from backstory.model.scopes import Caller
from tests.dream.dreaming import SQLITE, both
from tests.dream.tidying import Shelf

pytestmark = SQLITE

TESTS = Path(__file__).parents[1]
THEN = datetime(2026, 3, 5, tzinfo=UTC)


def joined(one, other):
    notes = [
        Note("n", "fact", text, "shared/a.md", "current", None, None, "agent", 1, THEN, THEN, None)
        for text in (one, other)
    ]
    return (note := merged(*notes)) and note.text


def pairs(pattern):
    lines = [line for path in TESTS.glob(pattern) for line in path.read_text("utf-8").splitlines()]
    return [(pair["older"], pair["newer"]) for pair in map(json.loads, lines)]


def test_no_changed_or_look_alike_pair_merges():
    found = pairs("recall/pairs/*.jsonl")
    assert len(found) >= 250
    assert [pair for pair in found if joined(*pair) or joined(*pair[::-1])] == []


@pytest.mark.parametrize(("name", "least"), [("same-1", 22), ("same-2", 14)])
def test_pairs_that_say_the_same_merge(name, least):
    assert sum(bool(joined(*pair)) for pair in pairs(f"dream/same/{name}.jsonl")) >= least


@pytest.mark.parametrize(
    "pair",
    [
        "Use pnpm, not npm.|Use npm, not pnpm.",
        "We deploy on Fridays.|We don't deploy on Fridays.",
        "The API calls the worker.|The worker calls the API.",
        "Copy from staging to production.|Copy to staging from production.",
        "Run lint before tests.|Run lint after tests.",
        "The runner is Jest.|The runner was Jest.",
        "We use Jest.|We used Jest.",
        "Tests fail.|Tests fail on Windows.",
        "Tests must pass.|Tests may pass.",
        "You must not rebase.|You don't have to rebase.",
        "The default is the fallback.|The fallback is the default.",
        "Serve it over http.|Serve it over https.",
        "Keep size < 5.|Keep size > 5.",
        "The offset is -5.|The offset is 5.",
        "It is written in C.|It is written in C++.",
        "The cap is 10 MB.|The cap is 10 Mb.",
        "Run `ls -a`.|Run `ls -A`.",
        "Run `echo a`.|Run `echo`.",
        "We follow plan A.|We follow plan.",
        "Edit src/one/a.py.|Edit src/1/a.py.",
        "The cache is warm.|The cache is warm?",
        "Caching is on.|Caching is off.",
        "Deploy settings. The port is 80.|Deploy settings. The port is 90.",
        "The API is public. Ana owns it.|The API is public. Bo maintains it.",
        "The API is public.|The API is public. Only in staging.",
        "The API is public.|The API is public. That is no longer true.",
        "Release like this. Tag it. Push it.|Release like this. Push it. Tag it.",
        "Release like this:\n1. Tag it|Release like this:\n1. Push the branch",
        "Run:\n```\nmake a\n```|Run:\n```\nmake b\n```",
        "端口是80。|端口是90。",
    ],
)
def test_a_near_miss_never_merges(pair):
    one, other = pair.split("|")
    assert (joined(one, other), joined(other, one)) == (None, None)


def test_a_hosts_capitals_tell_nothing_but_a_files_do():
    assert joined("We deploy with Fly.io", "we deploy with fly.io")
    assert not joined("Routes are in App.tsx", "Routes are in app.tsx")


def test_a_merge_loses_no_word_that_carries_a_fact():
    chance = random.Random(11)
    facts = [
        "Redis",
        "queue",
        "8080",
        "v1.2",
        "src/app.py",
        "Ana",
        "staging",
        "not",
        "never",
        "before",
        "only",
    ]
    facts += ["`--force`", "retries", "端口", "from", "is"]

    def sentence():
        return chance.choices(facts, k=chance.randint(2, 4))

    def worded(lead):
        parts = [lead + (["because", *sentence()] if chance.random() < 0.4 else [])]
        parts += [sentence() for _ in range(chance.randint(0, 2))]
        return chance.choice([" ", "\n"]).join(
            chance.choice(["", "The ", "We "]) + " ".join(part) + "." for part in parts
        )

    def carried(text):
        return set(re.findall(r"[^\s`]*[^\s.`]", text.replace("never", "not"))) - {
            "The",
            "We",
            "because",
            "is",
        }

    merges = 0
    for _ in range(1500):
        lead = sentence()
        one, other = worded(lead), worded(lead if chance.random() < 0.8 else sentence())
        if text := joined(one, other):
            merges += 1
            assert carried(text) == carried(one) | carried(other), (one, other)
    assert merges > 150


@pytest.fixture
def shelf(transport):
    return Shelf(transport, duplicates.STEP, dates.STEP)


@both
def test_the_survivor_keeps_every_fact_and_supersedes_the_rest(shelf):
    file, commit = Evidence("file", "cache.py"), Evidence("commit", "abc1234")
    first = shelf.remember(
        "We use SQLite for the cache.", subject="cache", reasons=["No server"], evidence=[file]
    )
    shelf.dream()
    shelf.wait(days=1)
    second = shelf.remember(
        "Use SQLite for the cache because it is one file.", rejected=["Redis"], evidence=[commit]
    )
    third = shelf.remember("Use sqlite for the cache. Ana measured 4 ms.", reasons=["no server", "Cheap"])

    shelf.dream()

    kept = shelf.read(first)
    assert kept.text == "Use SQLite for the cache because it is one file. Ana measured 4 ms."
    assert (kept.reasons, kept.rejected, kept.subject) == (("No server", "Cheap"), ("Redis",), "cache")
    assert (kept.status, set(kept.evidence)) == ("current", {file, commit})
    assert {shelf.read(note).superseded_by for note in (second, third)} == {first.id}
    assert shelf.dream() == []


def test_evidence_alone_is_kept_too(shelf):
    first = shelf.remember("The runner is Vitest.")
    shelf.wait(days=1)
    shelf.remember("Vitest is the runner.", evidence=[Evidence("file", "package.json")])
    shelf.dream()
    assert shelf.read(first).evidence == (Evidence("file", "package.json"),)


def test_scopes_subjects_and_days_keep_notes_apart(shelf):
    shelf.remember("The runner is Vitest.")
    shelf.remember("Vitest is the runner.", project="blog")
    shelf.remember("Runner is Vitest.", layer="shared")
    shelf.remember("The runner is vitest", layer="user")
    shelf.remember("Runner: Vitest", layer="user", caller=Caller(owner="ana"))
    shelf.remember("The port is 80.", subject="api port")
    shelf.remember("Port is 80.", subject="admin port")
    shelf.remember("The queue stalled yesterday.")
    shelf.wait(days=3)
    shelf.remember("Queue stalled yesterday.")

    assert {change.action for change in shelf.dream()} == {"edit"}


def test_the_persons_note_survives_and_a_restored_one_stays(shelf):
    agents = shelf.remember("The runner is Vitest.")
    shelf.wait(days=1)
    persons = shelf.remember("Vitest is the runner.", author="person")
    shelf.dream()
    assert shelf.read(agents).superseded_by == persons.id

    shelf.call("restore", id=agents.id)

    assert shelf.dream() == []


def test_nothing_is_superseded_by_a_survivor_that_did_not_take_its_facts(shelf):
    first = shelf.remember("The runner is Vitest.")
    shelf.wait(days=1)
    second = shelf.remember("Vitest is the runner. Ana set it up.")
    dreamed = shelf.dream_only()
    shelf.call("edit", id=first.id, text="The runner is Vitest 3.")

    shelf.apply(dreamed)

    assert shelf.read(second).status == "current"


def test_what_the_same_dream_adds_is_merged_and_dated(shelf):
    known = shelf.remember("The runner is Vitest.")
    texts = ["Vitest is the runner. Ana set it up.", "We left Jest yesterday."]
    found = [
        Change(
            "add",
            dreamed_id("x", text),
            "Seen.",
            kind="fact",
            text=text,
            project="shop",
            valid_from=shelf.now,
        )
        for text in texts
    ]
    shelf.steps = (Step("finding", lambda _: found), *shelf.steps)

    shelf.dream()

    assert shelf.read(known).text == "The runner is Vitest. Ana set it up."
    assert shelf.read(found[0].note).superseded_by == known.id
    assert shelf.read(found[1].note).text.startswith("We left Jest on 2026-03-0")
    assert shelf.dream() == []
