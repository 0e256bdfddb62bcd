def test_the_board(run):
    assert "backstory tasks add" in run("tasks").err
    id = run("tasks", "add", "Add [refunds]", "--next", "Read the API", "--project", "shop", "--json").json[
        "id"
    ]

    assert run("tasks", "--json", "claim", id, "--holder", "ada").json["task"]["holder"] == "ada"
    assert "held by ada" in run("tasks", "claim", id).err
    run("tasks", "update", id, "--blocker", "No key")
    board = run("tasks").out
    assert all(part in board for part in ("Blocked", "held by ada", "Add [refunds]", "blocked by: No key"))
    assert run("tasks", "list", "--project", "shop").out == board
    assert run("tasks", "update", id).status == 2
    assert run("tasks", "update", id, "--blocker", "", "--json").json["task"]["state"] == "doing"
    assert run("tasks", "release", id, "--json").json["task"]["holder"] is None
    run("tasks", "finish", id)
    assert run("tasks", "--json").json == []
    assert "blocked · held by ada\n  next: Read the API\n  blocked by: No key" in run("history", id).out
    assert [note["task"]["state"] for note in run("tasks", "--all", "--json").json] == ["done"]


def test_a_wrap_up_and_its_outcomes(run):
    words = ("--done", "Refunds work", "--learned", "Clear the cache", "--next", "Ship", "--project", "shop")
    lesson, task = run("wrap-up", *words, "--json").json["notes"]

    assert task["id"] in run("wrap-up", *words).out
    assert "Completed: Refunds work" in run("brief", "--project", "shop").out
    assert "-0.3" in run("outcome", lesson["id"], "FAILED").out
    assert "no longer offered" in run("outcome", lesson["id"], "failed").err
    assert "empty" in run("wrap-up").err
