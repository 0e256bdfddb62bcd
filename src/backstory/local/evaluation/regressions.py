"""Hold a report to floors, or to an earlier report."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from backstory.local.evaluation.measures import MEASURES
from backstory.local.evaluation.report import Report, Result
from backstory.model.errors import InputError

EVERY = ""
MAX_BASELINE = 50 * 10**6
_ROUNDING = 1e-9


def parse_floor(text: str) -> tuple[str, float]:
    """Read `recall@10=0.8`, or `0.8` for every measure."""
    name, _, number = (part.strip() for part in text.lower().rpartition("="))
    if name != EVERY and name not in MEASURES:
        raise InputError(f"There is no measure {name!r}. Choose from {', '.join(MEASURES)}.")
    try:
        if 0 <= float(number) <= 1:
            return name, float(number)
    except ValueError:
        pass
    raise InputError(f"The floor {text!r} needs a number from 0 to 1, as in 0.8 or recall@10=0.8.")


def under_floors(report: Report, floors: Mapping[str, float]) -> list[str]:
    """Say which measures are too low. One that was not measured fails too, or its floor never could."""
    faults = [f"{name} was not measured" for name in floors if name and name not in report.measures]
    for name, measure in report.measures.items():
        floor = floors.get(name, floors.get(EVERY, 0))
        if measure.value < floor - _ROUNDING:
            faults.append(f"{name} is {measure.value:.3f}, under the floor of {floor:g}")
    return faults or (["nothing was measured"] if floors and not report.measures else [])


def read_baseline(path: Path) -> Report:
    try:
        if path.stat().st_size > MAX_BASELINE:
            raise InputError(f"{path} is over the limit of {MAX_BASELINE // 10**6} MB. Use --sample.")
        return TypeAdapter(Report).validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValidationError, UnicodeError):
        raise InputError(
            f"{path} is not a report. Save one with `backstory eval --json`, as UTF-8."
        ) from None


def under_baseline(report: Report, baseline: Report) -> list[str]:
    """Say which questions score less than they did. Those without an id are matched by their words."""
    before = {_identity(result): result.scores for result in baseline.results}
    pairs = [
        (result, name, was, result.scores[name])
        for result in report.results
        for name, was in before.get(_identity(result), {}).items()
        if name in result.scores
    ]
    if not pairs:
        raise InputError("The baseline shares no question with this run. Save a new one with `--json`.")
    return [
        f"{result.id}: {name} fell from {was:.2f} to {now:.2f}"
        for result, name, was, now in pairs
        if now < was - _ROUNDING
    ]


def _identity(result: Result) -> tuple[str, str, str]:
    return result.scope, "" if result.id.startswith("line ") else result.id, result.text
