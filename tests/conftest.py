import os
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from backstory import Memory
from backstory.local.resident import stop_resident
from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess

SHARED = Path(__file__).parents[2] / "shared"
CLIENT_VARIABLES = ("CLAUDE", "CODEX_", "GEMINI_", "OPENCODE_", "ANTHROPIC_", "OPENAI_", "BACKSTORY_", "XDG_")

# Models and compiled redaction rules are slow to make and hold no test's data, so all tests share them.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path(__file__).parents[1] / ".test_cache")
os.environ.setdefault("HF_HOME", str(CACHE / "huggingface"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, so that no test can reach the real one. No resident outlives its test."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(CLIENT_VARIABLES):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("APPDATA", str(folder / "AppData/Roaming"))
    monkeypatch.setenv("BACKSTORY_HOME", str(folder / "backstory"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    yield folder
    monkeypatch.setenv("BACKSTORY_HOME", str(folder / "backstory"))
    stop_resident()


@pytest.fixture(scope="session")
def shared():
    """Public benchmarks and recorded samples, which lie beside the checkout and not in it."""
    if not SHARED.is_dir():
        pytest.skip("the shared data folder is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def real_home(shared, tmp_path_factory):
    """Real transcripts of five clients, laid out as a home folder. Tests only read it."""
    folder = tmp_path_factory.mktemp("real-home")
    with tarfile.open(shared / "data/transcripts/home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def memory(home):
    with Memory.open() as opened:
        yield opened


@pytest.fixture
def transport(home):
    """The same store as `memory`, for operations that only the doors call."""
    with closing(InProcess.open(home / "backstory", Caller())) as opened:
        yield opened
