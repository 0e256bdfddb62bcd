"""The slice of a codebase's map that bears on a task, within a budget of tokens."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from backstory.model.code import Part, SurveyedFile
from backstory.model.errors import ModelError
from backstory.model.framing import framed
from backstory.recall import word_vectors
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.recall.models import Models
from backstory.recall.terms import terms_of
from backstory.recall.vectors import Matrix, best, of_best
from backstory.recall.word_match import saturated
from backstory.store.surveys import AnyRow

COMPARED, REFINED = 1500, 30
# Of the best file's score. Less is not worth the tokens.
LEAST_SHARE = 0.5
LEAST_NEARNESS = 0.45
TESTS_COUNT = 0.75
SYMBOLS, PARTNERS = 5, 3
PURPOSE_LENGTH = 160

_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|__tests__|testdata|fixtures)[/_.-]|Tests?\.\w+$")
_SPEAKS_FOR_FOLDER = re.compile(
    r"readme(?:\.\w+)?|__init__\.py|doc\.go|(?:mod|lib)\.rs|package(?:-info)?\.\w+"
)
_SENTENCE_END = re.compile(r"(?<=[a-z)`]{2}[.!?])\s")


def terms_for(file: SurveyedFile) -> str:
    """What a file is found by. Its name and its purpose count double."""
    named = terms_of(f"{file.path} {file.path.rpartition('/')[2]} {file.purpose} {file.purpose}")
    inside = (f"{one.name.rpartition('.')[2]} {one.summary}" for one in file.symbols)
    return " ".join(named + terms_of(" ".join(inside))) if file.signature else ""


def short(purpose: str) -> str:
    """Whole sentences, if the first fits."""
    if len(purpose) <= PURPOSE_LENGTH:
        return purpose
    ends = [end.start() for end in _SENTENCE_END.finditer(purpose, 0, PURPOSE_LENGTH)]
    return purpose[: ends[-1]] if ends else purpose[:PURPOSE_LENGTH].rsplit(" ", 1)[0] + "…"


def for_task(files: Sequence[AnyRow], task: str, models: Models) -> list[AnyRow]:
    """Return the files that bear on a task, the likeliest first."""
    words = _by_words(files, task)
    scores, is_near = of_best(words), np.zeros(len(files), np.bool_)
    if not models.words_only:
        some = best(words, COMPARED)
        vectors = word_vectors.embed([task, *(_described(files[at]) for at in some)])
        cosines = vectors[1:] @ vectors[0]
        scores[some] += of_best(np.maximum(cosines, 0)) / 2
        is_near[some] = cosines >= LEAST_NEARNESS
    asks_for_tests = "test" in terms_of(task)
    worth = np.array([TESTS_COUNT if _TEST.search(one.path) and not asks_for_tests else 1 for one in files])
    try:
        if fine := models.fine():
            top = best(scores * worth, REFINED)
            [asked] = fine.of_queries([task])
            nearness = fine.scaled(fine.of_texts([_described(files[at]) for at in top]) @ asked)
            scores[top] += of_best(np.maximum(nearness, 0))
            is_near[top] = nearness >= LEAST_NEARNESS
    except ModelError as error:
        models.do_without(error)
    merits = scores * worth * (is_near | (words > 0))
    order = np.argsort(-merits, kind="stable")
    return [files[at] for at in order if merits[at] > LEAST_SHARE * merits[order[0]]]


def _by_words(files: Sequence[AnyRow], task: str) -> Matrix:
    asked = {term: row for row, term in enumerate(dict.fromkeys(terms_of(task)[:200]))}
    counts, lengths = np.zeros((len(asked), len(files)), np.float32), np.ones(len(files), np.float32)
    for column, file in enumerate(files):
        its = file.terms.split()
        lengths[column] += len(its)
        for term, count in Counter(filter(asked.__contains__, its)).items():
            counts[asked[term], column] = count
    rarities = np.log1p(len(files) / (np.count_nonzero(counts, axis=1) + 0.5)).astype(np.float32)
    # Most files are tiny beside the few that do the work, so length counts for less than among turns.
    scores: Matrix = rarities @ saturated(counts, np.sqrt(lengths / lengths.mean()))
    return scores


def _described(file: AnyRow) -> str:
    names = " ".join(name.rpartition(".")[2] for name, _, _ in _main(file.outline, set(), 10))
    spaced = re.sub(r"[_/]+|(?<=[a-z])(?=[A-Z])", " ", f"{'/'.join(file.path.split('/')[-2:])}: {{}} {names}")
    return spaced.replace("{}", file.purpose, 1)


def _main(outline: Iterable[tuple[str, int, int]], asked: set[str], most: int) -> list[tuple[str, int, int]]:
    """Those that the task names, then the public, the outermost and the largest."""

    def merit(symbol: tuple[str, int, int]) -> tuple[int, bool, bool, int]:
        holder, _, own = symbol[0].rpartition(".")
        return len(asked.intersection(terms_of(own))) if asked else 0, own[:1] != "_", not holder, symbol[2]

    return sorted(outline, key=merit, reverse=True)[:most]


def file_parts(files: Iterable[AnyRow], task: str, commits: Sequence[Sequence[str]]) -> Iterator[Part]:
    asked, touching = set(terms_of(task)), defaultdict(list)
    for commit in commits:
        for path in commit:
            touching[path].append(commit)
    for file in files:
        its = touching[file.path]
        met = Counter(path for commit in its for path in commit if path != file.path)
        # A changelog changes with everything, so the other's own commits count against it.
        ties = {path: n / math.sqrt(len(its) * len(touching[path])) for path, n in met.items() if n > 1}
        partners = sorted((path for path in ties if ties[path] >= 0.4), key=lambda path: (-ties[path], path))
        symbols = tuple(f"{name}:{line}" for name, line, _ in _main(file.outline, asked, SYMBOLS))
        yield Part(file.path, short(file.purpose), 1, symbols, tuple(partners[:PARTNERS]), file.changed)


def folder_parts(files: Sequence[AnyRow], folder: str) -> tuple[list[Part], list[AnyRow]]:
    """Return the folders in a folder, and its own files. One that holds most of the files is opened too."""
    beneath: dict[str, list[AnyRow]] = defaultdict(list)
    for file in files:
        name, slash, _ = file.path.removeprefix(folder).partition("/")
        beneath[name + slash if slash else ""].append(file)
    own, parts, deeper = beneath.pop("", []), [], []
    for name, its in sorted(beneath.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        path = folder + name
        while len(inner := {one.path.removeprefix(path).partition("/")[:2] for one in its}) == 1:
            [(only, slash)] = inner
            if not slash:
                break
            path += only + slash
        speakers = (one for one in its if _SPEAKS_FOR_FOLDER.fullmatch(one.path.removeprefix(path).lower()))
        purpose = next((one.purpose for one in speakers if one.purpose), "") or _largest(its, path)
        changed = max((one.changed for one in its if one.changed), default=None)
        parts.append(Part(path, short(purpose), len(its), changed=changed))
        if len(its) > 0.4 * len(files) and not _TEST.search(path) and path.count("/") < 8:
            deeper += folder_parts(its, path)[0]
    return parts + deeper, sorted(own, key=lambda one: (not one.purpose, -len(one.outline), one.path))


def _largest(files: Sequence[AnyRow], folder: str) -> str:
    largest = sorted(files, key=lambda one: (-len(one.outline), one.path))[:3]
    return "Holds " + ", ".join(one.path.removeprefix(folder) for one in largest) + ", …" * (len(files) > 3)


def fitted(heading: str, parts: Iterable[Part], tokens: int) -> tuple[list[Part], str]:
    """Return the first parts that fit the budget, and their text."""
    lines, kept = [inline(heading)], []
    spent = estimate_tokens(framed(lines[0]))
    for part in islice(parts, tokens):
        spent += estimate_tokens(f"\n{(line := _line(part))}") + 1
        if spent > tokens:
            break
        lines.append(line)
        kept.append(part)
    return kept, framed("\n".join(lines)) if kept else ""


def _line(part: Part) -> str:
    name = f"{part.path} ({part.files})" if part.path.endswith("/") else part.path
    lines = [
        f"{name}: {part.purpose}" if part.purpose else name,
        ", ".join(part.symbols),
        "changes with " + ", ".join(part.changes_with) if part.changes_with else "",
    ]
    return "\n  ".join(inline(line) for line in lines if line)
