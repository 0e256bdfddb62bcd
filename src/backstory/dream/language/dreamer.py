"""The language model's part in one dream."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from backstory.dream.language.asking import Asker, request_for
from backstory.dream.language.drafts import new_claims, search_summary
from backstory.dream.language.keeping import keep
from backstory.dream.language.pages import PageWriter
from backstory.dream.language.prompts import Findings
from backstory.dream.language.provider import NoAnswer, Stopped, Usage
from backstory.dream.language.reading import Job, Reading, SessionReader
from backstory.dream.language.superseding import settled
from backstory.dream.language.support import Dropped
from backstory.dream.step import Snapshot, Step
from backstory.model import spec
from backstory.model.changes import Change
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.settings.language_model import LanguageModel
from backstory.store.database import Store
from backstory.store.history import session_turns
from backstory.store.observations import CLAIM, DIGEST, FAILED, READ, observed
from backstory.store.owners import find_owned

# Of the caps. Otherwise a backlog would use them up in every dream, and nothing that was read be judged.
_FOR_THE_STEPS = 0.2


@dataclass(frozen=True, slots=True)
class Estimate:
    """For reading the sessions, erring high. Judging claims and writing pages come on top, under the caps."""

    sessions: int
    calls: int
    input_tokens: int
    output_tokens: int
    """If every answer is as long as allowed."""
    cost: float | None
    """None unless the settings give prices."""
    tokens_left: int
    """Under the caps of the run and of the day."""

    def __str__(self) -> str:
        money = "" if self.cost is None else f", which cost at most {self.cost:.2f} at your prices"
        fits = self.input_tokens + self.output_tokens <= self.tokens_left * (1 - _FOR_THE_STEPS)
        return (
            f"The language model will read {self.sessions:,} session{'s' * (self.sessions != 1)} in "
            f"{self.calls:,} call{'s' * (self.calls != 1)}: about {self.input_tokens:,} tokens in and at "
            f"most {self.output_tokens:,} out{money}. The caps leave {self.tokens_left:,} tokens"
            f"{'' if fits else ', so some sessions may wait for a later dream'}."
        )


class Dreamer:
    def __init__(
        self,
        store: Store,
        caller: Caller,
        settings: LanguageModel,
        folder: Path,
        *,
        steering: str = "",
        stopped: Stopped = lambda: False,
    ) -> None:
        """`folder` is the data folder. Threads poll `stopped`, and end their calls once it is true."""
        self._store, self._caller, self._steering = store, caller, steering
        self._asker, self._keep = Asker(settings, folder, stopped), partial(keep, store)
        self.waiting: dict[str, str] = {}
        """Why a session must wait for the next dream, by its key."""
        self.dropped: list[Dropped] = []
        """The claims that no turn bore out. They may quote sessions, so log only how many."""
        self.extraction = Step("language model", self._extract)

    @property
    def usage(self) -> Usage:
        return self._asker.usage

    def estimate(self, sessions: Iterable[Session]) -> Estimate:
        unread, calls, most = 0, 0, Usage()
        for reader in map(self._reader, sessions):
            unread, calls = unread + bool(reader.pieces), calls + len(reader.pieces)
            for piece in reader.pieces:
                most += self._asker.most_for(request_for(reader.system, reader.text_of(piece), Findings))
        cost = most.cost(self._asker.settings)
        return Estimate(unread, calls, most.input, most.output, cost, self._asker.budget.left)

    def read(self, sessions: Sequence[Session]) -> Generator[Reading, None, None]:
        """Yield every session as its reading ends. A failing model raises nothing.

        The caps and a row of failures cut off the last. So those that have failed least go first, and of
        them the newest. Close this if you leave it early.
        """
        with self._store.read() as connection:
            failed = observed(connection, self._caller, FAILED, keys=[one.key for one in sessions])
        failures = Counter({one.key: one.data["times"] for one in failed})
        due = sorted(sessions, key=lambda one: (-failures[one.key], one.ended), reverse=True)
        readers = (self._reader(one, failures[one.key]) for one in due)
        work = self._asker.side_by_side(lambda one: one.read(self._asker, self._keep), readers)
        with self._asker.budget.holding_back(_FOR_THE_STEPS), closing(work):
            for _, reading in work:
                assert not isinstance(reading, NoAnswer)
                self.dropped += reading.dropped
                if reading.waits:
                    self.waiting[reading.session.key] = reading.waits
                yield reading

    def with_pages(self, themes: Step) -> Step:
        """Return the step to run in place of `themes`: it proposes the same, with the model's part added."""

        def propose(snapshot: Snapshot) -> list[Change]:
            writer = PageWriter(snapshot, self._asker, self._keep)
            changes = writer.added_to(list(themes.propose(snapshot)))
            self.waiting, self.dropped = writer.waiting | self.waiting, self.dropped + writer.dropped
            return changes

        return replace(themes, propose=propose)

    def _reader(self, session: Session, failures: int = 0) -> SessionReader:
        with self._store.read() as connection:
            turns = session_turns(connection, session.key)
            kinds = (READ, CLAIM, DIGEST)
            earlier = [
                one for kind in kinds for one in observed(connection, self._caller, kind, keys=[session.key])
            ]
            whose = find_owned(connection, self._caller, session.key)
        # A folder that another machine named must not choose what is read from this one's disk.
        ran_here = not self._caller.is_remote and whose and whose.owner == self._caller.owner
        steering = _project_steering(session, self._caller) if ran_here else ""
        job = Job(session, turns, earlier, steering, failures)
        return SessionReader(job, self._asker.settings, self._steering)

    def _extract(self, snapshot: Snapshot) -> Iterator[Change]:
        claims = {claim: one.key for one in snapshot.sessions for claim in new_claims(snapshot, one)}
        changes, unjudged = settled(snapshot, list(claims), self._asker, self._keep)
        self.waiting |= {key: unjudged[claim.note] for claim, key in claims.items() if claim.note in unjudged}
        yield from changes
        for session in snapshot.sessions:
            yield from search_summary(snapshot, session)


def _project_steering(session: Session, caller: Caller) -> str:
    """A repository that is gone, or on another machine, steers nothing."""
    if top := session.worktree or session.folder:
        with suppress(OSError):
            path = Path(top, spec.FILE_NAME)
            if path.is_absolute() and path.is_file() and path.resolve().is_relative_to(Path(top).resolve()):
                with path.open("rb") as file:
                    return spec.parse_spec(file.read(spec.MAX_BYTES + 1)).spec.for_role(caller.agent).steering
    return ""
