"""Short, seeded runs. docs/architecture.md has the commands for long ones."""

import json
import os
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest
from pydantic_core import to_json

from backstory.model.access import Grant
from backstory.model.notes import Note
from backstory.server.team.calls import Calls
from backstory.server.team.faults import Refusal
from backstory.server.team.limits import arguments_in
from backstory.server.team.offers import OFFERS
from backstory.server.team.openapi import description
from backstory.server.team.rights import seat_for
from backstory.server.team.team import Team
from backstory.settings import Settings
from tests.turns import turn


def test_no_request_gives_a_5xx_or_a_reply_that_is_not_described(served, tmp_path):
    http = served.http(key := served.key(admin=True))
    http.post("/v1/record", json={"turns": [turn("Staging shares the billing database")], "project": "0"})
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json", "-c", checks]
    command += ["-H", f"Authorization: Bearer {key}", "--phases", "fuzzing", "--seed", "1", "--no-shrink"]
    command += ["-n", os.environ.get("FUZZ_EXAMPLES", "2"), "--suppress-health-check", "all"]

    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    assert run.returncode == 0, run.stdout[-4000:] + run.stderr
    counted = http.get("/metrics").text
    assert [name for name in OFFERS if f'route="/v1/{name}"' not in counted] == []


AWKWARD = {
    "string": [
        "",
        " ",
        "shop",
        "shop",
        "0",
        "\0",
        "\ud800",
        "../..",
        "%",
        "é" * 3000,
        "shared/a.md",
        "/",
        "a b",
    ],
    "date-time": [
        "0001-01-01T00:00:00+23:00",
        "9999-12-31T23:59:59-23:00",
        "0001-01-01",
        "9999-12-31",
        "2026-03-02",
    ],
    "integer": [0, 1, 1, 2, 500, -1, 2**31, 2**63, 10**400],
    "number": [0, 0.5, -1, 1e308],
    "boolean": [True, False],
    "null": [None],
}


def awkward(schema, random, ids, name=""):
    """A value of the right shape, which gets further into an operation than a random one."""
    if "$ref" in schema:
        schema = description()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return awkward(random.choice(schema["anyOf"]), random, ids, name)
    if "enum" in schema or "const" in schema:
        return random.choice(schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        parts = schema.get("prefixItems") or [schema["items"]] * random.randrange(3)
        return [awkward(part, random, ids, name) for part in parts]
    if "properties" in schema:
        wanted = [
            one for one in schema["properties"] if one in schema.get("required", ()) or random.random() < 0.3
        ]
        return {one: awkward(schema["properties"][one], random, ids, one) for one in wanted}
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return {random.choice(ids): awkward(values if isinstance(values, dict) else {}, random, ids)}
    if (
        name in ("id", "by", "supersedes", "theme", "members", "others", "reference")
        and random.random() < 0.9
    ):
        return random.choice(ids)
    return random.choice(AWKWARD.get(schema.get("format"), AWKWARD[schema.get("type", "string")]))


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_awkward_values_of_the_right_shape_give_no_5xx(home, database, request, caplog):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else None
    random, faults = Random(1), {}
    with closing(Team.open(home, Settings(database=url), "none")) as team:
        calls = Calls(team, seat_for(Grant("k-1", "alice", "alice", ("private",), admin=True), {}))
        for _ in range(int(os.environ.get("FUZZ_ROUNDS", 5))):
            calls.call("record", object, turns=[turn("The shop is slow", session="shop")], project="shop")
            saved = (
                calls.call(
                    "remember", Note, text=f"The shop's {kind} {random.random()}", kind=kind, project="shop"
                )
                for kind in ("fact", "task", "theme")
            )
            ids = ["shop", *(note.id for note in saved)]
            # These go last, so that the others have something to work on.
            for name in sorted(OFFERS, key=lambda name: name in ("archive", "forget", "pause")):
                body = description()["paths"][f"/v1/{name}"]["post"]["requestBody"]["content"][
                    "application/json"
                ]
                sent = json.dumps(awkward(body["schema"], random, ids)).encode()
                try:
                    to_json(calls.call(name, object, **arguments_in(sent)))
                except Refusal as refusal:
                    if refusal.status >= 500:
                        faults[f"{name}: {caplog.records[-1].fields}"] = sent.replace(b"\\u00e9", b"")[:600]
            calls.call("pause", object, paused=False)

    assert not faults, "\n".join(f"{fault} {sent}" for fault, sent in faults.items())
