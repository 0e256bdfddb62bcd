"""The official MCP conformance suite. docs/server.md says why its other scenarios do not apply."""

import json
import os
import subprocess
from urllib.parse import urlsplit

import pytest

from backstory.server.ports import listen
from backstory.server.team.app import build_app
from backstory.server.team.telemetry import Telemetry
from tests.real_clients.conftest import unavailable
from tests.real_clients.drivers import PROGRAMS
from tests.server.team.oauth.signing_in import answer, register
from tests.serving import serving_app

BOTH = ["tools-list", "prompts-list", "resources-list", "dns-rebinding-protection"]
APPLY = {
    "2025-11-25": [*BOTH, "server-initialize", "ping"],
    "2026-07-28": [
        *BOTH,
        "server-stateless",
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "server-sse-multiple-streams",
    ],
}
# They call a tool of the suite's own, `test_missing_capability`.
NEED_A_FIXTURE = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}


@pytest.fixture
def suite(tmp_path):
    if not (PROGRAMS / "conformance").exists():
        unavailable("the conformance suite is not installed: run .ci/install-clients")

    def start(*arguments):
        command = [PROGRAMS / "node", PROGRAMS / "conformance", *arguments, "--output-dir", tmp_path]
        env = {"HOME": os.environ["HOME"]}
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, encoding="utf-8")

    return start


def checks_in(folder, scenario):
    [file] = folder.glob(f"*{scenario}-2*/checks.json")
    return json.loads(file.read_bytes())


@pytest.mark.parametrize("version", APPLY)
def test_the_server_scenarios_that_apply_pass(served, suite, tmp_path, version):
    app, key = build_app(served.team, Telemetry()), (b"authorization", f"Bearer {served.key()}".encode())

    async def with_key(scope, receive, send):  # the suite cannot send a header
        await app(scope | {"headers": [*scope.get("headers", ()), key]}, receive, send)

    with (
        serving_app(with_key) as url,
        suite("server", "--url", f"{url}/mcp", "--requirements", version) as run,
    ):
        run.communicate()

    for scenario in APPLY[version]:
        checks = [one for one in checks_in(tmp_path, f"server-{scenario}") if one["id"] not in NEED_A_FIXTURE]
        assert [one for one in checks if one["status"] == "FAILURE"] == []
        assert any(one["status"] == "SUCCESS" for one in checks), scenario


def test_the_authorization_server_scenarios_pass(served, suite):
    http = served.http()
    client = register(http).json()["client_id"]
    with listen("127.0.0.1", 0) as free:
        port = str(free.getsockname()[1])
    asked = ["--url", served.url, "--client-id", client, "--resource", f"{served.url}/mcp", "--port", port]

    with suite("authorization", *asked) as run:
        try:
            page = next(line.strip() for line in run.stdout if line.startswith(f"{served.url}/authorize"))
            back = answer(http, page, served.key()).headers["location"]
            assert urlsplit(back).netloc == f"127.0.0.1:{port}"
            http.get(back)
            output = run.communicate(timeout=120)[0]
        finally:
            run.kill()

    assert run.returncode == 0, output
    assert "authorization-code-grant: 1 passed, 0 failed" in output
