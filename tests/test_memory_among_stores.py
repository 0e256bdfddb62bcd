"""A program is bound by the user's settings and the project's spec, as a command is."""

import subprocess

import pytest

from backstory import BackstoryError, InputError, Memory, NotFoundError

SETTINGS = """
[stores.work]
folders = ["~/work"]
attach = ["handbook"]

[stores.handbook]
path = "~/handbook"
read_only = true
"""


@pytest.fixture
def shop(home):
    (home / "backstory").mkdir()
    (home / "backstory/settings.toml").write_text(SETTINGS, encoding="utf-8")
    with Memory.open(home / "handbook") as handbook:
        handbook.remember("Deploys need two approvals")
    subprocess.run(["git", "init", "--quiet", home / "work/shop"], check=True)
    return home / "work/shop"


def test_the_current_folder_chooses_the_store_and_its_attachments(shop, home, monkeypatch):
    monkeypatch.chdir(shop)
    with Memory.open() as work:
        work.remember("Deploys go to Fly.io")
        assert [hit.store for hit in work.search("deploys")] == ["work", "handbook"]

    with Memory.open(at=home) as private, Memory.open(home / "backstory") as by_folder:
        assert private.notes() == by_folder.notes() == []
    with Memory.open(at=home, store="work") as named:
        assert len(named.notes()) == 1


def test_a_read_only_store_refuses_and_an_unknown_one_is_named(shop):
    with Memory.open(store="handbook") as handbook, pytest.raises(BackstoryError, match="read-only"):
        handbook.remember("Deploys need none")
    with pytest.raises(NotFoundError, match="private, work, handbook"), Memory.open(store="wrok") as unknown:
        unknown.notes()


def test_a_mistyped_working_folder_does_not_lead_to_the_private_store(shop):
    with pytest.raises(InputError, match="no such folder"):
        Memory.open(at=shop.with_name("shpo"))


def test_the_spec_of_the_working_folder_applies(shop):
    (shop / "backstory.toml").write_text('policy = "review"\n', encoding="utf-8")

    with Memory.open(at=shop) as memory:
        assert memory.remember("Deploys go to Fly.io", author="agent").status == "pending"
