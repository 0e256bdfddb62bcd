"""What an agent without hooks is handed before a task."""

from dataclasses import dataclass

from backstory.model.results import Brief, Hit


@dataclass(frozen=True, slots=True)
class TaskContext:
    brief: Brief
    """Where the work stands: rules, recent sessions, open tasks and decisions."""
    hits: tuple[Hit, ...]
    """What bears on the task, beyond what the brief quotes."""
