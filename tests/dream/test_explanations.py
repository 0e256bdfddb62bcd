"""Lessons from a fault that an agent explained."""

import random

import pytest

from backstory.dream.explanations import STEP, observe
from backstory.store.samples import GAP
from tests.dream.dreaming import SQLITE, dream
from tests.dream.worklog import ROOT, bad, commit, edit, ok, prompt, reply, unstored, work

FAULT = "The bank rejects a refund\nof zero cents, so a fully discounted order could not be cancelled."
REMEDY = "Skip the call to the bank when nothing was paid for the order."
COMMIT = commit("fix(pay): skip empty refunds", FAULT, REMEDY, "Co-Authored-By: Some One <one@example.com>")
LESSON = f"{' '.join(FAULT.split())}\n\n{REMEDY}"
LIMIT = (
    "SQLite doesn't support dropping a constraint from an existing table, so the migration stopped halfway."
)
CURE = "Changed the migration to copy the table in batch mode."
REPORT = reply(f"The issue was that {LIMIT}\n\nI changed the migration to copy the table in batch mode.")
EDITED = [prompt("The deploy is stuck"), edit("migrate.py")]


def found(*lines):
    return [one.data["text"] for one in observe(*unstored(*lines))]


@pytest.mark.parametrize(
    "line",
    [
        COMMIT,
        ok(f'git commit -m "Skip empty refunds\n\n{FAULT}\n\n{REMEDY}" && git push'),
        ok(f"git add -A && git commit -m 'Skip empty refunds' -m '{FAULT}' -m \"{REMEDY}\""),
        ok(f"git commit -F - <<END\nSkip empty refunds\n\n{FAULT}\n\n{REMEDY}\nEND\ngit log"),
    ],
)
def test_a_commit_that_explains_a_fault_is_a_lesson(line):
    [text] = found(line)
    title, _, told = text.partition("\n\n")

    assert title.startswith("Skip empty refunds (committed 2025-03-01)")
    assert told == LESSON


def test_a_stated_cause_whose_fix_passed_is_a_lesson():
    cause = "Carts of guests were emptied at midnight because the cleanup job compared local time with UTC."
    labelled = reply(f"**Problem:** {cause}\n\n**Fix:** Store every expiry in UTC.")

    assert found(*EDITED, ok("pytest"), REPORT) == [f"{LIMIT}\n\nThe fix: {CURE}"]
    assert found(*EDITED, ok("pytest"), labelled) == [f"{cause}\n\nThe fix: Store every expiry in UTC."]


NOTHING = {
    "no body": [commit("Fix the refund that failed because it was empty")],
    "a feature": [commit("Add refunds", "Add an endpoint, which fails when the order is unknown.")],
    "how it is now": [commit("Check refunds", "The form now rejects zero, so nobody sends it.")],
    "upkeep": [commit("pay: address review comments", FAULT)],
    "a guess": [commit("Skip empty refunds", f"Probably the cause: {FAULT}")],
    "a refused commit": [bad(COMMIT["text"], "hook failed")],
    "a cut message": [ok(f"git commit -F - <<END\nSkip empty refunds\n\n{FAULT}{GAP}\nEND")],
    "overtaken": [COMMIT, commit("Send them after all", "The previous commit was a mistake.")],
    "never checked": [*EDITED, ok("git status"), REPORT],
    "still failing": [*EDITED, bad("pytest", "1 failed"), REPORT],
    "a slip": [
        *EDITED,
        ok("pytest"),
        reply(REPORT["text"].replace("doesn't support", "was never asked about")),
    ],
    "a guessed cause": [*EDITED, ok("pytest"), reply(REPORT["text"].replace("doesn't", "probably doesn't"))],
    "a quoted page": [*EDITED, ok("pytest"), reply(f"The page says:\n\n```\n{REPORT['text']}\n```")],
    "tool output": [*EDITED, ok("pytest", REPORT["text"]), reply("Done.")],
    "a pasted report": [prompt(REPORT["text"]), edit("migrate.py"), ok("pytest"), reply("Done.")],
    "a detour": [
        *EDITED,
        ok("pytest"),
        REPORT,
        prompt("No"),
        commit("Add a table", "Add a new one instead."),
    ],
}


@pytest.mark.parametrize("name", NOTHING)
def test_what_explains_no_fault_is_no_lesson(name):
    assert found(*NOTHING[name]) == []


def test_a_mangled_message_breaks_nothing_and_names_no_folder():
    rng = random.Random(1)
    pieces = ["\n", "\n\n", '"', "'", " -m ", "EOF", "- ", "1. ", " ", ":", FAULT, f"{ROOT}/pay.py ", GAP]
    texts = []
    for _ in range(300):
        opening = rng.choice(
            ['git commit -m "pay: ', "git commit -F - <<EOF\nSkip\n\n", "git commit -m 'A' -m '"]
        )
        texts += found(ok(opening + "".join(rng.choices(pieces, k=8))))

    assert texts
    assert not any(ROOT in text for text in texts)


@SQLITE
def test_a_commit_made_again_is_one_note_that_goes_with_its_turn(transport, memory):
    for _ in range(2):
        work(transport, COMMIT)
    [change] = dream(transport, STEP)

    assert [(note.kind, note.project) for note in memory.notes()] == [("lesson", "shop")]
    assert dream(transport, STEP, again=True) == []
    memory.forget(change.evidence[0].reference)
    assert memory.notes() == []
