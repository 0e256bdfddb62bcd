"""What a page says that a session did, and when one session is a piece of work."""

import pytest

from backstory.dream import explanations
from backstory.dream.themes import STEP
from backstory.dream.themes.accounts import Account
from backstory.dream.themes.sittings import is_substantial, is_worth_a_theme
from backstory.dream.themes.summary import summary_of
from tests.dream.dreaming import SQLITE, dream
from tests.dream.themes.histories import themes
from tests.dream.worklog import commit, edit, prompt, reply, unstored, work

ASK = "Let customers pay with a gift card"
NOW = "Checkout now takes the balance of a gift card first."
REPORT = reply(
    f"All tests pass.\n\n## Changes\n\n- `cards.py` - the model\n- {NOW}\n\nYou will see:\n```\n5\n```"
)
EDITS = [edit("cards.py")] * 6
PLAN = {
    "form": "plan",
    "text": "# Plan: Gift cards\n\n## Context\n\nShops want to sell vouchers.\n\n## Steps\n\n"
    + "- Add it\n" * 250,
}
WHY = "Shops asked for it."
TWO_COMMITS = [
    prompt(ASK),
    *EDITS,
    commit("Redeem gift cards", WHY),
    *EDITS,
    commit("Expire unused balances", WHY),
]


def account(*lines):
    return Account(*unstored(*lines), ())


def told(*lines):
    return [[f"{label}: {text}" for label, (text, _) in deed.lines] for deed in account(*lines).deeds]


def test_each_request_has_its_own_outcome_and_a_repeated_report_is_not_it():
    later = reply(f"{REPORT['text']}\n- Unused balances now expire after three years.")

    assert told(
        *(prompt("What does the ledger table hold?"), reply("One row for each payment.")),
        *(prompt(ASK), *EDITS, REPORT),
        *(prompt("Make unused balances expire"), *EDITS, later),
        *(prompt("fix the lint errors"), *EDITS, reply("Renamed the shadowed variable.")),
    ) == [
        [f"Asked: {ASK}", f"Reached: {NOW}"],
        ["Asked: Make unused balances expire", "Reached: Unused balances now expire after three years."],
    ]


@pytest.mark.parametrize(
    "lines",
    [
        [prompt("yes, do that"), *EDITS, REPORT],
        [prompt(ASK), *EDITS, reply(f"{REPORT['text']}\nThe last change breaks two integration tests.")],
        [prompt(ASK), *EDITS, REPORT, prompt("Please revert that"), *EDITS],
        [prompt(ASK), *EDITS, reply("Balances now live in cards.py."), prompt("Get rid of cards.py"), *EDITS],
    ],
)
def test_a_fragment_and_a_report_that_no_longer_holds_are_not_quoted(lines):
    assert "Reached" not in str(told(*lines))


def test_a_plan_is_told_with_how_things_were_and_what_was_built():
    parts = ["a ledger", "a form", "an expiry job", "a refund path", "an audit log"]
    report = reply("Done.\n\n" + "\n".join(f"- Added {part}" for part in parts))

    assert told(PLAN, *EDITS, report) == [
        [
            "Built to plan: Gift cards. Before this work: Shops want to sell vouchers.",
            "Reached: " + "; ".join(f"Added {part}" for part in parts),
        ]
    ]


def test_a_commit_speaks_for_the_exchanges_that_it_takes_in():
    made = commit("Redeem gift cards", "The balance goes\nfirst. Stripe gets the rest.")

    assert told(prompt(ASK), *EDITS, REPORT, prompt("commit"), made, made, commit("Bump stripe to 9")) == [
        ["Committed: Redeem gift cards. The balance goes first. Stripe gets the rest."]
    ]


def test_a_summary_tells_of_each_large_change_and_of_a_plans_aim():
    assert summary_of([account(*TWO_COMMITS)])[0] == "Redeem gift cards; Expire unused balances"
    assert (
        summary_of([account(PLAN, *EDITS, REPORT)])[0]
        == "Gift cards: Before this work: Shops want to sell vouchers"
    )


FAULT = "The bank rejects a refund of zero cents, so the order could not be cancelled."


@pytest.mark.parametrize(
    ("lines", "is_work"),
    [
        (TWO_COMMITS, True),
        ([PLAN, *EDITS, REPORT], True),
        ([PLAN | {"text": PLAN["text"][:200]}, *EDITS, REPORT], False),
        ([PLAN, *EDITS, REPORT, prompt("no, another way"), *EDITS, *EDITS], False),
        ([*EDITS, commit("Redeem gift cards"), *EDITS, commit("Expire unused balances")], False),
        ([*EDITS, commit("Rename the ledger", WHY), *EDITS, commit("Delete dead code", WHY)], False),
        ([PLAN | {"text": PLAN["text"].replace("Context", "Goal")}, *EDITS, commit("Add gift cards")], False),
        ([PLAN, reply("Shall I start?")], False),
        ([prompt(ASK), *EDITS, *EDITS, REPORT], False),
        ([*EDITS, *EDITS, commit("Redeem gift cards")], False),
        ([edit("cards.py"), commit("Redeem gift cards"), commit("Expire unused balances")], False),
        ([*EDITS, commit("Bump stripe to 9"), *EDITS, commit("chore: tidy the imports")], False),
        ([*EDITS, commit("Skip empty refunds", FAULT), *EDITS, commit("Void free orders", FAULT)], False),
    ],
)
def test_one_session_is_a_piece_of_work_with_a_plan_or_several_commits(lines, is_work):
    assert is_substantial(account(*lines)) == is_work


def test_small_requests_with_no_common_subject_make_no_theme():
    def asked(*requests):
        return [
            account(prompt(one), *EDITS, reply(f"Changed the page to {one.lower()}.")) for one in requests
        ]

    odd = ["Widen the basket button", "Sort invoices newest first", "Hide empty wish lists", "Round tax down"]

    assert not is_worth_a_theme(asked(*odd))
    assert is_worth_a_theme(asked(*(f"{one} for wholesale customers" for one in odd)))


def test_sessions_with_only_bare_commit_subjects_make_no_theme():
    bare = account(*EDITS, commit("Redeem gift cards"))
    explained = account(*EDITS, commit("Redeem gift cards", WHY))

    assert not is_worth_a_theme([bare, bare, explained])
    assert is_worth_a_theme([bare, explained, explained])


@SQLITE
def test_one_sessions_theme_is_joined_by_the_next_and_upkeep_makes_none(transport):
    def session(branch, *lines):
        work(transport, *(line | {"branch": branch} for line in lines))

    session("gift-cards", *TWO_COMMITS)
    for name in ("stripe", "redis", "django"):
        session(
            "bump-packages",
            prompt(f"An alert names {name}"),
            commit(f"Bump {name}"),
            reply("It is safe now."),
        )
    dream(transport, STEP)
    [alone] = themes(transport)
    session(
        "gift-cards", prompt("Let gift cards be topped up"), *EDITS, reply("A top-up adds to the balance.")
    )
    dream(transport, STEP)

    assert [(one.id, one.name, len(one.sessions)) for one in themes(transport)] == [
        (alone.id, "Gift cards", 2)
    ]
    assert dream(transport, STEP, again=True) == []


@SQLITE
def test_a_page_links_to_a_lesson_and_does_not_tell_it_again(transport, memory):
    fault = "The ledger rejects a gift card with no balance, so checkout failed to redeem it."
    lines = [*TWO_COMMITS, *EDITS, commit("Redeem empty gift cards", fault)]
    work(transport, *(line | {"branch": "gift-cards"} for line in lines))
    dream(transport, explanations.STEP, STEP)
    [theme] = themes(transport)
    page = memory.show(theme.id).note.text

    assert theme.notes[0] in page
    assert WHY in page
    assert fault not in page
