import pytest

from backstory.recall.briefs.instructions import WITHDRAWN
from tests.sessions import command, edit, prompt, reply, step, todo, under


def chatter(count):
    return [
        prompt(f"Rename the helper number {n} in the billing module to something short") for n in range(count)
    ]


def test_a_compacted_session_gets_its_work_back(desk):
    text = desk.restored(
        prompt("Add refunds. Never touch the ledger tables."),
        todo(("Model refunds", "completed"), ("Refund API", "in_progress"), ("Refund by SMS", "cancelled")),
        prompt("yes"),
        edit("src/pay.py"),
        command("ls src && cat src/pay.py | grep test"),
        command("cd /code/shop && uv run pytest -q 2>&1 | tail -3"),
        command("cd web && npm run build"),
        command("make lint | tail", output="src/pay.py:3:1: unused import"),
        reply("Now I'll write the route."),
    )

    assert "Goal at the start: Add refunds." in text
    assert ": Add refunds. Never touch the ledger tables.\n" in under(text, "own words")
    assert ": yes" in under(text, "own words")
    assert under(text, "Open work") == "- In progress: Refund API"
    assert under(text, "Finished") == "- Cancelled: Refund by SMS\n- Done: Model refunds"
    assert under(text, "Files in hand") == "- Changed: src/pay.py"
    assert under(text, "that worked") == "- `cd web && npm run build`\n- `uv run pytest -q`"
    assert under(text, "that failed").startswith("- `make lint`")


@pytest.mark.parametrize(
    "constraint",
    [
        "Never touch the ledger tables, e.g. ledger_v2.",
        "Don’t push to main.",
        "Can we not commit the docs folder?",
        "use pnpm",
        "No, I meant the staging database.",
        "不要修改数据库的迁移文件。",
    ],
)
def test_a_constraint_outlasts_newer_chatter_word_for_word(desk, constraint):
    padded = "The cart page has been slow for a while. " * 8 + constraint

    text = desk.restored(
        *chatter(30), prompt(padded), *chatter(60), prompt("Then export the report"), tokens=600
    )

    assert constraint in text
    assert "Then export the report" in text
    assert "Left out: prompts (" in text


def test_a_list_of_constraints_full_of_paths_is_kept(desk):
    rules = [f"- Never edit a/{n}.py, b/{n}.py, c/{n}.py" for n in range(9)]

    text = desk.restored(prompt("Add refunds"), prompt("\n".join(rules)), *chatter(80))

    assert " ".join(rules) in text


def test_a_plan_is_open_until_the_talk_moves_on(desk):
    begun = [step("plan", "# Cache the cart\n\n1. Add Redis\n2. Warm it"), edit("cart.py")]

    assert "Cache the cart. Add Redis; Warm it" in under(desk.restored(*begun), "Open work")
    assert "Open work" not in desk.restored(*begun, reply("The cart is cached."), prompt("Fix the logo"))


def test_a_wrapped_sentence_is_kept_whole(desk):
    wrapped = (
        "Whatever happens, you must never run the migration against\nthe production database before Friday."
    )

    text = desk.restored(prompt("Add refunds"), prompt(wrapped), *chatter(80), tokens=500)

    assert wrapped.replace("\n", " ") in text


@pytest.mark.parametrize("others", [0, 80])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Add a Redis cache.", "Never mind, the query is fast enough."),
        ("Always add a Redis cache.", "Forget the Redis cache."),
        ("Always update the changelog.", "I don't want the changelog any more."),
        ("Use npm.", "Use pnpm instead of npm."),
        ("Don't touch the migrations.", "You can touch the migrations now."),
        ("Always squash commits.", "Actually, don't squash commits."),
        ("Always update the changelog.", "We no longer need the changelog."),
    ],
)
def test_what_was_withdrawn_never_looks_live(desk, first, second, others):
    text = desk.restored(
        prompt("Speed up the cart"), prompt(first), prompt(second), *chatter(others), tokens=600
    )

    assert second in text
    assert text.count(first) == text.count(f"{WITHDRAWN} {first}]")
    assert others or first in text


@pytest.mark.parametrize(
    "later",
    [
        "Never mind the logo.",
        "Don't touch the migrations any more.",
        "Why did you touch the migrations?",
        "The login page doesn't load anymore.",
        "You can push now.",
        "Scratch that.",
    ],
)
def test_a_constraint_is_not_withdrawn_by_a_mere_mention(desk, later):
    text = desk.restored(prompt("Fix the header. Don't touch the migrations."), prompt(later))

    assert "Don't touch the migrations." in text
    assert f"{WITHDRAWN} Don't touch" not in text


@pytest.mark.parametrize(
    "later",
    [
        "Never skip the linter.",
        "Don't forget the linter.",
        "The linter no longer runs.",
        "You can run the linter now.",
    ],
)
def test_an_order_is_not_withdrawn_by_words_that_only_sound_like_it(desk, later):
    assert WITHDRAWN not in desk.restored(prompt("Always run the linter."), prompt(later))


def test_work_that_the_person_called_off_is_not_open(desk):
    text = desk.restored(
        prompt("Speed up the cart"),
        step("plan", "# Cache the cart\n\n1. Add Redis\n2. Warm it"),
        todo(("Add the Redis cache", "pending"), ("Index the orders table", "pending")),
        prompt("Skip the Redis cache. Scrap the plan."),
    )

    assert under(text, "Open work") == "- To do: Index the orders table"
    assert "Cancelled by the user: Add the Redis cache" in under(text, "Finished")
    assert "Cache the cart" in under(text, "Finished")


def test_a_last_yes_comes_with_its_question(desk):
    text = desk.restored(
        prompt("Speed up the cart"),
        reply("It is the join. Shall I add an index?"),
        prompt("yes"),
        reply("On it:"),
    )

    assert "The latest prompt answered: Shall I add an index?" in text
