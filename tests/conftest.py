import gc
import os
import tarfile
import zlib
from contextlib import ExitStack
from pathlib import Path

import pytest

from backstory import Memory
from backstory.local.resident import stop_resident
from backstory.model.scopes import Caller
from backstory.store.database import Store
from tests.backends import BACKENDS, Backend
from tests.postgres import running_server
from tests.statements import share_compiled_statements

SHARED = Path(__file__).parents[2] / "shared"
CLIENTS = ("CLAUDE", "CODEX_", "GEMINI_", "OPENCODE_", "HERMES_", "OPENCLAW_")
CLIENT_VARIABLES = (*CLIENTS, "ANTHROPIC_", "OPENAI_", "BACKSTORY_", "XDG_")

# Models and compiled redaction rules are slow to make and hold no test's data, so all tests share them.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path(__file__).parents[1] / ".test_cache")
os.environ.setdefault("HF_HOME", str(CACHE / "huggingface"))
# In each process that a test starts, its idle threads would spin on the cores that other tests need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Past these the product rightly goes on without an answer.
DEADLINES = (
    "routing.attached.DEADLINE_SECONDS",
    "routing.freshening.SECONDS",
    "repositories.checkout.GIT_TIMEOUT_SECONDS",
)

# Whatever takes a store in these folders runs on each of their backends.
SUITES = {"operations": BACKENDS, "dream": ("sqlite", "postgres")}


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Leave out nothing for the sake of time.")


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: slow, and run only with --thorough")
    share_compiled_statements()
    gc.set_threshold(50_000)  # as the program does
    config.addinivalue_line("markers", "backends(*names): run on these of sqlite, postgres and http")


def pytest_generate_tests(metafunc):
    chosen = metafunc.definition.get_closest_marker("backends")
    folder = metafunc.definition.path.relative_to(Path(__file__).parent).parts[0]
    names = chosen.args if chosen else SUITES.get(folder, ())
    if set(names) == set(BACKENDS) and not chosen and not metafunc.config.option.thorough:
        names = ("sqlite", BACKENDS[1 + zlib.crc32(metafunc.function.__name__.encode()) % 2])
    if names and "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    if not config.option.thorough:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]
    gc.freeze()  # what collecting imported stays for the whole run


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


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Cores may be shared. A test of one of these deadlines sets it again."""
    for name in DEADLINES:
        monkeypatch.setattr(f"backstory.{name}", 60)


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
def backend(request, home):
    with ExitStack() as held:
        yield Backend(getattr(request, "param", "sqlite"), request, held)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Migrating takes longer than most tests do."""
    store = Store(tmp_path_factory.mktemp("empty"))
    store.close()
    return store.file


@pytest.fixture
def placed_home(backend, home, empty_store):
    backend.place(home / "backstory", empty_store)
    return home / "backstory"


@pytest.fixture
def memory(backend, placed_home, request):
    if backend.name == "http":
        remote = request.getfixturevalue("transport")
        yield Memory(remote, lambda role: remote.acting_for(Caller(agent=role)))
    else:
        with Memory.open() as opened:
            yield opened


@pytest.fixture
def transport(backend, placed_home):
    """The same store as `memory`, for operations that only the doors call."""
    return backend.open(placed_home)


@pytest.fixture(scope="session")
def postgres():
    """One real server for each process of the run. A test that stops one takes `own_postgres`."""
    with running_server() as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server with `stop()`, `start()`, `restart()` and `url()`, for this test alone."""
    with running_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """A new database, with an empty private store. `with_store` gives the URL of another store in it."""
    with postgres.database() as name:
        yield postgres.url(name)
