"""Choose, from what ran in a project's latest sessions, the commands that are the way to do things now."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from backstory.dream.commands.purposes import PURPOSES, SOME_FILE, Usage
from backstory.dream.commands.sightings import Sighting

MOST_FOR_A_PURPOSE = 3
# Sessions in which a purpose was served by other commands, before one counts as given up.
PASSED_OVER = 10


@dataclass(slots=True)
class Habit:
    usage: Usage
    sessions: list[int] = field(default_factory=list)
    turns: list[str] = field(default_factory=list)
    passes: int = 0

    @property
    def is_settled(self) -> bool:
        return len(self.sessions) >= 2 or self.passes >= 3


def habits_of(sessions: Sequence[Sequence[Sighting]]) -> list[Habit]:
    """`sessions` are in the order of time. The habits are in that of the note."""
    habits: dict[str, Habit] = {}
    lost: set[str] = set()
    served: dict[str, set[int]] = defaultdict(set)
    for number, sightings in enumerate(sessions):
        for one in sightings:
            if one.gone:
                if (old := habits.pop(one.usage.command, None)) and old.is_settled:
                    lost.add(one.usage.purpose)
                continue
            habit = habits.setdefault(one.usage.command, Habit(one.usage))
            habit.sessions.append(number)
            habit.turns.append(one.turn)
            habit.passes += one.passes
            served[one.usage.purpose].add(number)
    chosen = []
    for purpose in PURPOSES:
        its = [habit for habit in habits.values() if habit.usage.purpose == purpose]
        # What took over from a command that is gone need not prove itself again.
        settled = [habit for habit in its if habit.is_settled] or (its[-1:] if purpose in lost else [])
        alive = [one for one in settled if sum(n > one.sessions[-1] for n in served[purpose]) < PASSED_OVER]
        chosen += _best([habit for habit in alive if not _is_replaced(habit, alive)])
    return chosen


def _is_replaced(habit: Habit, others: Sequence[Habit]) -> bool:
    """Another program has done the same job in two sessions since, and never before."""
    return any(
        other.usage.job == habit.usage.job
        and other.sessions[0] >= habit.sessions[-1]
        and len(other.sessions) > 1
        for other in others
        if _runner(other) != _runner(habit)
    )


def _runner(habit: Habit) -> str:
    return habit.usage.command.rpartition("&& ")[2].split()[0]


def _best(habits: Sequence[Habit]) -> list[Habit]:
    ranked = sorted(habits, key=lambda one: (-len(one.sessions), -one.passes, one.usage.command))
    whole = [habit for habit in ranked if SOME_FILE not in habit.usage.job] or ranked[:1]
    by_job: dict[tuple[str, str], Habit] = {}
    for habit in whole:
        by_job.setdefault((_runner(habit), habit.usage.job), habit)
    # Beside a command of many sessions, that of a single one was an experiment.
    least = 2 if ranked and len(ranked[0].sessions) >= 4 else 1
    kept = [habit for habit in by_job.values() if len(habit.sessions) >= least]
    return sorted(kept[:MOST_FOR_A_PURPOSE], key=lambda one: (len(one.usage.job), one.usage.command))
