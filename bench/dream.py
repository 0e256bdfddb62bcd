"""How a dream's time grows with the sessions that it reads, and with the store around them.

python -m bench.dream [--sessions 50] [--rounds 24]
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import distribution
from pathlib import Path
from statistics import fmean
from typing import Any

from backstory.model.dreams import Dream
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from backstory.model.scopes import Caller
from backstory.recall.indexing import embed_all
from backstory.transport.in_process import InProcess

SESSIONS_A_FEATURE, SESSIONS_A_PROJECT = 4, 50
_CHECKS = ("pytest", "npm test", "go test ./...", "cargo test", "make check")
_CORRECTIONS = (
    "No, never push to main directly.",
    "Don't add comments that repeat the code.",
    "Always run the linter before you commit.",
)


def _vocabulary() -> list[str]:
    """Real words, roughly the commonest first. To an embedding model all invented ones mean the same."""
    file = distribution("wordllama").locate_file("wordllama/tokenizers/l2_supercat_tokenizer_config.json")
    tokens = json.loads(file.read_text(encoding="utf-8"))["model"]["vocab"]
    return [token[1:] for token in sorted(tokens, key=tokens.get) if re.fullmatch("▁[a-z]{4,}", token)]


_WORDS = _vocabulary()
_COMMON, _RARE = _WORDS[:2000], _WORDS[2000:]
_BY_RANK = [1 / rank for rank in range(1, len(_COMMON) + 1)]


def add_session(store: InProcess, number: int, length: int = 1) -> None:
    """A few sessions share a feature's words, files, branch and ticket. Some fail and recover.

    A session has about 31 turns for each unit of `length`.
    """
    rng, feature = random.Random(number), number // SESSIONS_A_FEATURE
    topic = random.Random(f"feature {feature}").sample(_RARE, 8)
    project = number // SESSIONS_A_PROJECT + rng.choice([0, 0, 1])
    folder, check = f"/code/repo{project}", _CHECKS[project % len(_CHECKS)]

    def prose(length: int) -> str:
        words = rng.choices(_COMMON, _BY_RANK, k=length) + rng.choices(topic, k=length // 4)
        return " ".join(rng.sample(words, len(words))).capitalize() + "."

    lines: list[dict[str, Any]] = []
    for step in range(length * rng.randint(2, 10)):
        asked = prose(20) if step else f"Add the {topic[0]} {topic[1]} for SHOP-{feature}. {prose(20)}"
        asked = rng.choice(_CORRECTIONS) if step and rng.random() < 0.03 else asked
        file = f"src/{topic[0]}/{rng.choice(topic)}.py"
        lines.append({"form": "prompt", "speaker": "user", "text": asked})
        if rng.random() < 0.1:
            missing = rng.choice(topic)
            error = f"ModuleNotFoundError: No module named '{missing}'"
            lines.append({"form": "command", "text": check, "output": error, "exit_code": 1})
            lines.append({"form": "command", "text": f"pip install {missing}", "exit_code": 0})
        lines += [{"form": form, "text": file, "files": (f"{folder}/{file}",)} for form in ("read", "edit")]
        lines.append({"form": "command", "text": check, "output": "12 passed", "exit_code": 0})
        lines.append({"form": "reply", "text": prose(60)})
    began = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=3 * number)
    same = {"speaker": "assistant", "branch": f"{topic[0]}-{topic[1]}"}
    turns = [
        Turn(str(at), time=began + timedelta(minutes=at), **same | line) for at, line in enumerate(lines)
    ]
    source = SessionSource("claude-code", f"session-{number}", folder=folder, interactive=True)
    store.call("capture", Recorded, session=source, turns=turns, project=f"repo{project}")
    if number % 3 == 0:
        text = f"Yesterday we moved the {topic[0]} {topic[1]} to {rng.choice(topic)}."
        store.call("remember", object, text=text, project=f"repo{project}", author="agent")


def timed_dream(store: InProcess) -> tuple[float, int]:
    """The CPU time of dreaming and applying, and how many changes that made."""
    embed_all(store.context.store)
    began = time.process_time()
    dream = store.call("dream", Dream)
    store.call("apply_dream", Dream, id=dream.id)
    return time.process_time() - began, len(dream.changes)


def measure(sizes: Sequence[int], rounds: int) -> list[tuple[float, float]]:
    """For each store, the time of a first dream, and the mean of those that follow one new session each."""
    with ExitStack() as stack:
        stores = []
        for sessions in sizes:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stores.append(stack.enter_context(closing(InProcess.open(Path(folder), Caller()))))
            for number in range(sessions):
                add_session(stores[-1], number)
        firsts = [timed_dream(store) for store in stores]
        singles: list[list[float]] = [[] for _ in sizes]
        # In turn, so that the machine's other work weighs on all alike.
        for more in range(rounds):
            for sessions, store, times in zip(sizes, stores, singles, strict=True):
                add_session(store, sessions + more)
                times.append(timed_dream(store)[0])
    for sessions, (whole, changes), times in zip(sizes, firsts, singles, strict=True):
        print(f"{sessions:,} sessions: {whole:.2f} s for {changes:,} changes; one more, {fmean(times):.2f} s")
    return [(whole, fmean(times)) for (whole, _), times in zip(firsts, singles, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=50, help="in the small store; the large has 10 times")
    parser.add_argument("--rounds", type=int, default=24, help="of one new session")
    arguments = parser.parse_args()
    print("To load the models, and not counted:")
    measure([8], 1)
    small, large = measure([arguments.sessions, 10 * arguments.sessions], arguments.rounds)
    print(f"10 times the sessions: {large[0] / small[0]:.1f} times the CPU time; target 12")
    print(
        f"One new session in the large store: {large[1] / small[1]:.2f} times the small one's; target about 1"
    )


if __name__ == "__main__":
    main()
