import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.model.projects import Place
from backstory.repositories.checkout import checkout_around
from backstory.repositories.places import locate

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX paths")


def git(folder, *arguments):
    options = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "protocol.file.allow=always",
    ]
    command = ["git", *options, "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, message, *options):
    git(folder, "commit", "--allow-empty", "-m", message, *options)
    return git(folder, "rev-parse", "HEAD")


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main")
    root = commit(folder, f"Start {folder}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return root


@pytest.fixture(autouse=True)
def own_cache(home, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my checkout"


@pytest.fixture
def shop(folder):
    root = repository(folder, "git@github.com:acme/shop.git")
    commit(folder, "Go on")
    return Place("shop", str(folder), "github.com/acme/shop", root, branch="main")


@posix_only
def test_subfolders_links_and_deleted_subfolders_are_the_repository(shop, folder, tmp_path):
    (folder / "src").mkdir()
    (tmp_path / "link").symlink_to(folder / "src")
    for path in (folder, folder / "src", tmp_path / "link", folder / "gone/deep", folder / ".git/refs"):
        assert locate(str(path)) == shop


def test_a_moved_clone_keeps_its_aliases(shop, folder, tmp_path):
    locate(str(folder))
    moved = folder.rename(tmp_path / "moved")
    assert locate(str(moved)) == replace(shop, folder=str(moved))


def test_a_worktree_has_the_same_aliases_even_on_an_orphan_branch(shop, folder, tmp_path):
    tree = tmp_path / "tree"
    git(folder, "worktree", "add", tree)
    git(tree, "checkout", "--orphan", "docs/pages")
    commit(tree, "Pages")
    assert locate(str(tree)) == replace(shop, worktree=str(tree), branch="docs/pages")


def test_a_worktree_that_git_forgot_still_belongs(shop, folder, tmp_path):
    git(folder, "worktree", "add", tmp_path / "tree")
    shutil.rmtree(folder / ".git/worktrees")
    place = locate(str(tmp_path / "tree"))
    assert (place.folder, place.remote, place.branch) == (shop.folder, shop.remote, None)


def test_worktrees_of_a_bare_clone_share_its_folder(shop, folder, tmp_path):
    git(tmp_path, "clone", "--bare", folder, "store.git")
    git(tmp_path / "store.git", "worktree", "add", tmp_path / "tree")
    assert locate(str(tmp_path / "tree")) == Place(
        "store", str(tmp_path / "store.git"), None, shop.root_commit, str(tmp_path / "tree"), "tree"
    )


def test_a_submodule_is_its_own_project(shop, folder, tmp_path):
    root = repository(tmp_path / "library")
    git(folder, "submodule", "add", tmp_path / "library", "lib")
    git(folder / "lib", "worktree", "add", tmp_path / "tree")
    assert locate(str(folder / "lib")) == Place("lib", str(folder / "lib"), None, root, branch="main")
    assert locate(str(tmp_path / "tree")).folder == str(folder / "lib")


def test_origin_comes_first_and_a_change_is_seen(folder):
    repository(folder)
    assert locate(str(folder), "https://host/a/recorded").remote == "host/a/recorded"
    git(folder, "remote", "add", "fork", "https://host/a/fork#x")
    assert locate(str(folder), "https://host/a/recorded").remote == "host/a/fork"
    git(folder, "remote", "add", "origin", "https://me:pw@host/a/first")
    assert locate(str(folder)).remote == "host/a/first"


def test_the_root_follows_first_parents(shop, folder, tmp_path):
    repository(tmp_path / "other")
    git(folder, "pull", "--no-rebase", "--no-edit", "--allow-unrelated-histories", tmp_path / "other")
    assert locate(str(folder)) == shop


def test_a_shallow_clone_has_no_root_until_it_is_deepened(shop, folder, tmp_path):
    git(tmp_path, "clone", "--depth=1", folder.as_uri(), "thin")
    assert locate(str(tmp_path / "thin")) == Place("thin", str(tmp_path / "thin"), branch="main")
    git(tmp_path / "thin", "fetch", "--unshallow")
    assert locate(str(tmp_path / "thin")).root_commit == shop.root_commit


def test_the_root_is_never_stale(tmp_path):
    git(tmp_path, "init", "-b", "main")
    assert locate(str(tmp_path)).root_commit is None
    assert commit(tmp_path, "First") == locate(str(tmp_path)).root_commit
    assert commit(tmp_path, "Better", "--amend") == locate(str(tmp_path)).root_commit
    (tmp_path / ".git").rename(tmp_path / "old")
    assert repository(tmp_path) == locate(str(tmp_path)).root_commit


def test_a_warm_call_needs_no_git_and_knows_the_branch(shop, folder, monkeypatch):
    for number in range(100):
        git(folder, "commit", "--allow-empty", "-m", str(number))
    locate(str(folder))
    git(folder, "switch", "-c", "fix/é")
    commit(folder, "More")
    monkeypatch.setenv("PATH", "")
    assert locate(str(folder)) == replace(shop, branch="fix/é")


def test_a_detached_head_has_a_branch_only_in_a_rebase(shop, folder):
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, "rebase", "--exec", "false", "HEAD~1")
    assert locate(str(folder)).branch == "main"
    git(folder, "rebase", "--quit")
    assert locate(str(folder)).branch is None


def test_without_git_only_the_root_is_missing(shop, folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert locate(str(folder)) == replace(shop, root_commit=None)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a folder away")
def test_when_git_distrusts_the_owner_only_the_root_is_missing(shop, folder):
    os.chown(folder, 12345, 12345)
    assert locate(str(folder)) == replace(shop, root_commit=None)


def test_variables_of_a_git_hook_are_ignored(shop, folder, tmp_path, monkeypatch):
    repository(tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    assert locate(str(folder)) == shop


def test_a_corrupt_or_unwritable_cache_does_no_harm(shop, folder, home, monkeypatch):
    locate(str(folder))
    [entry] = (home / "cache/backstory/roots").iterdir()
    entry.write_bytes(entry.read_bytes()[:-5])
    assert locate(str(folder)) == shop
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))
    assert locate(str(folder)) == shop


def test_dotfiles_do_not_swallow_the_home_folder(home):
    root = repository(home, "git@host:me/dotfiles")
    (home / "notes").mkdir()
    assert locate(str(home)).root_commit == root
    assert locate(str(home / "notes")) == Place("notes", str(home / "notes"))


def test_nor_does_a_repository_above_the_home_folder(tmp_path, monkeypatch):
    repository(tmp_path, "git@host:me/machine")
    (notes := tmp_path / "me/notes").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(notes.parent))
    assert (locate(str(notes)).remote, checkout_around(notes)) == (None, None)


@pytest.mark.parametrize("holder", ["/.worktrees", "/.claude/worktrees", "-worktrees", ".worktrees"])
def test_a_deleted_worktree_belongs_to_its_repository_even_when_that_is_gone(shop, folder, tmp_path, holder):
    tree = os.path.normpath(f"{folder}{holder}/fix")
    assert locate(f"{tree}/src") == replace(shop, worktree=tree, branch=None)
    folder.rename(tmp_path / "moved")
    assert locate(f"{tree}/src") == Place(folder.name, str(folder), worktree=tree)


def test_a_deleted_clone_inside_another_is_known_by_its_recorded_remote(shop, folder):
    assert locate(str(folder / "gone"), "git@host:a/lib") == Place("lib", str(folder / "gone"), "host/a/lib")
    assert locate(str(folder / "gone"), "https://github.com/acme/shop") == shop


@posix_only
@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("/gone/shop/", Place("shop", "/gone/shop")),
        ("c:/Users/me/app", Place("app", "C:\\Users\\me\\app")),
        ("C:\\app\\.worktrees\\x", Place("app", "C:\\app", worktree="C:\\app\\.worktrees\\x")),
        ("\\\\server\\share\\app", Place("app", "\\\\server\\share\\app")),
        ("/Users/me/.codex/worktrees/1a2b/app", Place("app", "/Users/me/.codex/worktrees/1a2b/app")),
        ("-lab/worktrees", Place("worktrees", "-lab/worktrees")),
        ("", Place("unknown")),
    ],
)
def test_a_folder_that_is_not_here_is_still_a_place(shop, folder, monkeypatch, path, place):
    monkeypatch.chdir(folder)
    assert locate(path) == place


PARTS = [
    "/",
    "\\",
    "C:",
    "~",
    "..",
    "gone",
    ".worktrees",
    "x-worktrees",
    "\0",
    "\ud800",
    "\udc80",
    "é" * 200,
    "@",
]
paths = st.lists(st.sampled_from(PARTS), max_size=10).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(paths, paths)
def test_any_text_gives_a_place_that_can_be_stored(path, remote):
    place = locate(path, remote)
    assert place.name
    assert b"\0" not in f"{place.name}{place.folder}{place.remote}{place.worktree}".encode()
