"""Draw the benchmarks' figures."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from bench.results import Figures, number
from bench.systems.process import NAMES

COLOURS = {"backstory": "#0072b2", "bm25": "#8a8a8a", "mem0": "#e69f00", "mempalace": "#009e73"}

_PEER_PANELS = {
    "recall@10": "recall@10 ↑",
    "tokens": "tokens returned ↓",
    "turns_per_second": "turns ingested a second ↑",
    "cold_ms": "cold search, ms ↓",
    "warm_ms": "warm search, ms ↓",
    "peak_mb": "peak memory, MB ↓",
}
_SCALE_PANELS = {"recall@10": "recall@10", "cold_ms": "cold search, ms", "warm_ms": "warm search, ms"}


def plot_peers(comparisons: list[Figures], path: Path) -> None:
    heights = [len(comparison["systems"]) + 2.5 for comparison in comparisons]
    figure = Figure(figsize=(14, 0.32 * sum(heights)), layout="constrained")
    rows = figure.subfigures(len(comparisons), 1, height_ratios=heights, squeeze=False)[:, 0]
    for row, comparison in zip(rows, comparisons, strict=True):
        systems = comparison["systems"]
        title = "{set}: {turns:,} turns, {questions:,} questions".format(**comparison)
        row.suptitle(title, x=0.005, ha="left", fontweight="bold", fontsize=11)
        panels = row.subplots(1, len(_PEER_PANELS), sharey=True)
        for panel, (key, title) in zip(panels, _PEER_PANELS.items(), strict=True):
            values = [figures[key] for figures in systems.values()]
            bars = panel.barh([NAMES[name] for name in systems], values, color=[COLOURS[n] for n in systems])
            labels = [f"{value:.3f}" if key == "recall@10" else number(value) for value in values]
            panel.bar_label(bars, labels, padding=3, fontsize=9)
            panel.set_title(title, fontsize=10, loc="left")
            panel.set(xlim=(0, 1.35 * (1 if key == "recall@10" else max(values) or 1)), xticks=[])
            panel.spines[["top", "right", "bottom"]].set_visible(False)
        panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)


def plot_scale(systems: dict[str, list[Figures]], path: Path) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    panels = figure.subplots(1, len(_SCALE_PANELS))
    panels[2].sharey(panels[1])
    sizes = sorted({step["turns"] for steps in systems.values() for step in steps})
    for panel, (key, title) in zip(panels, _SCALE_PANELS.items(), strict=True):
        timed = key.endswith("_ms")
        for name, steps in systems.items():
            turns, values = [step["turns"] for step in steps], [step[key] for step in steps]
            panel.plot(turns, values, marker="o", color=COLOURS[name], label=NAMES[name])
            if timed:
                slowest = [step[key.replace("_ms", "_p95_ms")] for step in steps]
                panel.fill_between(turns, values, slowest, color=COLOURS[name], alpha=0.15, linewidth=0)
        panel.set(xscale="log", xlabel="turns in the store")
        panel.set_title(f"{title} (median, shaded to p95)" if timed else title, fontsize=11)
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.set_xticks([], minor=True)
        if timed:
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            panel.yaxis.set_minor_formatter(NullFormatter())
        else:
            panel.set_ylim(0, 1)
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=110)
