import json
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from backstory import Memory
from backstory.model.scopes import Caller
from backstory.recall import word_vectors
from backstory.recall.model_files import fetch_model
from backstory.settings import Embedding
from backstory.transport.in_process import InProcess
from tests.turns import apart

SAID = ["The invoice job double-charges on retry", "Lunch is on the roof terrace"]


def configure(home, text):
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/settings.toml").write_text(text, encoding="utf-8")


def search():
    with Memory.open() as memory:
        if not memory.sessions():
            memory.record(apart(*SAID))
        return memory.search("invoice retries", explain=True)[0]


def vector_sizes(home):
    with closing(sqlite3.connect(home / "backstory/backstory.db")) as database:
        return sorted(
            size for (size,) in database.execute("SELECT max(length(data)) FROM vectors GROUP BY model")
        )


@pytest.fixture
def model_folder(tmp_path):
    files = fetch_model(Embedding().model, Embedding().file)
    shutil.copy(files.network, tmp_path / "model.onnx")
    shutil.copy(files.tokenizer, tmp_path / "tokenizer.json")
    return tmp_path


@pytest.fixture
def endpoint():
    """Speaks OpenAI's protocol, with the first 64 dimensions of real word vectors."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            keys.append(self.headers["Authorization"])
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            rows = [
                {"index": n, "embedding": row[:64].tolist()}
                for n, row in enumerate(word_vectors.embed(texts))
            ]
            self.send_response(200 if self.path == "/v1/embeddings" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"data": rows[::-1]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", keys
        server.shutdown()


def test_a_model_is_read_from_a_folder(home, model_folder):
    configure(home, f"[embedding]\nmodel = '{model_folder}'\nfile = 'model.onnx'")
    assert search().signals["fine_meaning"] > 0


@pytest.mark.parametrize("content", [None, b"not a model"])
def test_without_its_model_search_goes_by_words_and_says_so(home, model_folder, caplog, content):
    network = model_folder / "model.onnx"
    network.write_bytes(content) if content else network.unlink()
    configure(home, f"[embedding]\nmodel = '{model_folder}'\nfile = 'model.onnx'")

    hit = search()

    assert hit.text == SAID[0]
    assert "fine_meaning" not in hit.signals
    assert caplog.text.count("search goes by words") == 1


def test_the_vectors_of_two_models_never_mix(home, endpoint, monkeypatch):
    url, keys = endpoint
    first = search()
    monkeypatch.setenv("MY_KEY", "made-up")

    configure(home, f"[embedding]\nmodel = 'small'\nurl = '{url}/v1/'\nkey_variable = 'MY_KEY'")
    second = search()
    configure(home, "")

    assert second.text == SAID[0]
    assert second.signals["fine_meaning"] > 0
    assert set(keys) == {"Bearer made-up"}
    assert vector_sizes(home) == [64, 256, 384]
    assert search().signals == pytest.approx(first.signals, abs=0.001)


def test_an_endpoint_that_fails_costs_only_its_signal(home, endpoint, caplog):
    configure(home, f"[embedding]\nmodel = 'small'\nurl = '{endpoint[0]}/wrong'")
    assert search().text == SAID[0]
    assert "gave no embeddings (404)" in caplog.text


def test_an_endpoint_that_failed_is_left_alone_for_a_while_and_named(home, endpoint):
    url, requests = endpoint
    configure(home, f"[embedding]\nmodel = 'small'\nurl = '{url}/wrong'")
    with closing(InProcess.open(home / "backstory", Caller())) as transport:
        transport.call("record", object, turns=apart(*SAID))
        for _ in range(3):
            assert transport.call("search", list, query="invoice")[0].text == SAID[0]

        assert len(requests) == 1
        assert "search goes by words" in transport.call("unreached", list)[0]


def test_an_embedding_model_is_refused_as_a_reranker(home, model_folder, caplog):
    configure(home, f"[reranker]\nmodel = '{model_folder}'\nfile = 'model.onnx'")
    assert search().text == SAID[0]
    assert "Name a cross-encoder" in caplog.text


def test_a_reranker_reads_the_query_with_each_passage(home, model_folder):
    """The network is a stand-in that scores a pair by the length of its second text."""
    from onnx import TensorProto, helper, save

    nodes = [
        helper.make_node("Cast", ["token_type_ids"], ["types"], to=TensorProto.FLOAT),
        helper.make_node("ReduceSum", ["types"], ["logits"]),
    ]
    given = [helper.make_tensor_value_info("token_type_ids", TensorProto.INT64, [1, None])]
    graph = helper.make_graph(
        nodes, "length", given, [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1])]
    )
    save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        model_folder / "model.onnx",
    )
    configure(home, f"[reranker]\nmodel = '{model_folder}'\nfile = 'model.onnx'")
    with Memory.open() as memory:
        memory.record(apart("The invoice is late", "The invoice for the new office chairs is late"))
        hits = memory.search("invoice", explain=True)

    assert [(len(hit.text) > 20, hit.signals["reranker"] > 0) for hit in hits] == [
        (True, True),
        (False, False),
    ]


def test_idle_work_fills_in_what_a_search_would_make(memory, transport, home):
    memory.record(apart(*(f"Remark number {n}" for n in range(20))))
    assert [transport.call("refine", int) for _ in range(3)] == [16, 4, 0]
    assert vector_sizes(home) == [256, 384]
