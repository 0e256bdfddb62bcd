import json

import pytest
from jsonschema import Draft202012Validator

from backstory import InputError, Memory
from backstory.operations.context import ON_THIS_MACHINE, OPERATIONS
from backstory.server.team.offers import CLOSED, OFFERS
from backstory.server.team.openapi import description


def test_every_operation_is_either_offered_or_closed_on_purpose():
    assert sorted(OPERATIONS) == sorted([*OFFERS, *CLOSED]), "Classify it in server/team/offers.py."
    assert ON_THIS_MACHINE.isdisjoint(OFFERS)


def test_a_closed_operation_has_no_route_even_for_an_admin(served, home):
    http = served.http(served.key(admin=True))

    replies = [http.post(f"/v1/{name}", json={"path": str(home / "out")}) for name in CLOSED]

    assert {reply.status_code for reply in replies} <= {404, 405}
    assert not (home / "out").exists()


def test_the_description_is_true_of_a_reply(served):
    http = served.http(served.key())
    described = http.get("/openapi.json").json()
    route = described["paths"]["/v1/remember"]["post"]

    def fits(part, value):
        schema = part["content"]["application/json"]["schema"] | {"components": described["components"]}
        return Draft202012Validator(schema).is_valid(value)

    good, bad = {"text": "Deploys go to Fly.io", "kind": "decision"}, {"text": "x", "kind": "rumour"}
    assert fits(route["requestBody"], good) and not fits(route["requestBody"], bad)
    assert fits(route["responses"]["200"], http.post("/v1/remember", json=good).json())
    assert fits(described["components"]["responses"]["422"], http.post("/v1/remember", json=bad).json())
    assert route["summary"].startswith("Save a note.")
    assert {f"/v1/{name}" for name in OFFERS} < described["paths"].keys()


def test_the_description_has_no_name_of_pythons():
    assert "backstory__" not in json.dumps(description())


def test_each_operation_describes_itself():
    assert [name for name in OFFERS if not OPERATIONS[name].__doc__] == []


def test_a_code_map_without_a_project_or_a_folder_says_what_to_give(served):
    with Memory.open(served.url, key=served.key()) as memory, pytest.raises(InputError, match="`at`"):
        memory.code_map()


def test_no_reply_gives_a_path_of_the_servers(served, home, memory):
    memory.export(home / "mine.jsonl")
    http = served.http(served.key("me"))
    note = http.post("/v1/remember", json={"text": "Staging is slow"}).json()

    status, erased = http.post("/v1/status"), http.post("/v1/forget", json={"id": note["id"]})

    assert (status.json()["store"], erased.json()["notes"]) == ("private", 1)
    assert str(home) not in status.text + erased.text
