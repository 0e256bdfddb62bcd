from contextlib import closing
from dataclasses import replace

import pytest

from backstory.local.commits import take_repositories
from backstory.model.notes import Evidence
from backstory.store.claims import note_made_at
from backstory.store.database import Store
from tests.repositories.working import on

APART = ["from branch tax, which was not merged"]


@pytest.fixture
def forked(shop):
    """Two commits on `tax`, and one on main since."""
    shop.git("checkout", "-q", "-b", "tax")
    shop.say("Levies are worked out per line", on(2, 9), branch="tax")
    shop.commit({"src/tax.py": "RATE = 20\n\ndef levy(x):\n    return x\n"}, on(2), "Begin on duties")
    shop.commit({"src/tax.py": "RATE = 20\n\ndef levy(x):\n    return x * RATE\n"}, on(3))
    shop.git("checkout", "-q", "main")
    shop.commit({"README.md": "A shop.\n"}, on(4))
    return shop


def merge(shop, way):
    if way == "merge":
        shop.git("merge", "-q", "--no-edit", "tax", at=on(5))
    elif way == "rebase":
        shop.git("cherry-pick", "main..tax", at=on(5))
    else:
        shop.git("merge", "-q", "--squash", "tax")
        shop.commit({}, on(5))


@pytest.mark.backends("sqlite", "postgres")
def test_unmerged_work_is_labelled_on_other_branches_only(forked):
    [hit] = forked.search("levies", explain=True)
    assert (list(hit.stale), hit.signals["unmerged"]) == (APART, -1.5)
    assert forked.shown(forked.remember("Per line", evidence=[Evidence("turn", hit.id)])) == APART
    forked.git("checkout", "-q", "tax")
    assert forked.marks("Levies") == []
    forked.git("checkout", "-q", "-b", "on-top")
    assert forked.marks("Levies") == []


@pytest.mark.parametrize(
    ("way", "surveyed_before"),
    [("merge", False), ("rebase", False), ("squash", False), ("squash", True), (None, False)],
)
def test_any_way_of_merging_counts_after_the_branch_is_deleted(forked, way, surveyed_before):
    if surveyed_before:
        assert forked.marks("Levies") == APART
    if way:
        merge(forked, way)
        forked.commit({"src/tax.py": "def rewritten(): ...\n"}, on(6))
    forked.git("branch", "-q", "-D", "tax")

    assert forked.marks("Levies") == ([] if way else APART)


@pytest.mark.parametrize("way", ["merge", "squash"])
def test_only_the_work_that_went_on_after_a_merge_is_labelled(forked, way):
    merge(forked, way)
    forked.git("checkout", "-q", "tax")
    forked.say("Refunds carry no duty", on(6, 9), branch="tax")
    forked.commit({"src/refunds.py": "def refund():\n    return 0\n"}, on(6))
    forked.git("checkout", "-q", "main")

    assert (forked.marks("Levies"), forked.marks("Refunds")) == ([], APART)


def test_the_trunk_and_a_branch_that_git_never_saw_are_not_labelled(forked):
    forked.say("Postage is flat", on(4), branch="main")
    forked.say("Vouchers never expire", on(4), branch="made-elsewhere")
    forked.git("checkout", "-q", "tax")
    assert (forked.marks("Postage"), forked.marks("Vouchers")) == ([], [])


def test_a_commit_message_of_an_unmerged_branch_is_labelled(forked):
    forked.git("checkout", "-q", "tax")
    take_repositories(forked.transport, forked.settings, [forked.top])
    forked.git("checkout", "-q", "main")
    assert forked.marks("Begin on duties") == APART


def test_a_note_made_on_the_branch_is_labelled_until_it_is_also_made_on_the_trunk(forked, home):
    forked.git("checkout", "-q", "tax")
    note, place = forked.remember("Duty is a fifth"), forked.place
    forked.git("checkout", "-q", "main")
    for branch, expected in (("tax", APART), ("main", [])):
        with closing(Store(home / "backstory")) as store, store.write() as connection:
            note_made_at(connection, note, replace(place, branch=branch), on(4))
        assert forked.shown(note) == expected
