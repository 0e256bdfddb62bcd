from contextlib import closing

import pytest

from backstory.model.projects import Place
from backstory.store.database import Store
from backstory.store.projects import ensure_project, find_project

SHOP = Place("shop", "/work/shop", "git.example/acme/shop", "aaa")


@pytest.fixture
def connection(tmp_path):
    with closing(Store(tmp_path)) as store, store.write() as opened:
        yield opened


@pytest.mark.parametrize(
    "same",
    [
        Place("moved", "/elsewhere/moved", None, "aaa"),
        Place("shop", "/shallow/shop", "git.example/acme/shop", None),
        Place("renamed", "/work/shop", "git.example/acme/renamed", "aaa"),
        Place("shop", "/work/shop", "git.example/new-owner/shop"),
        Place("shop", "/work/shop"),
        Place("src", "/work/shop/gone/src"),
    ],
)
def test_one_repository_is_one_project_wherever_it_lies(connection, same):
    shop = ensure_project(connection, SHOP)
    assert find_project(connection, same) == ensure_project(connection, same) == shop


@pytest.mark.parametrize(
    ("other", "name"),
    [
        (Place("shop", "/clients/shop", "git.example/other/shop", "bbb"), "other-shop"),
        (Place("shop", "/work/shop", None, "bbb"), "work-shop"),
        (Place("blog", "/work/shop", "git.example/acme/blog"), "blog"),
        (Place("shop", "C:\\old\\shop"), "old-shop"),
        (Place("vendored", "/work/shop/vendored", None, "ccc"), "vendored"),
    ],
)
def test_another_repository_is_another_project_whatever_its_folder(connection, other, name):
    shop = ensure_project(connection, SHOP)
    assert find_project(connection, other) is None
    assert ensure_project(connection, other).name == name
    assert find_project(connection, SHOP) == shop


def test_a_plain_folder_does_not_swallow_the_folders_in_it(connection):
    ensure_project(connection, Place("work", "/work"))
    assert ensure_project(connection, Place("scratch", "/work/scratch")).name == "scratch"


def test_a_folder_that_becomes_a_repository_keeps_its_project(connection):
    plain = ensure_project(connection, Place("shop", "/work/shop"))
    assert ensure_project(connection, SHOP) == plain


def test_two_projects_that_prove_to_be_one_are_joined(connection):
    by_remote = ensure_project(connection, Place("shop", "/a/shop", SHOP.remote))
    ensure_project(connection, Place("shop", "/work/shop"))

    ensure_project(connection, SHOP)

    assert find_project(connection, "/work/shop") == by_remote
    assert find_project(connection, "work-shop") == find_project(connection, "shop")


def test_a_project_is_found_by_name_remote_or_folder(connection):
    named = ensure_project(connection, "shop")
    ensure_project(connection, SHOP)
    ways = ["shop", SHOP.remote, "/work/shop", "/work/shop/src"]
    assert [find_project(connection, way) for way in ways] == [named] * 4
