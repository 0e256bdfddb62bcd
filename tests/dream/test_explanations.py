"""Notes from what was explained: faults, designs, requirements and answers."""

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
LIMIT = "SQLite doesn't support dropping a constraint from `orders`, so the migration stopped halfway."
CURE = "Changed the migration to copy the table in batch mode."
REPORT = reply(f"The issue was that {LIMIT}\n\nI changed the migration to copy the table in batch mode.")
WHEN = "(fixed in shop on 2025-03-01)"
DESIGN = (
    "Balances are rows in `card_ledger` rather than a column on the card, so that two checkouts can never"
    " spend the same money and support can see where each cent went. The balance is the sum of the rows,"
    " read under a lock on the card. A cached column was tried first, and drifted whenever a refund and a"
    " payment landed in the same second. Expiry writes a row too, so nothing is ever updated in place, and"
    " the nightly export only reads the new rows."
)
QUESTION = "how does the checkout pick a tax rate?"
ANSWER = (
    "`rate_for` in tax.py takes the country of the delivery address, and that of the card only for digital"
    " goods. It then looks the product's class up in rates.csv, and falls back on the country's standard"
    " rate. The rate is copied to the order line, so later changes leave old orders alone."
)
ANSWERED = [prompt(QUESTION), reply(f"Good question. {ANSWER}\n\nWant me to add a test?")]
REQUIRED = "Refunds should never exceed the captured amount"
EDITED = [prompt("The deploy is stuck"), edit("migrate.py")]


def found(*lines):
    return [one.data["text"] for one in observe(*unstored(*lines)) if one.data.get("stands")]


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

    assert title.startswith("Skip empty refunds (committed in shop on 2025-03-01)")
    assert told == LESSON


def test_a_stated_cause_whose_fix_passed_is_a_lesson():
    cause = "Carts of guests were emptied at midnight because the cleanup job compared local time with UTC."
    labelled = reply(f"**Problem:** {cause}\n\n**Fix:** Store every `expires_at` in UTC.")

    assert found(*EDITED, ok("pytest"), REPORT) == [f"{LIMIT[:-1]} {WHEN}\n\nThe fix: {CURE}"]
    assert found(*EDITED, ok("pytest"), labelled) == [
        f"{cause[:-1]} {WHEN}\n\nThe fix: Store every `expires_at` in UTC."
    ]


def test_a_commit_that_weighs_a_design_is_a_decision_with_its_files():
    made = commit("Keep a ledger", DESIGN, "Tests: twelve new ones.")
    made["text"] = f"git add {ROOT}/cards.py tests/test_cards.py && {made['text']}"
    [one] = (one for one in observe(*unstored(made)) if one.kind == STEP.name)

    assert one.data["kind"] == "decision"
    assert (
        one.data["text"]
        == f"Keep a ledger (committed in shop on 2025-03-01)\n\n{DESIGN}\n\nFiles: `cards.py`"
    )


def test_an_answer_about_the_code_is_kept_with_its_question():
    assert found(*ANSWERED, prompt("Test it"), edit("tests/test_tax.py")) == [
        f"How does the checkout pick a tax rate? (answered in shop on 2025-03-01)\n\n{ANSWER}"
    ]


def test_an_answer_that_names_no_new_code_repeats_the_one_before():
    assert found(*ANSWERED, prompt("what decides the tax rate of digital goods?"), reply(ANSWER)) == found(
        *ANSWERED
    )


def test_a_requirement_that_was_built_is_kept_in_the_persons_words():
    done = "A refund is now capped at the captured amount."

    assert found(prompt(REQUIRED), edit("pay.py"), reply(done)) == [
        f"“{REQUIRED}” (required by the user in shop on 2025-03-01)\n\nDone at the time: {done}"
    ]


NOTHING = {
    "a design with no alternative": [commit("Keep a ledger", DESIGN.replace("rather than", "and"))],
    "tidying": [commit("Clean up the ledger", DESIGN)],
    "only a message": [commit("Warn about empty refunds", FAULT)],
    "an imagined fault": [commit("Guard refunds", "A caller that passed zero would crash, so check it.")],
    "no code named": [*EDITED, ok("pytest"), reply(REPORT["text"].replace("`", ""))],
    "an answer before a change": [*ANSWERED, prompt("Use the card's country"), edit("tax.py")],
    "a disputed answer": [*ANSWERED, prompt("No, that was last year")],
    "a guessed answer": [prompt(QUESTION), reply(f"Probably so: {ANSWER}")],
    "an answer that finds a bug": [prompt(QUESTION), reply(f"{ANSWER} That is a bug.")],
    "a question about the screen": [prompt("why does this pick the wrong tax rate?"), reply(ANSWER)],
    "an answer that dangles": [prompt(QUESTION), reply(f"The till does the same thing: {ANSWER}")],
    "general knowledge": [prompt(QUESTION), reply(ANSWER.replace("`rate_for` in tax.py", "`VAT` law"))],
    "a greeting": [prompt("how are you doing today?"), reply(ANSWER)],
    "a requirement never built": [prompt(REQUIRED), reply("Agreed.")],
    "a requirement taken back": [prompt(REQUIRED), edit("pay.py"), prompt("Undo it"), edit("pay.py")],
    "a quoted requirement": [prompt(f"The page says: {REQUIRED}"), edit("pay.py")],
    "an instruction": [prompt("You should never push refunds code straight to main"), edit("pay.py")],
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
    memory.rename_project("shop", "store")
    assert dream(transport, STEP, again=True) == []
    memory.forget(change.evidence[0].reference)
    assert memory.notes() == []
