"""Time whole processes of the installed program, in a home folder of their own."""

import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("backstory"))


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float
    output: bytes = b""


def run(command: Sequence[str], env: Mapping[str, str], given: bytes = b"") -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(given)
        process.stdin.close()
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - began
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak, output)


def compare(name: str, costs: Sequence[Cost], baseline: Sequence[Cost], limit: float) -> None:
    wall, base_wall = (statistics.median(cost.wall for cost in side) for side in (costs, baseline))
    cpu, base_cpu = (statistics.median(cost.cpu for cost in side) for side in (costs, baseline))
    print(
        f"{name}: {wall / base_wall:.1f}x by the clock ({wall:.3f} s / {base_wall:.3f} s), "
        f"{cpu / base_cpu:.1f}x in CPU time ({cpu:.3f} s / {base_cpu:.3f} s); target {limit}x",
        flush=True,
    )


@contextmanager
def temporary_home(data: Path) -> Iterator[dict[str, str]]:
    """Unpack the real transcripts as a home folder, and yield its environment."""
    archive = data / "transcripts/home.tar.xz"
    if not archive.is_file():
        raise SystemExit(f"{archive} is missing. Give the folder that holds transcripts/.")
    with tempfile.TemporaryDirectory() as home:
        with tarfile.open(archive) as packed:
            packed.extractall(home, filter="data")
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "BACKSTORY_HOME": f"{home}/store",
            "HF_HOME": os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface"),
            **{name: value for name, value in os.environ.items() if name == "HF_ENDPOINT"},
        }
        # This fetches the model if need be, and compiles the redaction rules, outside any measurement.
        warm_up = Path(home, "warm-up.jsonl")
        warm_up.write_text('{"text": "Order 9fQ2xLm7Rt4Vb8Zc1Kd6"}\n', encoding="utf-8")
        run([PROGRAM, "ingest", str(warm_up)], env | {"BACKSTORY_HOME": f"{home}/warm-up"})
        yield env
