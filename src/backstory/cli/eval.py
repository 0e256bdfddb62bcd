import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from rich.console import RenderableType
from rich.progress import track
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from backstory.cli import options
from backstory.cli.terminal import (
    ID,
    QUIET,
    complain,
    console_on,
    dotted,
    draw,
    heading,
    notice,
    print_json,
    say,
    styled,
    table,
)
from backstory.cli.wording import one_line
from backstory.local.evaluation.measures import MEASURES
from backstory.local.evaluation.plot import check_plottable, plot_report
from backstory.local.evaluation.questions import read_questions, sampled
from backstory.local.evaluation.regressions import parse_floor, read_baseline, under_baseline, under_floors
from backstory.local.evaluation.report import Measure, Outcome, Report, report_of
from backstory.local.evaluation.runs import run_questions, run_set
from backstory.local.evaluation.sets import read_set
from backstory.memory import Memory
from backstory.model.wording import count

_FILE = click.Path(dir_okay=False, path_type=Path)
_MISSES_OF_A_SET = 10


@click.command()
@click.argument("source", metavar="SET_FOLDER|QUESTIONS_FILE", type=click.Path(exists=True, path_type=Path))
@click.option("--unasked", is_flag=True, help="Also measure what the prompt hook would add.")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Ask N questions, the same each run.")
@click.option(
    "--min",
    "floors",
    multiple=True,
    metavar="[MEASURE=]SHARE",
    help="Exit with 1 under this floor, as in recall@10=0.8. A bare number holds for every measure.",
)
@click.option(
    "--baseline", type=_FILE, help="Exit with 1 if a question does worse than in this saved --json."
)
@click.option("--plot", type=_FILE, help="Draw the result in a .png, .svg or .pdf file.")
@click.option("--database", metavar="URL", help="Make a set's throwaway stores in this PostgreSQL database.")
@options.json_option
def eval(
    source: Path,
    unasked: bool,
    sample: int | None,
    floors: Sequence[str],
    baseline: Path | None,
    plot: Path | None,
    database: str | None,
    as_json: bool,
) -> None:
    """A folder with corpus.jsonl and questions.jsonl is run in throwaway stores.
    A file of questions is asked of your own store, which it leaves as it is.

    \b
      backstory eval sets/locomo --sample 100 --plot locomo.png
      backstory eval questions.jsonl --json > before.json
      backstory eval questions.jsonl --baseline before.json
    """
    least = dict(map(parse_floor, floors))
    earlier = read_baseline(baseline) if baseline else None
    if plot:
        check_plottable(plot)
    report = _run(source, sample, unasked, database)
    if as_json:
        print_json(report)
    else:
        _draw_report(report)
        _draw_misses(report, _MISSES_OF_A_SET if source.is_dir() else None)
    if plot:
        plot_report(report, source.resolve().name, plot)
    faults = under_floors(report, least) + (under_baseline(report, earlier) if earlier else [])
    for fault in faults:
        complain(f"{fault}.")
    if faults:
        sys.exit(1)


def _run(source: Path, sample: int | None, unasked: bool, database: str | None) -> Report:
    if source.is_dir():
        scopes = read_set(source, sample=sample)
        outcomes = run_set(scopes, unasked=unasked, database=database)
        return _gathered(outcomes, sum(len(scope.questions) for scope in scopes))
    if database:
        raise click.UsageError("--database is for a set. A file of questions is asked of your own store.")
    questions = sampled(read_questions(source), sample)
    with Memory.open() as memory:
        return _gathered(run_questions(memory, questions, unasked=unasked), len(questions))


def _gathered(outcomes: Iterator[Outcome], total: int) -> Report:
    if sys.stderr.isatty():
        outcomes = iter(track(outcomes, "Asking", total, console=console_on(sys.stderr), transient=True))
    return report_of(list(outcomes))


def _draw_report(report: Report) -> None:
    if not report.measures:
        notice("No question here has evidence. Add --unasked to measure silence.")
        return
    bars = sys.stdout.isatty()
    grid = Table(box=None, show_header=False, pad_edge=False)
    for name, measure in report.measures.items():
        row: list[RenderableType] = [styled((name, "bold")), f"{measure.value:.3f}"]
        if bars:
            row.append(ProgressBar(1, measure.value, width=20, complete_style="cyan", finished_style="green"))
        grid.add_row(*row, _tally(name, measure), styled((MEASURES[name], QUIET)))
    for column in grid.columns[:-1]:
        column.no_wrap = True
    draw(grid)
    if len(report.categories) > 1:
        say()
        table(
            [Column("category"), *(Column(name, justify="right") for name in report.measures)],
            (
                [
                    one_line(category),
                    *(f"{its[name].value:.3f}" if name in its else "" for name in report.measures),
                ]
                for category, its in report.categories.items()
            ),
        )
    if latency := report.latency_ms:
        say()
        say(
            dotted(
                f"search: median {latency.median:.1f} ms, p95 {latency.p95:.1f} ms",
                f"{report.tokens:,.0f} tokens a search",
                f"{report.unasked_tokens:,.0f} when it speaks unasked" if report.unasked_tokens else None,
            )
        )


def _tally(name: str, measure: Measure) -> str:
    if name == "recall@10":  # the one measure that gives part marks
        return count(measure.questions, "question")
    return f"{round(measure.value * measure.questions):,} of {measure.questions:,}"


def _draw_misses(report: Report, most: int | None) -> None:
    misses = [result for result in report.results if result.missed]
    if misses:
        heading(f"Missed: {count(len(misses), 'question')}")
    for miss in misses[:most]:
        say((one_line(miss.id), ID), "  ", one_line(miss.text, 100), "  ", (", ".join(miss.missed), QUIET))
    if most and len(misses) > most:
        notice(f"These are the first {most}. --json lists them all.")
