import json
import signal
import socket
import subprocess
from contextlib import closing

import httpx2
import pytest
from click.testing import CliRunner

from backstory import Memory
from backstory.cli.group import backstory
from backstory.model.errors import AccessError
from backstory.model.scopes import Caller
from backstory.server.ports import listen
from backstory.transport.over_http import OverHttp
from tests.residents import PROGRAM


def run(*arguments, fails=False):
    result = CliRunner().invoke(backstory, arguments, catch_exceptions=False)
    assert bool(result.exit_code) is fails, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def test_a_server_from_its_first_key_to_sigterm(memory):
    memory.remember("Deploys go to Fly.io")
    made = run("keys", "create", "alice", "--json")
    command = [*PROGRAM, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = json.loads(server.stderr.readline())["url"]
            with closing(OverHttp(url, made["key"], Caller())) as transport:
                assert [note.text for note in Memory(transport).notes()] == ["Deploys go to Fly.io"]
                note = Memory(transport).remember("The walrus is down")
                run("keys", "revoke", "alice")
                with pytest.raises(AccessError, match="revoked"):
                    transport.whoami()
            key, body = run("keys", "create", "alice", "--json")["key"], b'{"text": "It was begun"}'
            headers = {"Authorization": f"Bearer {key}"}
            with (
                httpx2.stream("GET", f"{url}/sse", headers=headers, trust_env=False, timeout=60),
                socket.create_connection(("127.0.0.1", httpx2.URL(url).port)) as slow,
            ):
                head = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(body)}"
                slow.sendall(f"POST /v1/remember HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n".encode())
                assert slow.recv(1000).startswith(b"HTTP/1.1 100")
                server.send_signal(signal.SIGTERM)
                slow.sendall(body)
                assert slow.recv(1000).startswith(b"HTTP/1.1 200")
                log = server.communicate(timeout=60)[1]
        finally:
            server.kill()

    lines = [json.loads(line) for line in log.splitlines()]
    assert url.startswith("http://127.0.0.1:")
    assert (server.returncode, lines[-1]["event"]) == (0, "stopped")
    assert {line["level"] for line in lines} == {"info"}, log
    assert "walrus" not in log and made["key"] not in log
    assert [(one["key"], one["owner"]) for one in run("audit", note.id, "--json")] == [(made["id"], "alice")]
    assert "revoke_key" in run("audit")


def test_keys_are_listed_without_their_secrets():
    made = run(
        "keys", "create", "ci", "--owner", "alice", "--store", "Work, docs", "--role", "nightly", "--json"
    )
    run("keys", "create", "guest", "--read-only", "--expires", "30d")

    ci, guest = run("keys", "list", "--json")

    assert made == ci | {"key": made["key"]}
    assert (ci["owner"], ci["stores"], ci["role"]) == ("alice", ["work", "docs"], "nightly")
    assert (guest["owner"], guest["stores"], guest["read_only"]) == ("guest", ["private"], True)
    assert "active until" in run("keys") and made["key"] not in run("keys")


def test_a_keys_new_store_opens_to_commands_as_it_is_told(home):
    assert "add `[stores.team]`" in " ".join(run("keys", "create", "alice", "--store", "team").split())
    (home / "backstory/settings.toml").write_text("[stores.team]", encoding="utf-8")

    assert "backup-team" in run("backup", "--store", "team", "--json")["path"]
    assert "settings.toml" not in run("keys", "create", "bob", "--store", "team")


def test_the_log_of_a_store_that_only_the_provider_names_is_read(home):
    provider = dict.fromkeys(("issuer", "audience", "jwks_url"), "https://login.example.com")
    lines = ["[server.provider]", *(f'{name} = "{value}"' for name, value in provider.items())]
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/settings.toml").write_text(
        "\n".join([*lines, 'members = [{ stores = ["handbook"] }]']), encoding="utf-8"
    )

    assert run("audit", "--store", "handbook", "--json") == []


def test_keys_live_in_the_database_that_is_named(postgres_url):
    run("keys", "create", "alice", "--database", postgres_url)

    assert len(run("keys", "list", "--database", postgres_url, "--json")) == 1
    assert run("keys", "list", "--json") == []


def test_a_wrong_command_says_why_and_makes_no_key():
    run("keys", "create", "alice")

    assert "already" in run("keys", "create", "alice", fails=True)
    assert "store's name" in run("keys", "create", "bob", "--store", "../up", fails=True)
    assert "expired" in run("keys", "create", "bob", "--expires", "2020-01-01", fails=True)
    assert "agent's" in run("keys", "create", "bob", "--role", "x", "--admin", fails=True)
    assert "No key has" in run("keys", "revoke", "bob", fails=True)
    assert "No key names" in run("audit", "--store", "work", fails=True)
    with listen("127.0.0.1", 0) as taken:
        assert "is in use" in run("serve", "--port", str(taken.getsockname()[1]), fails=True)
    assert len(run("keys", "--json")) == 1
