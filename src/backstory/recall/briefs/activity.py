"""What an agent's tool calls show: files, commits and the commands worth running again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backstory.model.history import Form
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import clipped
from backstory.store.samples import GAP

_SCRATCH = re.compile(
    r"(?:/private)?/(?:tmp|var/folders)/|.*/\.(?:claude|gemini|cursor|codex)/(?:plans|projects|tmp)/"
)
_EXPERIMENT = re.compile(r"mktemp|git init|(?:cd|-C) [\"']?(?:/private)?/tmp")
_ABSOLUTE = re.compile(r"/|\.\./|[A-Za-z]:/")
_COMMIT = re.compile(
    r"\bgit (?:-[cC] \S+ )*commit\b[^\n]*?"
    r"(?:<<-? ?['\"]?\w+['\"]?[^\n]*\n\s*([^\n]+)| -[aq]*m ?(?:\"(?!\$\()([^\"\n]+)|'([^'\n]+)))"
)
_STEPS = re.compile(r"""(?:"[^"]*"|'[^']*'|[^;&\n"']|(?<=>)&|&(?=>))+""")
_PLUMBING = re.compile(r"(?<!\s)\s+(?:\d?>|&>|\|).*")
_USEFUL = re.compile(
    r"(?:\w+=\S* +|timeout \S+ +|time +|env +)*(?:\S*/)?(?:"
    r"(?:go|cargo|dotnet|swift|mix|deno|zig|flutter|dart|stack|cabal|bazel) "
    r"(?:test|build|vet|check|clippy|fmt|format|compile|generate|lint|nextest"
    r"|credo|ecto\.\w+|precommit|mod tidy)"
    r"|(?:npm|pnpm|yarn|bun) (?!(?:view|ls|list|info|why|add|remove|outdated|-v|--version)\b)\S"
    r"|(?:mise|uv|poetry|pipenv|hatch|pdm|bundle) (?:run|exec|sync) ?(?!python3? -c|python3? - )"
    r"|python[\d.]* (?:-m |manage\.py )|docker(?: compose|-compose| build)|terraform (?:plan|validate)"
    r"|(?:make|just|task|rake|tox|nox|pytest|ruff|mypy|pyright|tsc|eslint|jest|vitest|npx|mvnw?|gradlew?|cmake"
    r"|ctest|ninja|rspec|phpunit|golangci-lint|xcodebuild|sbt|pre-commit)(?: |$)"
    r"|[\w-]{0,100}(?:test|build|check|lint|deploy)[\w-]{0,100}\.(?:sh|py|ps1)\b)"
    r"|(?:(?:ba)?sh )?(?:\./)?(?:scripts?|bin|\.?ci)/\S"
)
_ONLY_ASKS = re.compile(r" (?:--version|--help|-h|version)\b")
_FAILED = re.compile(
    r"^(?:--- )?FAIL|^(?:error|panic)\b|\b[1-9]\d* (?:failed|failures?|errors?|issues)\b"
    r"|ERROR|^\S+:\d+:\d+: ",
    re.M,
)


@dataclass(frozen=True, slots=True)
class Run:
    command: str
    turn: StoredTurn
    passed: bool


def relative(text: str, session: Session) -> str:
    """Take the session's folder off the paths in a text."""
    for folder in (session.worktree, session.folder):
        if folder and len(folder) > 3:
            text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "")
    return text


def files_of(session: Session, turns: Sequence[StoredTurn], form: Form) -> dict[str, str]:
    """Return each file with the id of the turn that last touched it: the project's first, latest first."""
    files: dict[str, str] = {}
    for turn in reversed(turns):
        for path in turn.files[:50] if turn.form == form else ():
            short = relative(path, session).replace("\\", "/")
            name = short.rpartition("/")[2]
            is_folder = form == "read" and "." not in name and name.islower()
            if not (is_folder or _SCRATCH.match(short)):
                files.setdefault(_from_beside(short, session), turn.id)
    return dict(sorted(files.items(), key=lambda file: bool(_ABSOLUTE.match(file[0]))))


def _from_beside(path: str, session: Session) -> str:
    parent = (session.folder or "").replace("\\", "/").rpartition("/")[0]
    return f"..{path.removeprefix(parent)}" if parent and path.startswith(f"{parent}/") else path


def listed(paths: Sequence[str]) -> str:
    """Name each folder once: `src/{a.py, b.py}`."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folder, slash, name = path.rpartition("/")
        folders.setdefault(folder + slash, []).append(name)
    return ", ".join(
        f"{folder}{{{', '.join(names)}}}" if folder and len(names) > 1 else folder + ", ".join(names)
        for folder, names in folders.items()
    )


def commits_of(turns: Sequence[StoredTurn]) -> dict[str, str]:
    """Return each commit's subject with the id of its turn, the latest first."""
    return {
        clipped(next(filter(None, found.groups())).strip(), 100): turn.id
        for turn in reversed(turns)
        if turn.form == "command" and turn.exit_code == 0 and "commit" in turn.text
        if (found := _COMMIT.search(turn.text)) and not turn.text.startswith(GAP, found.end())
        if not _EXPERIMENT.search(turn.text, 0, found.start() + 20)
    }


def runs_of(session: Session, turns: Sequence[StoredTurn]) -> list[Run]:
    """Return the last run of each test, build or script: one of each tool first, the latest first."""
    runs: dict[str, Run] = {}
    for turn in reversed(turns):
        if turn.form == "command" and turn.exit_code is not None:
            # A pipe into `tail` hides the exit code, but not the report.
            passed = not (turn.exit_code or _FAILED.search(turn.output))
            commands = list(_useful_steps(turn.text, session))
            if not passed and commands:
                commands = [" && ".join(commands)]  # nothing says which step failed
            for command in commands:
                runs.setdefault(command, Run(command, turn, passed))
    tools: dict[str, Run] = {}
    for run in runs.values():
        tools.setdefault(_tool(run.command), run)
    # A failure is no news once the same tool has run again.
    return [
        *tools.values(),
        *(run for run in runs.values() if run.passed and tools[_tool(run.command)] is not run),
    ]


def _tool(command: str) -> str:
    parts = [part for part in command.split() if "=" not in part]
    return " ".join(parts[: 3 if parts[1:2] in (["run"], ["exec"], ["-m"]) else 2])


def _useful_steps(line: str, session: Session) -> Iterator[str]:
    folder = ""
    for found in _STEPS.finditer(line.partition("<<")[0].replace("\\\n", " ")):
        step = found[0].strip()
        if step.startswith("cd "):
            target = relative(step[3:].strip("\"' ").rstrip("/") + "/", session).rstrip("/")
            folder = f"cd {target} && " if target else ""
        elif _USEFUL.match(step):
            step = relative(_PLUMBING.sub("", step), session)
            if len(step) <= 160 and "$" not in step and not (_ONLY_ASKS.search(step) or "/tmp" in folder):
                yield folder + step
