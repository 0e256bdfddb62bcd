"""Draw a report as an image."""

import importlib.util
from pathlib import Path

from backstory.local.evaluation.report import Report
from backstory.model.errors import InputError
from backstory.model.extras import extra_command

FORMATS = (".png", ".svg", ".pdf")
MAX_CATEGORIES = 30


def check_plottable(path: Path) -> None:
    """Fail before a long run, not after it."""
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError(f"Plots need matplotlib. Install it with `{extra_command('plot')}`.")
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"A plot's name must end in one of {', '.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def plot_report(report: Report, title: str, path: Path) -> None:
    """A panel for each measure, with a bar for all questions and one for each category."""
    from matplotlib.figure import Figure  # an optional extra

    rows = [("all", report.measures), *list(report.categories.items())[:MAX_CATEGORIES]]
    panels = max(len(report.measures), 1)
    figure = Figure(figsize=(2.5 + 2.3 * panels, 1.4 + 0.35 * len(rows)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots(1, panels, sharey=True, squeeze=False)[0]
    axes[0].set_yticks(range(len(rows)), [name[:40] for name, _ in rows], parse_math=False)
    axes[0].invert_yaxis()
    for panel, name in zip(axes, report.measures, strict=False):
        for row, (_, measures) in enumerate(rows):
            if measure := measures.get(name):
                bar = panel.barh(row, measure.value, color="#7fa9cf" if row else "#1f5f99")
                panel.bar_label(bar, [f"{measure.value:.2f} (n={measure.questions})"], padding=3, fontsize=8)
        panel.set(title=name, xlim=(0, 1.6), xticks=[0, 0.5, 1])
        panel.spines[["top", "right"]].set_visible(False)
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
