"""What is proposed for the files that clients load: new skills, and changes to what is there."""

from dataclasses import dataclass

from backstory.model.notes import slug

SKILLS_FOLDER = "skills"


@dataclass(frozen=True, slots=True)
class Skill:
    id: str
    """Its note's."""
    name: str
    description: str
    project: str | None
    text: str
    """The whole SKILL.md."""


@dataclass(frozen=True, slots=True)
class Advice:
    """A lesson, with what came of following it."""

    id: str
    text: str
    proven: bool
    failing: bool


@dataclass(frozen=True, slots=True)
class FileChange:
    id: str
    """Made from the file as it is and as it would be, so it names nothing once either has changed."""
    path: str
    """From the top of the repository."""
    notes: tuple[str, ...]
    """The ids of the lessons behind it."""
    diff: str


def skill_path(project: str, name: str) -> str:
    return f"projects/{slug(project)}/{SKILLS_FOLDER}/{name}.md"
