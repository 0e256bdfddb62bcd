"""Notes and hits, checked against real repositories."""

import shutil
from datetime import timedelta

import pytest

from backstory.model.notes import Evidence, Note
from backstory.model.results import Detail, Hit
from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess
from tests.repositories.working import CART, Shop, on

ROUNDED = CART.replace("sum(items)", "round(sum(items))")
WITHOUT_COUPONS = CART.partition("def apply_coupon")[0]
COUPONS = CART[len(WITHOUT_COUPONS) :]

CHANGES = [
    ("Prices live in src/cart.py.", {"src/cart.py": None}, ["src/cart.py is gone"]),
    ("Prices live in cart.py:7", {"src/cart.py": ROUNDED}, ["src/cart.py has changed since"]),
    ("Prices live in src/cart.py", {"src/mail.py": None}, []),
    ("See src/cart.py", {"src/cart.py": None, "lib/basket.py": CART}, ["src/cart.py moved to lib/basket.py"]),
    ("cart_total never rounds", {"src/cart.py": ROUNDED}, ["cart_total has changed since"]),
    ("apply_coupon in src/cart.py can go negative", {"src/cart.py": ROUNDED}, []),
    (
        "`cart.apply_coupon()` can go negative",
        {"src/cart.py": WITHOUT_COUPONS},
        ["cart.apply_coupon is gone"],
    ),
    ("stripe.apply_coupon can go negative", {"src/cart.py": WITHOUT_COUPONS}, []),
    (
        "apply_coupon can go negative",
        {"src/cart.py": WITHOUT_COUPONS, "src/coupons.py": COUPONS},
        ["apply_coupon moved to src/coupons.py"],
    ),
    ("MAX_ITEMS is fifty", {"src/cart.py": CART.replace("50", "60")}, ["MAX_ITEMS has changed since"]),
    ("We should add src/tax.py with add_tax", {"src/tax.py": "def add_tax(): ...\n"}, []),
]


@pytest.mark.parametrize(
    ("way", "text", "change", "expected"),
    [("surveyed before, left uncommitted", *one) for one in CHANGES]
    + [("committed, surveyed only then", *CHANGES[at]) for at in (0, 3, 4, 5, 8)],
)
def test_a_note_says_what_became_of_its_code(shop, way, text, change, expected):
    note = shop.remember(text)
    if way.startswith("surveyed"):
        assert shop.shown(note) == []
        shop.write(change)
    else:
        shop.commit(change)

    assert shop.shown(note) == expected


def test_old_turns_are_checked_against_the_log(shop):
    shop.say("cart_total is wrong for refunds", on(2))
    shop.say("apply_coupon is fine for vouchers", on(2))
    shop.commit({"src/cart.py": ROUNDED, "src/mail.py": None}, on(3))
    shop.say("cart_total is right for pennies", on(4))
    shop.say("we dropped src/mail.py for good", on(4))

    found = [shop.marks(word) for word in ("refunds", "vouchers", "pennies", "dropped")]
    assert found == [["cart_total has changed since"], [], [], []]


@pytest.mark.backends("sqlite", "postgres")
def test_a_stale_hit_ranks_lower_by_a_named_signal(shop):
    shop.remember("Receipts are formatted in src/cart.py")
    shop.remember("Receipts are formatted in src/mail.py")
    unmapped = shop.transport.call("search", list[Hit], query="receipts", project=shop.place, explain=True)
    first, second = shop.search("receipts", explain=True)
    assert [(one.id, one.signals.keys()) for one in unmapped] == [
        (one.id, one.signals.keys()) for one in (first, second)
    ]

    shop.write({first.text.split()[-1]: None})

    sound, stale = shop.search("receipts", explain=True)
    assert (sound.id, sound.stale, sound.signals["stale"]) == (second.id, (), 0)
    assert (stale.id, stale.signals["stale"]) == (first.id, -2)
    assert stale.score == pytest.approx(first.score - 2, abs=0.01)
    assert [hit.id for hit in shop.search("receipts", limit=1)] == [second.id]
    assert [note.id for note in shop.transport.call("notes", list[Note], stale=True)] == [first.id]


@pytest.mark.parametrize("surveyed_before", [True, False])
def test_a_sessions_own_edit_is_no_change_since(shop, surveyed_before):
    shop.say("make cart_total in src/cart.py round pennies", on(2, 9), session="own")
    shop.edit("src/cart.py", on(2, 10), session="own")
    if surveyed_before:
        shop.freshen()
    shop.commit({"src/cart.py": ROUNDED}, on(4))
    assert shop.marks("pennies") == []
    turns = shop.transport.call("show", Detail, id="own").turns
    assert shop.transport.call("show", Detail, id=turns[1].id).stale == ()

    shop.commit({"src/cart.py": CART.replace("sum(items)", "0")}, on(5))

    assert shop.marks("pennies") == ["cart_total has changed since"]
    assert shop.transport.call("show", Detail, id=turns[1].id).stale == ("src/cart.py has changed since",)


@pytest.mark.parametrize(("day", "expected"), [(4, []), (20, ["cart_total has changed since"])])
def test_an_edit_that_was_given_up_long_ago_hides_no_change(shop, day, expected):
    shop.edit("src/cart.py", on(2), session="given up")
    shop.say("cart_total keeps pennies", on(day))
    shop.commit({"src/cart.py": ROUNDED}, on(25))
    assert shop.marks("pennies") == expected


def test_committing_or_restoring_what_a_note_saw_is_no_change(shop):
    shop.write({"src/cart.py": ROUNDED})
    note = shop.remember("It rounds", evidence=[Evidence("file", "src/cart.py")])
    shop.commit({})
    assert shop.shown(note) == []
    shop.write({"src/cart.py": CART})
    assert shop.shown(note) == ["src/cart.py has changed since"]
    shop.git("checkout", "--", ".")
    assert shop.shown(note) == []


def test_renames_are_followed_to_their_end(shop):
    note = shop.remember("Prices live in src/cart.py")
    later = note.time + timedelta(seconds=1)  # a commit's time has whole seconds only
    shop.commit({"src/cart.py": None, "src/basket.py": CART}, later)
    shop.commit({"src/basket.py": None, "src/order.py": ROUNDED}, later)
    assert shop.shown(note) == ["src/cart.py moved to src/order.py and has changed"]


def test_a_name_that_fits_several_files_marks_nothing(shop):
    shop.commit({"old/cart.py": CART}, on(2))
    note = shop.remember("cart.py has cart_total")
    shop.write({"old/cart.py": None})
    assert shop.shown(note) == []


def test_an_absent_repository_marks_nothing_until_it_is_back(shop, tmp_path):
    note = shop.remember("Prices live in src/cart.py")
    shop.write({"src/cart.py": None})
    assert shop.shown(note) == ["src/cart.py is gone"]
    shutil.move(shop.top, tmp_path / "away")
    assert shop.shown(note) == []
    shutil.move(tmp_path / "away", shop.top)
    assert shop.shown(note) == ["src/cart.py is gone"]


def test_each_worktree_is_checked_against_its_own_files(shop, tmp_path):
    note = shop.remember("Prices live in src/cart.py")
    shop.git("worktree", "add", "-q", "-b", "trial", tmp_path / "trial")
    trial = Shop(tmp_path / "trial", shop.transport)
    trial.write({"src/cart.py": None})
    assert (trial.shown(note), shop.shown(note)) == (["src/cart.py is gone"], [])


def test_one_persons_checkout_marks_nothing_for_another(shop, home):
    note = shop.remember("Prices live in src/cart.py")
    shop.write({"src/cart.py": None})
    assert shop.shown(note)
    other = InProcess.open(home / "backstory", Caller(owner="kim"), models="none")
    assert other.call("show", Detail, id=note.id).stale == ()
    other.close()
