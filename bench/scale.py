"""Recall and latency as one store grows: `python -m bench.scale DATA`."""

import argparse
import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median

from backstory import BackstoryError
from backstory.local.evaluation.measures import turn_scores
from backstory.local.evaluation.questions import Question, sampled
from backstory.local.evaluation.report import latency_of
from backstory.local.evaluation.sets import CorpusTurn
from bench.haystack import CORE_TURNS, core_and_topics, filler
from bench.results import Figures, machine, number, save, table
from bench.systems.install import PEERS, WORK
from bench.systems.process import NAMES, Running, running

SIZES = [1000, 10_000, 100_000, 1_000_000]
REFERENCE = 10_000
BATCH = 10_000
ROUNDS = 3
COLUMNS = {
    "turns_per_second": "turns ingested a second",
    "cold_ms": "cold median, ms",
    "cold_p95_ms": "cold p95",
    "warm_ms": "warm median, ms",
    "warm_p95_ms": "warm p95",
    "peak_mb": "peak MB in search",
}


def grow(
    name: str, turns: list[CorpusTurn], sizes: list[int], stores: Path, budget: float
) -> dict[int, float]:
    """Keep a copy of the store at each size within the budget, and return the seconds that each took."""
    seconds: dict[int, float] = {}
    held = 0
    for size in sizes:
        folder, stamp = stores / str(size), stores / f"{size}.json"
        spent = seconds.get(held, 0.0)
        if not stamp.is_file():
            if held and spent * size / held > budget:
                break
            print(f"{NAMES[name]}: growing to {size:,} turns", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            if held:
                shutil.copytree(stores / str(held), folder)
            with running(name) as system, system.store(folder):
                for at in range(held, size, BATCH):
                    spent += system.call("add", turns=turns[at : min(at + BATCH, size)])[1]
            stamp.write_text(json.dumps(spent), encoding="utf-8")
        seconds[size], held = json.loads(stamp.read_bytes()), size
    return seconds


@contextmanager
def serving_a_copy(name: str, store: Path) -> Iterator[Running]:
    """A search may leave caches in a store, so the kept one is never searched, and cold stays cold."""
    with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
        copy = shutil.copytree(store, Path(scratch, "store"))
        with running(name, warm_up=name != "resident") as system, system.store(copy):
            yield system


def measure(name: str, store: Path, questions: list[Question]) -> Figures:
    with serving_a_copy(name, store) as system:
        found, cold = system.search_all(questions)
        _, warm = system.search_all(questions)
        memory, _ = system.call("megabytes")
    scores = (
        turn_scores(one, [hit["id"] for hit in hits]) for one, hits in zip(questions, found, strict=True)
    )
    return {
        "recall@10": fmean(score["recall@10"] for score in scores),
        "first_search_ms": cold[0],
        "cold_ms": latency_of(cold).median,
        "cold_p95_ms": latency_of(cold).p95,
        "warm_ms": latency_of(warm).median,
        "warm_p95_ms": latency_of(warm).p95,
        "rss_mb": memory["rss"],
        "peak_mb": memory["peak"],
    }


def interleaved(name: str, stores: Path, sizes: tuple[int, int], questions: list[Question]) -> Figures:
    """Ask two stores each question in turn, so that whatever else the machine does slows both alike."""
    with ExitStack() as stack:
        systems = [stack.enter_context(serving_a_copy(name, stores / str(size))) for size in sizes]
        passes = [
            [[system.search(question)[1] for system in systems] for question in questions]
            for _ in range(1 + (ROUNDS if name == "backstory" else 1))
        ]
    figures: Figures = {"turns": sizes}
    for key, pairs in (("cold", passes[0]), ("warm", itertools.chain(*passes[1:]))):
        small, large = map(median, zip(*pairs, strict=True))
        figures[key] = {"small_ms": small, "large_ms": large, "ratio": large / small}
    return figures


def markdown(figures: Figures) -> str:
    rows = [
        [
            NAMES[name],
            f"{step['turns']:,}",
            f"{step['recall@10']:.3f}",
            *(number(step[key]) for key in COLUMNS),
        ]
        for name, steps in figures["systems"].items()
        for step in steps
    ]
    lines = [
        f"{figures['questions']} questions. A peer stops before a size that would take it over "
        f"{figures['peer_seconds']:g} s to ingest.\n",
        table(["", "turns", "recall@10", *COLUMNS.values()], rows) + "\n",
    ]
    for name, pair in figures["interleaved"].items():
        small, large = pair["turns"]
        lines.append(
            f"- {NAMES[name]}, median at {large:,} turns over that at {small:,}, interleaved: "
            f"{pair['warm']['ratio']:.2f}× warm, {pair['cold']['ratio']:.2f}× cold."
        )
    if resident := figures.get("resident"):
        lines.append(
            f"- The resident at {resident['turns']:,} turns: {resident['rss_mb']:,.0f} MB after serving, "
            f"{resident['peak_mb']:,.0f} MB at its peak, warm median {number(resident['warm_ms'])} ms."
        )
    return "\n".join(lines)


def run(options: argparse.Namespace, stores: Path) -> Iterator[Figures]:
    """Yield the figures each time that they have grown, so that a long run which fails keeps them."""
    sizes = sorted(set(options.sizes))
    figures: Figures = {"machine": machine(), "seed": options.seed, "peer_seconds": options.peer_seconds}
    core, topics = core_and_topics(options.data)
    questions = sampled(core.questions, options.questions)
    turns = list(itertools.islice(itertools.chain(core.turns, filler(topics, core, options.seed)), sizes[-1]))
    figures |= {"questions": len(questions), "core_turns": len(core.turns), "systems": {}, "interleaved": {}}
    for name in options.systems:
        budget = options.peer_seconds if name in PEERS else float("inf")
        for size, seconds in grow(name, turns, sizes, stores / name, budget).items():
            print(f"{NAMES[name]}: asking {size:,} turns", file=sys.stderr)
            step = {"turns": size, "turns_per_second": size / seconds}
            figures["systems"].setdefault(name, []).append(
                step | measure(name, stores / name / str(size), questions)
            )
            yield figures
        if name not in PEERS and len(sizes) > 1:
            small = REFERENCE if REFERENCE in sizes[:-1] else sizes[0]
            figures["interleaved"][name] = interleaved(name, stores / name, (small, sizes[-1]), questions)
            yield figures
    if "backstory" in options.systems:
        largest = stores / "backstory" / str(sizes[-1])
        figures["resident"] = {"turns": sizes[-1]} | measure("resident", largest, questions)
        yield figures


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--systems", nargs="+", choices=NAMES, default=list(NAMES), help="which to run")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=SIZES, metavar="TURNS", help="where to measure"
    )
    parser.add_argument("--questions", type=int, metavar="N", help="ask a sample of N")
    parser.add_argument("--peer-seconds", type=float, default=600, help="each peer's budget for ingest")
    parser.add_argument("--seed", type=int, default=0, help="of the filler")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the stores here, and reuse any in it"
    )
    parser.add_argument("--out", type=Path, default=WORK / "results", help="for scale.json, .md and .png")
    options = parser.parse_args(arguments)
    if min(options.sizes) < CORE_TURNS:
        parser.error(f"the smallest size is {CORE_TURNS}, which holds all the evidence")
    if options.questions is not None and options.questions < 1:
        parser.error("--questions needs 1 or more")
    from bench.plots import plot_scale  # a missing matplotlib should stop the run now, not at its end

    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        for figures in run(options, (options.keep or Path(scratch)).resolve() / f"seed-{options.seed}"):
            save(options.out / "scale", figures, markdown(figures))
            plot_scale(figures["systems"], options.out / "scale.png")
    print(markdown(figures))


if __name__ == "__main__":
    try:
        main()
    except BackstoryError as error:
        sys.exit(str(error))
