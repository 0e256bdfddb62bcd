import pytest

from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.notes import Note
from backstory.model.projects import KnownProject, Place
from backstory.model.scopes import Caller


def said(text):
    return [{"id": "1", "session": "1", "text": text}]


def listed(transport):
    return transport.call("projects", list[KnownProject])


def test_a_rename_moves_notes_and_keeps_the_old_name(memory, transport):
    memory.record(said("Carts expire in a day"), project="shop")
    note = memory.remember("Prices are in cents", project="shop")

    transport.call("rename_project", KnownProject, project="shop", name="Web Store")

    paths = [version.path for version in transport.call("history", list[Note], id=note.id)]
    assert paths == ["projects/shop/prices-are-in-cents.md", "projects/web-store/prices-are-in-cents.md"]
    for name in ("shop", "Web Store"):
        assert memory.record(said("Carts expire in a day"), project=name).added == 0
    assert memory.remember("Prices are in cents", project="shop").id == note.id
    by_old_path = transport.call("remember", Note, text="VAT is included", path="projects/shop/vat.md")
    assert by_old_path.path == "projects/web-store/vat.md"
    assert listed(transport) == [KnownProject("Web Store", 1, 2, ("shop",))]


def test_a_rename_can_be_undone(memory, transport):
    memory.record(said("Carts expire in a day"), project="shop")
    transport.call("rename_project", KnownProject, project="shop", name="store")
    transport.call("rename_project", KnownProject, project="store", name="shop")
    assert listed(transport) == [KnownProject("shop", 1, 0, ("store",))]


def test_a_merge_keeps_both_of_what_clashes(memory, transport):
    for name in ("api", "web"):
        memory.record(said(f"The {name} is slow"), project=name)
        transport.call("remember", Note, text=f"Deploy the {name}", path=f"projects/{name}/ops/deploy.md")

    merged = transport.call("merge_projects", KnownProject, project="api", into="web")

    assert merged == KnownProject("web", 2, 2, ("api",))
    paths = {note.text: note.path for note in memory.notes()}
    assert paths["Deploy the web"] == "projects/web/ops/deploy.md"
    assert paths["Deploy the api"].startswith("projects/web/ops/deploy-")
    assert memory.record(said("The api is slow"), project="api").added == 0
    assert len(memory.search("slow", project="web", only_project=True, kind="turn")) == 2


def test_after_a_merge_one_projects_session_numbers_do_not_swallow_the_others(memory, transport):
    memory.record(said("The api is slow"), project="api")
    memory.remember("Deploy on Mondays", project="web")
    transport.call("merge_projects", KnownProject, project="api", into="web")
    assert memory.record(said("The web is slow"), project="web").added == 1


def test_a_renamed_repository_is_still_found_by_its_place(transport):
    place = Place("shop", "/code/shop", "git.example/team/shop")
    transport.call("remember", Note, text="Prices are in cents", project=place)
    transport.call("rename_project", KnownProject, project=place, name="store")

    assert transport.call("remember", Note, text="VAT is included", project=place).project == "store"
    other = Place("shop", "/other/shop", "git.example/rival/shop")
    assert transport.call("remember", Note, text="Prices are in euros", project=other).project == "rival-shop"


def test_two_projects_that_prove_to_be_one_repository_share_one_folder(memory, transport):
    transport.call("remember", Note, text="One", project=Place("old", "/code/old", root_commit="a" * 40))
    transport.call("remember", Note, text="Two", project=Place("new", "/code/new", "git.example/team/new"))
    both = Place("new", "/code/new", "git.example/team/new", "a" * 40)
    transport.call("remember", Note, text="Three", project=both)

    assert {note.path.rpartition("/")[0] for note in memory.notes(project="old")} == {"projects/new"}
    assert len(memory.notes(project="old")) == 3


@pytest.mark.parametrize(
    "names", [("my-app", "My App", "my.app"), ("x" * 80 + "a", "x" * 80 + "b"), ("!", "?")]
)
def test_names_with_one_slug_get_a_folder_each(memory, names):
    folders = [memory.remember("Prices are in cents", project=name).path.split("/")[1] for name in names * 2]
    assert len(set(folders)) == len(names)
    assert folders[: len(names)] == folders[len(names) :]


@pytest.mark.parametrize(
    ("operation", "arguments", "error"),
    [
        ("rename_project", {"project": "api", "name": "WEB"}, ConflictError),
        ("rename_project", {"project": "api", "name": "../x"}, InputError),
        ("rename_project", {"project": "nope", "name": "x"}, NotFoundError),
        ("merge_projects", {"project": "api", "into": "api"}, InputError),
        ("merge_projects", {"project": "api", "into": "nope"}, NotFoundError),
    ],
)
def test_a_refusal_changes_nothing(memory, transport, operation, arguments, error):
    notes = [memory.remember("Deploy on Mondays", project=name) for name in ("api", "web")]
    with pytest.raises(error):
        transport.call(operation, KnownProject, **arguments)
    assert {note.path for note in memory.notes()} == {note.path for note in notes}


def test_a_session_is_moved_by_its_owner_alone_and_stays_as_it_grows(memory, transport):
    memory.record(said("Carts expire in a day"), project="blog")
    assert memory.search("carts")[0].project == "blog"
    with pytest.raises(NotFoundError, match="no project"):
        transport.call("move_session", KnownProject, session="1", into="shpo")
    with pytest.raises(InputError, match="another's"):
        transport.acting_for(Caller(owner="other")).call("move_session", object, session="1", into="blog")

    transport.call("move_session", KnownProject, session="1", into=Place("shop", "/shop"))
    memory.record([{"id": "2", "session": "1", "text": "Full carts last a week"}], project="blog")

    assert len(memory.search("carts", project="shop", only_project=True)) == 2
    assert {project.name: project.sessions for project in listed(transport)} == {"blog": 0, "shop": 1}
