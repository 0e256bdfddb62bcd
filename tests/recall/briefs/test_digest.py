import pytest

from tests.sessions import command, edit, prompt, reply, step, todo

LOG = "❯ make test\nok   shop/cart   0.2s\nerror: card declined in checkout_test.go\nexit status 1"


def test_a_digest_says_what_was_asked_investigated_completed_and_is_next(desk):
    digest = desk.digest(
        prompt("hi"),
        reply("Hello! How can I help?"),
        prompt("Add refunds to the checkout"),
        reply("Let me check the payment code."),
        step("read", files=("/code/shop/src/pay.py", "/code/shop/src/cart.py")),
        edit("src/pay.py"),
        step("edit", files=("/tmp/try.py",)),
        reply("Refunds are written. Shall I commit?"),
        prompt("yes"),
        command("git add . && git commit -m \"$(cat <<'EOF'\nAdd refunds\n\nWhy.\nEOF\n)\""),
        command('git commit -m "Never happened"', exit_code=1),
        reply(
            "Done! **Refunds** work in /code/shop/src/pay.py.\n\n## Next steps\n- Email a receipt\n\nPush it?"
        ),
    )

    assert (digest.asked, digest.last_asked) == ("Add refunds to the checkout", "")
    assert (digest.investigated, digest.changed) == (("src/cart.py",), ("src/pay.py",))
    assert (digest.completed, digest.outcome) == (("Add refunds",), "Refunds work in src/pay.py.")
    assert (digest.next, digest.question, digest.unfinished) == (("Email a receipt",), "Push it?", False)


@pytest.mark.parametrize(
    "last", ["yes", "continue", "2", "Excellent work, thank you!", "ok, commit and push", LOG, "继续"]
)
def test_the_last_ask_is_one_that_names_the_work(desk, last):
    digest = desk.digest(
        prompt("Add refunds"), prompt("Round totals to cents"), prompt(last), reply("It rounds.")
    )

    assert digest.last_asked == "Round totals to cents"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\\n"])
@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        (
            f"{LOG}\n\ncan you fix this?",
            "[pasted: error: card declined in checkout_test.go] can you fix this?",
        ),
        (f"Why this?\n```\n{LOG}\n```", "Why this? [pasted: error: card declined in checkout_test.go]"),
    ],
)
def test_a_pasted_log_is_cut_to_its_error(desk, typed, asked, line_end):
    assert desk.digest(prompt(typed.replace("\n", line_end))).asked == asked


def test_commentary_and_an_answer_to_an_earlier_request_are_no_outcome(desk):
    digest = desk.digest(
        prompt("Add refunds"),
        reply("Refunds work."),
        prompt("Now add vouchers"),
        todo(("Model vouchers", "completed"), ("Redeem vouchers", "in_progress"), ("Gift wrap", "cancelled")),
        reply("Let me check the schema."),
    )

    assert (digest.outcome, digest.unfinished, digest.last_words) == ("", True, "Let me check the schema.")
    assert (digest.completed, digest.next) == (("Model vouchers",), ("Redeem vouchers",))


def test_a_subagents_report_is_not_the_sessions_outcome(desk):
    digest = desk.digest(
        prompt("Add refunds"), reply("Refunds work."), step("reply", "I saw 3 files.", thread="a")
    )

    assert digest.outcome == "Refunds work."


def test_a_long_session_keeps_its_first_ask_and_its_end(desk):
    middle = [
        turn for n in range(400) for turn in (prompt(f"Rename column {n}"), reply(f"Column {n} renamed."))
    ]

    digest = desk.digest(prompt("Tidy the schema"), *middle)

    assert (digest.asked, digest.last_asked) == ("Tidy the schema", "Rename column 399")
    assert digest.outcome == "Column 399 renamed."
