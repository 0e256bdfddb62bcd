"""Give each peer an environment of its own, and the model files that it would otherwise download."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parents[2]
WORK = ROOT / "bench/.work"

PEERS = {
    "mem0": [
        "mem0ai[nlp]==2.2.1",
        "fastembed==0.10.0",
        "qdrant-client==1.21.0",
        "spacy==3.8.21",
        "bm25s<1",  # only for its copy of NLTK's stop words
    ],
    # tokenizers 1.0 lacks a method that chromadb calls.
    "mempalace": ["mempalace==3.11.0", "chromadb==1.5.9", "tokenizers==0.23.3"],
}
MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = (
    "onnx/model.onnx config.json special_tokens_map.json tokenizer.json tokenizer_config.json vocab.txt"
)
CHROMA_MODEL = ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"

_WRITE_STOP_WORDS = """
import pathlib, sys
from bm25s.stopwords import STOPWORDS_EN_PLUS
from fastembed.sparse.bm25 import supported_languages
for language in supported_languages:
    words = STOPWORDS_EN_PLUS if language == "english" else ()
    pathlib.Path(sys.argv[1], language + ".txt").write_text("\\n".join(words), encoding="utf-8")
"""


def installed(peer: str) -> Path:
    """Return the peer's Python, after installing it if its pins have changed."""
    folder = WORK / peer
    python, stamp = folder / "venv/bin/python", folder / "installed.json"
    if stamp.is_file() and json.loads(stamp.read_bytes()) == PEERS[peer]:
        return python
    print(f"Installing {peer} in {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    if uv := shutil.which("uv"):
        _run(uv, "venv", "-q", "--python", sys.executable, folder / "venv")
        _run(uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, *PEERS[peer])
    else:
        _run(sys.executable, "-m", "venv", folder / "venv")
        _run(python, "-m", "pip", "install", "-q", *PEERS[peer])
    if peer == "mem0":
        _fastembed_models(folder / "models", python)
        _spacy_model(folder, python)
    else:
        _copy_model(folder / "models")
    stamp.write_text(json.dumps(PEERS[peer]), encoding="utf-8")
    return python


def peer_environment(peer: str, home: Path) -> dict[str, str]:
    """Put the peer's models within reach of an empty home, and keep it off the network."""
    models = WORK / peer / "models"
    if peer == "mempalace":
        (home / CHROMA_MODEL).parent.mkdir(parents=True)
        (home / CHROMA_MODEL).symlink_to(models)
    return {
        "FASTEMBED_CACHE_PATH": str(models),
        "HF_HUB_OFFLINE": "1",
        "DO_NOT_TRACK": "1",
        "MEM0_TELEMETRY": "False",
        "ANONYMIZED_TELEMETRY": "False",
    }


def _copy_model(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in MODEL_FILES.split():
        shutil.copyfile(hf_hub_download(MODEL, name), folder / Path(name).name)


def _fastembed_models(cache: Path, python: Path) -> None:
    dense = _snapshot(cache, "Qdrant--all-MiniLM-L6-v2-onnx")
    _copy_model(dense)
    # fastembed lists this model with 256 tokens. More would only slow it down.
    config = dense / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"model_max_length": 256}), "utf-8")
    sparse = _snapshot(cache, "Qdrant--bm25")
    (sparse / "config.json").write_text("{}", encoding="utf-8")
    _run(python, "-c", _WRITE_STOP_WORDS, sparse)


def _snapshot(cache: Path, repository: str) -> Path:
    folder, revision = cache / f"models--{repository}", "0" * 40
    (folder / "refs").mkdir(parents=True)
    (folder / "refs/main").write_text(revision, encoding="utf-8")
    (folder / "snapshots" / revision).mkdir(parents=True)
    return folder / "snapshots" / revision


def _spacy_model(folder: Path, python: Path) -> None:
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        sys.exit("mem0 needs a spaCy model that comes from conda-forge. Install micromamba and run again.")
    prefix, package = folder / "spacy", "spacy-model-en_core_web_sm=3.8.0"
    _run(micromamba, "create", "-q", "-y", "--no-deps", "-p", prefix, "-c", "conda-forge", package)
    [site] = python.parents[1].glob("lib/python*/site-packages")
    (site / "spacy_model.pth").write_text(
        str(next(prefix.rglob("en_core_web_sm-*.dist-info")).parent), "utf-8"
    )


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
