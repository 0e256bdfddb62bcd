"""Fuzz every parser that we wrote, with atheris. Only our clear errors may come out, and nothing may hang."""

import base64
import inspect
import io
import multiprocessing
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING

from faults import expect

if TYPE_CHECKING:
    from faults.fuzz.targets import Target

SECONDS = int(os.environ.get("FUZZ_SECONDS", "4"))
"""Of processor time for each target, and a quarter of it for a hook's few lines."""
HANG_SECONDS = 30
LONGEST = 16_384
MOST_USED = 30
MOST_USES_TRACED = 4


def campaign(folder: Path, seed: int) -> dict[str, object]:
    import atheris

    with atheris.instrument_imports(include=["backstory"]), redirect_stderr(io.StringIO()):
        from backstory.model import secret_patterns  # noqa: F401 - redaction would import it uninstrumented
        from backstory.model.redaction import warm_up
        from faults.fuzz.targets import TARGETS
    warm_up()

    counts, faults, total = {}, [], 0
    for number, target in enumerate(TARGETS):
        if not re.search(os.environ.get("FUZZ_ONLY", ""), target.name):
            continue
        work = folder / str(number)
        (work / "corpus").mkdir(parents=True)
        (work / "faults").touch()
        # The fuzzer ends its process, and a store must not cross a fork.
        for job in (_sow, _fuzz, _replay):
            child = multiprocessing.get_context("fork").Process(target=job, args=(target, work, seed))
            child.start()
            child.join()
            if child.exitcode:
                faults.append(
                    f"{target.name}: it hung or crashed in {job.__name__}\n{_read(work / 'log')[-2000:]}"
                )
                break
        else:
            runs = int(_read(work / "runs"))
            total += runs
            counts[target.name] = f"{runs:,} runs, {_read(work / 'coverage')}"
        faults += [f"{target.name}: {fault}" for fault in _read(work / "faults").splitlines()]
    expect(not faults, "\n".join(["Faults, each with its input in Base64:", *faults]))
    return counts | {"runs": f"{total:,}"}


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _note(fault: str | None, data: bytes, work: Path) -> None:
    if fault and fault.partition(": ")[0] not in _read(work / "faults"):
        with (work / "faults").open("a", encoding="utf-8") as file:
            print(fault, base64.b64encode(data).decode(), file=file)


def _sow(target: "Target", work: Path, seed: int) -> None:
    for number, data in enumerate(target.seeds(work)):
        (work / "corpus" / f"0-{number}").write_bytes(data)


def _fuzz(target: "Target", work: Path, seed: int) -> None:
    import atheris

    from faults.fuzz.trials import fault_in, mutator

    mutate = mutator(target, lambda data: atheris.Mutate(data, len(data) + 100))
    runs, until = 0, time.process_time() + SECONDS / (4 if target.name.endswith("hook") else 1)

    def one(data: bytes) -> None:
        nonlocal runs
        runs += 1
        _note(fault_in(target.parse, data, work), data, work)
        if time.process_time() > until:
            (work / "runs").write_text(str(runs), encoding="utf-8")
            os._exit(0)

    os.dup2(os.open(work / "log", os.O_WRONLY | os.O_CREAT), 2)
    flags = {"seed": seed + 1, "max_len": LONGEST, "timeout": HANG_SECONDS, "artifact_prefix": f"{work}/"}
    atheris.Setup(
        ["fuzz", str(work / "corpus"), *(f"-{name}={value}" for name, value in flags.items())],
        one,
        custom_mutator=lambda data, size, seed: mutate(data, seed)[:size],
    )
    atheris.Fuzz()


def _replay(target: "Target", work: Path, seed: int) -> None:
    """Count the lines that the kept inputs reach, and take some of those inputs on into a store."""
    from faults.fuzz.trials import fault_in

    files = {str(file) for file in target.files}
    lines = {
        (name, line) for name in files for line in _lines(compile(Path(name).read_bytes(), name, "exec"))
    }
    reached = set()

    def trace(frame, event, argument):
        reached.add((frame.f_code.co_filename, frame.f_lineno))
        return trace if frame.f_code.co_filename in files else None

    kept = [path.read_bytes() for path in sorted((work / "corpus").iterdir())]
    for number, data in enumerate(kept):
        signal.alarm(12 * HANG_SECONDS)
        sys.settrace(trace)
        fault_in(target.parse, data, work)
        sys.settrace(trace if number < MOST_USES_TRACED else None)
        if target.use and number < MOST_USED:
            _note(fault_in(target.use, data, work), data, work)
    sys.settrace(None)
    summary = f"{len(kept)} inputs kept, {len(lines & reached)} of {len(lines)} lines"
    (work / "coverage").write_text(summary, encoding="utf-8")
    os._exit(0)  # the store's threads would be waited for


def _lines(code: CodeType) -> Iterator[int]:
    """Those in functions, since the rest run at import."""
    if code.co_flags & inspect.CO_OPTIMIZED:
        yield from (line for _, _, line in code.co_lines() if line)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _lines(inner)
