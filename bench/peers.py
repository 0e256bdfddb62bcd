"""Run Backstory, plain BM25, mem0 and MemPalace on the same data: `python -m bench.peers DATA`."""

import argparse
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from backstory import BackstoryError
from backstory.local.evaluation import measures
from backstory.local.evaluation.questions import Question
from backstory.local.evaluation.report import Outcome, latency_of, report_of
from backstory.local.evaluation.sets import Scope, read_set
from bench.results import Figures, machine, number, save, table
from bench.systems.install import PEERS, WORK
from bench.systems.process import NAMES, Running, running
from bench.systems.serve import Found

SAMPLE = ["locomo:2"]
FULL = ["locomo", "longmemeval", "swecontext", "gitbugs"]
RECALL = ("recall@10", "any@5", "all@5")
COSTS = {
    "tokens": "tokens returned",
    "turns_per_second": "turns ingested a second",
    "startup_seconds": "start-up, s",
    "cold_ms": "cold search, median ms",
    "warm_ms": "warm search, median ms",
    "warm_p95_ms": "warm search, p95 ms",
    "peak_mb": "peak memory, MB",
}


def chosen_scopes(data: Path, choice: str) -> list[Scope]:
    """Read `locomo` in full, or the first two scopes of it for `locomo:2`."""
    name, _, count = choice.partition(":")
    if count and not (count.isdecimal() and int(count)):
        sys.exit(f"Write {choice!r} as SET or SET:SCOPES, with a number of scopes from 1.")
    scopes = [
        Scope(scope.name, scope.turns, questions)
        for scope in read_set(data / name)
        if (questions := [question for question in scope.questions if question.evidence])
    ]
    return scopes[: int(count)] if count else scopes


def measure(name: str, scopes: list[Scope]) -> Figures:
    outcomes: list[Outcome] = []
    cold: list[float] = []
    warm: list[float] = []
    ingest = opening = 0.0
    with running(name) as system:
        for scope in scopes:
            with tempfile.TemporaryDirectory(prefix="bench-") as folder, system.store(Path(folder)) as opened:
                opening += opened
                ingest += system.call("add", turns=scope.turns)[1]
                found, times = system.search_all(scope.questions)
                cold += times
                warm += system.search_all(scope.questions)[1]
                outcomes += [_outcome(system, *pair) for pair in zip(scope.questions, found, strict=True)]
        version, memory = system.call("version")[0], system.call("megabytes")[0]
    report = report_of(outcomes)
    return {
        "version": version,
        **{name: measure.value for name, measure in report.measures.items()},
        "tokens": report.tokens,
        "turns_per_second": sum(len(scope.turns) for scope in scopes) / ingest,
        "startup_seconds": system.startup_seconds,
        "open_seconds": opening / len(scopes),
        "cold_ms": latency_of(cold).median,
        "cold_p95_ms": latency_of(cold).p95,
        "warm_ms": latency_of(warm).median,
        "warm_p95_ms": latency_of(warm).p95,
        "peak_mb": memory["peak"],
        "categories": asdict(report)["categories"],
    }


def _outcome(system: Running, question: Question, hits: list[Found]) -> Outcome:
    def wider(limit: int) -> list[str]:
        return [hit["session"] for hit in system.search(question, limit)[0]]

    sessions, _ = system.call("sessions", text=question.text, limit=measures.TOP)
    if sessions is None:
        sessions = measures.first_sessions([hit["session"] for hit in hits], wider)
    scores = measures.turn_scores(question, [hit["id"] for hit in hits])
    scores |= measures.session_scores(question, sessions)
    return Outcome(question, scores, measures.tokens(hit["text"] for hit in hits))


def compare(label: str, scopes: list[Scope], names: list[str]) -> Figures:
    systems = {}
    for name in names:
        print(f"{label}: {NAMES[name]}", file=sys.stderr)
        systems[name] = measure(name, scopes)
    if ours := systems.get("backstory"):
        for figures in systems.values():
            figures["ratio_to_backstory"] = {key: figures[key] / ours[key] for key in COSTS if ours[key]}
    return {
        "set": label,
        "scopes": len(scopes),
        "turns": sum(len(scope.turns) for scope in scopes),
        "questions": sum(len(scope.questions) for scope in scopes),
        "systems": systems,
    }


def markdown(comparison: Figures) -> str:
    systems = comparison["systems"]

    def cost(name: str, key: str) -> str:
        ratio = systems[name].get("ratio_to_backstory", {}).get(key)
        return number(systems[name][key]) + (f" ({number(ratio)}×)" if ratio and name != "backstory" else "")

    rows = [[key, *(f"{figures[key]:.3f}" for figures in systems.values())] for key in RECALL]
    rows += [[title, *(cost(name, key) for name in systems)] for key, title in COSTS.items()]
    header = ["", *(f"{NAMES[name]} {figures['version']}" for name, figures in systems.items())]
    return "### {set}: {turns:,} turns, {questions:,} questions\n\n".format(**comparison) + table(
        header, rows
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--systems", nargs="+", choices=NAMES, default=list(NAMES), help="which to run")
    parser.add_argument(
        "--sample", nargs="*", default=SAMPLE, metavar="SET[:SCOPES]", help="for every system"
    )
    parser.add_argument("--full", nargs="*", default=FULL, metavar="SET[:SCOPES]", help="without the peers")
    parser.add_argument("--out", type=Path, default=WORK / "results", help="for peers.json, .md and .png")
    options = parser.parse_args(arguments)
    from bench.plots import plot_peers  # a missing matplotlib should stop the run now, not at its end

    fast = [name for name in options.systems if name not in PEERS]
    plan = [(choice, options.systems) for choice in options.sample]
    plan += [(choice, fast) for choice in options.full if fast and choice not in options.sample]
    work = [(choice, chosen_scopes(options.data, choice), names) for choice, names in plan]
    figures: Figures = {"machine": machine(), "comparisons": []}
    for choice, scopes, names in work:
        label = choice.partition(":")[0] + (f", scopes 1 to {len(scopes)}" if ":" in choice else "")
        figures["comparisons"].append(compare(label, scopes, names))
        print(markdown(figures["comparisons"][-1]), end="\n\n", flush=True)
        save(options.out / "peers", figures, "\n\n".join(map(markdown, figures["comparisons"])))
        plot_peers(figures["comparisons"], options.out / "peers.png")


if __name__ == "__main__":
    try:
        main()
    except BackstoryError as error:
        sys.exit(str(error))
