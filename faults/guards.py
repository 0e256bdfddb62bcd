"""Take each guard in guards.toml out of a copy of the source, and see its test fail.

Needs Linux, and the packages of the tests.
"""

import ctypes
import gc
import multiprocessing
import os
import resource
import shutil
import sys
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import psutil
import pytest

from faults import expect

ROOT = Path(__file__).parents[1]
# Many a test without its guard waits a minute for what never comes, so there are more lanes than cores.
LANES = 4
SECONDS = 900
# Imported once for all runs. No part of the product may be: each run must load the copy's.
_LIBRARIES = """
alembic.command anthropic click filelock httpx2 hypothesis.strategies jinja2 mcp.server numpy psycopg pydantic
rich.table sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite starlette.applications uvicorn
"""
_MISTAKES = (ImportError, NameError, SyntaxError)
_SET_CHILD_SUBREAPER = 36
_FORK = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Guard:
    promise: str
    file: str
    text: str
    instead: str
    test: str


def guards() -> list[Guard]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        Guard(f"{area}: {promise}", f"src/backstory/{file}", text, instead, f"tests/{test}")
        for area, rows in table.items()
        for promise, (file, text, instead, test) in rows.items()
    ]


def campaign(folder: Path, seed: int, chosen: Sequence[Guard] = ()) -> dict[str, object]:
    chosen = chosen or guards()
    expect("backstory" not in sys.modules, "Run this in a process of its own.")
    for name in _LIBRARIES.split():
        import_module(name)
    gc.freeze()  # or each run would walk all of that again
    tests = list(dict.fromkeys(guard.test for guard in chosen))
    shares = [[guard for guard in chosen if guard.test in tests[lane::LANES]] for lane in range(LANES)]
    with ProcessPoolExecutor(LANES, _FORK) as pool:
        lanes = [pool.submit(_try_all, folder / str(n), share) for n, share in enumerate(shares) if share]
        faults = [fault for lane in lanes for fault in lane.result()]
    expect(not faults, "\n".join(faults))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "guards whose test failed without them": len(chosen),
        "tests, which all pass with them": len(tests),
        "seconds of CPU": round(used.ru_utime + used.ru_stime),
    }


def _try_all(copy: Path, share: Sequence[Guard]) -> list[str]:
    # Whatever a test leaves running becomes this process's child, even in a session of its own.
    expect(ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "Orphans cannot be adopted here.")
    for name in ("src", "tests", "faults"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "pyproject.toml", copy)
    outcome, why = _outcome(copy, list(dict.fromkeys(guard.test for guard in share)))
    faults = [] if outcome == "passed" else [f"With every guard in place: {why}"]
    for guard in share:
        with _without(guard, copy):
            outcome, why = _outcome(copy, [guard.test])
        print(f"  {guard.promise} -> {outcome}: {why}"[:250], flush=True)
        faults += [] if outcome == "failed" else [f"Not shown: {guard.promise}. {why}"]
    return faults


@contextmanager
def _without(guard: Guard, copy: Path) -> Iterator[None]:
    def write(source: str) -> None:
        path.write_text(source, encoding="utf-8")
        Path(cache_from_source(str(path))).unlink(missing_ok=True)  # its stamp counts whole seconds

    path = copy / guard.file
    whole = path.read_text(encoding="utf-8")
    expect(whole.count(guard.text) == 1, f"{guard.file} does not hold this once: {guard.text}")
    compile(changed := whole.replace(guard.text, guard.instead), path, "exec")
    write(changed)
    try:
        yield
    finally:
        write(whole)


def _outcome(copy: Path, tests: list[str]) -> tuple[str, str]:
    """`passed`, `failed` in a test's own body, or `broken` in any other way. And why."""
    ours, theirs = _FORK.Pipe(duplex=False)
    run = _FORK.Process(target=lambda: theirs.send(_run_in(copy, tests)))
    run.start()
    theirs.close()
    try:
        with suppress(EOFError):
            if ours.poll(SECONDS):
                return ours.recv()  # type: ignore[no-any-return]
        return "broken", "pytest crashed or hung"
    finally:
        run.kill()
        run.join()
        _end_descendants()


def _end_descendants() -> None:
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, 1)


def _run_in(copy: Path, tests: list[str]) -> tuple[str, str]:
    os.chdir(copy)
    os.environ.update(PYTHONPATH=str(copy / "src"), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    sys.path.insert(0, str(copy / "src"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    watch = _Watch()
    options = ["-x", "--tb=no", f"--basetemp={copy / 'tmp'}", "-k", "not [postgres and not [http"]
    status = pytest.main([*options, *tests], [watch])
    if not Path(import_module("backstory").__file__ or "").is_relative_to(copy):
        return "broken", "the copy was not what ran"
    if watch.failure:
        return watch.failure
    if status or (absent := [test for test in tests if test not in watch.passed]):
        return "broken", f"pytest ended with {status!r}" if status else f"did not run: {absent}"
    return "passed", "its test still passes"


class _Watch:
    def __init__(self) -> None:
        self.passed: set[str] = set()
        self.failure: tuple[str, str] | None = None

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo is None:
            self.passed |= {item.nodeid.partition("[")[0]} if call.when == "call" else set()
        elif not self.failure:
            is_real = call.when == "call" and not call.excinfo.errisinstance(
                (*_MISTAKES, pytest.skip.Exception)
            )
            said = call.excinfo.exconly().partition("\n")[0]
            self.failure = "failed" if is_real else "broken", f"{said[:120]} ({item.name})"
