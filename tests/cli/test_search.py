import http.server
import json
import threading

import pytest

from backstory.local.resident import resident_info
from tests.cli.programs import in_a_pipe
from tests.turns import apart, turn


def texts(ran):
    return [hit["text"] for hit in ran.json]


@pytest.mark.usefixtures("no_resident")
def test_any_words_are_a_query(memory, run):
    force, remove, listing = "Never push with --force", "It ran rm -rf on the cache", "Use ls -lh for sizes"
    memory.record(apart(force, remove, listing, "Pass --limit to the pager"))

    for words, found in [
        (["--force"], force),
        (["-rf"], remove),
        (["ls", "-lh"], listing),
        (["never", "push"], force),
    ]:
        assert texts(run("search", *words, "--limit", 1, "--json")) == [found]
    assert texts(run("search", "--json", "--", "--limit"))[0] == "Pass --limit to the pager"
    assert texts(run("search", "-", "--json", stdin=b"the cache\r\n\xff"))[0] == remove
    assert "Did you mean the option --limit?" in run("search", "push", "--limt", 3).err


@pytest.mark.usefixtures("no_resident")
def test_filters(memory, run, repository):
    memory.record([turn("deploy in winter", session="a", time="2026-01-10T12:00Z")], project="shop")
    memory.record([turn("deploy in spring", session="b", time="2026-04-10T12:00Z")], project="blog")
    memory.remember("deploy on Fridays is banned", kind="rule")

    def found(*flags):
        return texts(run("search", "deploy", "--json", *flags))

    assert found("--kind", "Rule") == ["deploy on Fridays is banned"]
    assert found("--until", "2026-02-01") == ["deploy in winter"]
    assert found("--kind", "turn", "--since", "3d", "--now", "2026-04-12") == ["deploy in spring"]
    assert found("--kind", "turn", "--only-project", "--project", repository("blog")) == ["deploy in spring"]
    assert found("--client", "codex") == found("--file", "nothing.py") == []
    assert "fewer filters" in run("search", "deploy", "--client", "codex").err
    assert "Choose from: blog, shop" in run("search", "deploy", "--project", "shpo").err
    assert run("search", "deploy", "--since", "1d", "--until", "3d").status == 1


@pytest.mark.usefixtures("no_resident")
def test_explain_prints_the_signals(memory, run):
    memory.record(apart("Deploys go to Fly.io", "Lunch is at noon"))
    [hit] = run("search", "deploys", "--explain", "--limit", 1, "--json").json
    name, value = max(hit["signals"].items(), key=lambda signal: signal[1])
    assert f"{name} {value:+.2f}" in run("search", "deploys", "--explain").out


def test_a_search_starts_the_resident_and_stop_ends_it(run):
    assert run("status", "--json").json["resident"] is None
    run("search", "x")
    assert run("status", "--json").json["resident"]["pid"] == resident_info().pid

    assert [run("stop", "--json").json["stopped"] for _ in range(2)] == [True, False]


@pytest.fixture
def broken_hub():
    asked = []

    class Unavailable(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(503)

    with http.server.HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_without_the_model_search_says_so_once_and_does_not_keep_asking(memory, broken_hub, tmp_path):
    memory.remember("Deploys go to Fly.io")
    url, asked = broken_hub
    offline = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "empty"), "NO_PROXY": "127.0.0.1"}

    for _ in range(2):
        ran = in_a_pipe("search", "deploys", "--json", **offline)
        assert json.loads(ran.stdout)[0]["text"] == "Deploys go to Fly.io"
        [warning] = ran.stderr.splitlines()
        assert "by words and their coarse meaning" in warning
    in_a_pipe("ingest", "--words-only", **offline)
    assert len(asked) == 1

    assert in_a_pipe("ingest", **offline).returncode == 0
    assert len(asked) == 2
