"""How long `backstory ingest` takes on real transcripts, and its memory on a huge one.

python -m bench.ingest DATA [--rounds 3] [--megabytes 1000]
"""

import argparse
import json
import random
import shutil
import time
from pathlib import Path

from backstory.clients.base import Machine
from backstory.local.transcripts import on_machine
from bench.processes import PROGRAM, Cost, compare, run, temporary_home

WORDS = 20_000


def parse_lines(paths: list[Path]) -> Cost:
    """The baseline, without the start of a process."""
    began, cpu = time.perf_counter(), time.process_time()
    for path in paths:
        with path.open("rb") as file:
            for line in file:
                if not line.isspace():
                    json.loads(line)
    return Cost(time.perf_counter() - began, time.process_time() - cpu, 0)


def real_transcripts(env: dict[str, str], rounds: int) -> None:
    home = Path(env["HOME"])
    paths = [found.path for found in on_machine(Machine(home)) if found.path.suffix == ".jsonl"]
    baseline: list[Cost] = []
    costs: dict[str, list[Cost]] = {"cold": [], "warm": []}
    for _ in range(rounds):
        shutil.rmtree(home / ".cache", ignore_errors=True)
        for measured in costs.values():
            shutil.rmtree(env["BACKSTORY_HOME"], ignore_errors=True)
            baseline.append(parse_lines(paths))
            measured.append(run([PROGRAM, "ingest", "--json"], env))
    size = sum(path.stat().st_size for path in paths)
    print(f"{size / 1e6:.0f} MB of lines gave {json.loads(costs['warm'][0].output)['turns']:,} turns")
    for cache, measured in costs.items():
        compare(f"ingest against json.loads, {cache} rules cache", measured, baseline, 15)


def write_transcript(path: Path, size: int) -> int:
    """Write one Claude Code session in which no two turns are alike, and return how many it has."""
    rng = random.Random(1)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(WORDS)]
    common = rng.choices(words, [1 / rank for rank in range(1, WORDS + 1)], k=10 * WORDS)

    def prose(length: int) -> str:
        return " ".join(rng.choices(common, k=length))

    steps = 0
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            steps += 1
            call = {"type": "tool_use", "id": f"c{steps}", "name": "Bash", "input": {"command": prose(6)}}
            log = "\n".join([prose(12) for _ in range(20)] * 11)
            messages = [
                ("user", f"Step {steps}: {prose(25)}"),
                ("assistant", [call]),
                ("user", [{"type": "tool_result", "tool_use_id": call["id"], "content": log}]),
                ("assistant", [{"type": "text", "text": f"Step {steps} is done. {prose(70)}"}]),
            ]
            for number, (role, content) in enumerate(messages):
                record = {"type": role, "uuid": f"{steps}-{number}", "sessionId": "huge", "cwd": "/shop"}
                record |= {"timestamp": "2026-03-01T10:00:00Z"}
                file.write(json.dumps(record | {"message": {"role": role, "content": content}}) + "\n")
    return 3 * steps


def huge_transcript(env: dict[str, str], megabytes: int) -> None:
    path = Path(env["HOME"], "huge.jsonl")
    written = write_transcript(path, megabytes * 10**6)
    shutil.rmtree(env["BACKSTORY_HOME"], ignore_errors=True)
    cost = run([PROGRAM, "ingest", "--json", str(path)], env)
    print(
        f"{megabytes} MB transcript: {json.loads(cost.output)['turns']:,} of {written:,} turns stored "
        f"in {cost.cpu:.0f} s of CPU time, peak memory {cost.peak_mb:.0f} MB; target 400 MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out the real transcripts")
    parser.add_argument("--megabytes", type=int, default=1000, help="of the huge transcript; 0 for none")
    arguments = parser.parse_args()
    with temporary_home(arguments.data) as env:
        if arguments.rounds:
            real_transcripts(env, arguments.rounds)
        if arguments.megabytes:
            huge_transcript(env, arguments.megabytes)


if __name__ == "__main__":
    main()
