"""Dream into a copy of a store, and try a change set on one."""

import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean

from sqlalchemy import delete

from backstory.home import data_folder
from backstory.local.evaluation.measures import HITS
from backstory.local.evaluation.questions import Question
from backstory.local.evaluation.runs import run_questions
from backstory.memory import Memory
from backstory.model.dreams import TRIALS, Dream, Recall
from backstory.model.errors import InputError
from backstory.model.ids import derived_id
from backstory.model.scopes import Policy
from backstory.operations.context import Context
from backstory.recall.searcher import Searcher
from backstory.store.copying import copy_store
from backstory.store.database import IDENTITY, Store, set_counter
from backstory.store.dreamed import dreamer
from backstory.store.notes import find_note
from backstory.store.probing import Probe, probes
from backstory.store.schema.dreams import jobs
from backstory.transport.in_process import InProcess


def copied(context: Context, folder: Path) -> InProcess:
    """Make a new store with all that this one holds, which is only read."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Nothing was dreamed. Name a new one.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}. Nothing was dreamed.") from None
    store = Store(folder)
    try:
        copy_store(context.store, store)
        with store.write() as connection:
            connection.execute(delete(jobs))
            # The first store's vault must not take the copy for its own.
            set_counter(connection, IDENTITY, secrets.randbits(62))
    except BaseException:
        store.close()
        raise
    return InProcess(
        Context(store, Searcher(store, context.searcher.models), context.settings, context.caller)
    )


@contextmanager
def _scratch(context: Context) -> Iterator[InProcess]:
    """In the data folder, where `forget` finds what a killed run has left."""
    trials = Path(data_folder(), TRIALS)
    trials.mkdir(mode=0o700, parents=True, exist_ok=True)
    name = derived_id("", context.store.label, dreamer(context.caller))
    shutil.rmtree(trials / name, ignore_errors=True)
    try:
        with closing(copied(context, trials / name)) as copy:
            yield copy
    finally:
        shutil.rmtree(trials / name, ignore_errors=True)


def recall_with(
    context: Context,
    dream: Dream,
    questions: Sequence[Question],
    policies: Mapping[str, Policy],
    between: Callable[[], None],
) -> Recall:
    """Ask a scratch copy before and after the changes. `between` is called after each question."""
    with _scratch(context) as copy:
        touched = {id for one in dream.changes for id in (one.change.note, one.change.supersedes) if id}
        with copy.context.store.read() as connection:
            drawn = [] if questions else probes(connection, context.caller, touched, context.clock())

        def score() -> float:
            asked = (fmean(one.scores.values() or [0]) for one in run_questions(Memory(copy), questions))
            scores = []
            for value in asked if questions else (_is_found(copy, probe) for probe in drawn):
                scores.append(value)
                between()
            return round(fmean(scores or [1]), 6)

        before = score()
        copy.call("apply_dream", Dream, id=dream.id, unattended=True, policies=policies)
        return Recall(
            "your questions" if questions else "the store", len(questions or drawn), before, score()
        )


def _is_found(copy: InProcess, probe: Probe) -> float:
    """The note that took over from a note answers for it, and a note answers for a turn that it cites."""
    hits = Memory(copy).search(probe.text, project=probe.project, limit=HITS)
    answers = {hit.id for hit in hits}
    with copy.context.store.read() as connection:
        for hit in hits:
            if hit.kind != "turn" and (note := find_note(connection, copy.context.caller, hit.id)):
                answers.update(note.supersedes, (one.reference for one in note.evidence))
    return float(probe.answer in answers)
