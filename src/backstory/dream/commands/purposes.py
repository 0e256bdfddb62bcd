"""What a command is for, if it is one that a project keeps."""

import re
from dataclasses import dataclass

from backstory.dream.shell import is_unsafe, names_this_machine

PURPOSES = {
    "Dependencies": r"install|ci|sync|deps(?:\.get)?|setup|bootstrap|restore|mod (?:tidy|download)",
    "Generate": r"(?:prisma |buf |sqlc )?generate|codegen|gen",
    "Migrate": r"(?:\w+[:. ])?migrat\w+(?: (?:run|up|dev))?|alembic upgrade head|flywayMigrate",
    "Build": r"(?:compose |vite |next )?build|compile|assemble|package|bundle",
    "Test": r"(?:py|unit|vi|c)?tests?(?: run)?|nextest run|playwright test|jest|mocha|rspec|phpunit"
    r"|tox|nox|e2e|verify",
    "Lint": r"(?:es|py|style)?lint|golangci-lint run|(?:ruff|biome) check|clippy|vet|credo|rubocop"
    r"|flake8|check",
    "Types": r"type-?check|check-types|mypy|pyright|ty check|tsc|dialyzer",
    "Format": r"(?:go|rust)?fmt|(?:ruff )?format|prettier|black|spotlessApply",
    "Run": r"dev|start|serve|server|runserver|bootRun|phx\.server|compose up|uvicorn \S+|flask run|run",
}
_TASKS = {purpose: re.compile(rf"(?:{names})(?:[:_-][\w:-]+)?(?= |$)") for purpose, names in PURPOSES.items()}
_SETTINGS = re.compile(r"(?:[A-Za-z_]\w*=\S* )*")
_WRAPPER = re.compile(
    r"(?:(?:source|\.) \S+ && |(?:uv|poetry|pipenv|pdm|hatch) run |(?:bundle|pnpm|mise) exec (?:-- )?"
    r"|npx |bunx |uvx |python[\d.]* -m |docker[ -]compose (?:exec|run)(?: -\S+)* \S+ "
    r"|\S*(?:venv|\.bin|vendor)/(?:bin/)?)*"
)
_RUNNER = re.compile(
    r"(?:npm|pnpm|yarn|bun|deno|mise|make|just|task|rake|turbo|nx|go|cargo|mix|dotnet|swift|flutter|sbt|bazel"
    r"|uv|poetry|pip3?|bundle|composer|(?:\./)?(?:gradle|mvn)w?|(?:bin/)?rails|(?:python3? |\./)manage\.py"
    r"|php artisan|docker)(?: (?:--filter|--prefix|-[CF]) \S+| -\S+| clean)*(?: (?:run|task)(?= [a-z]))?[ -]"
    r"|(?:\./|(?:ba)?sh )(?:scripts?/|bin/)?(?=\w+(?:\.sh)?(?: |$))"
)
_NEEDS_NO_RUNNER = re.compile(
    r"pytest|unittest|vitest|ctest|jest|mocha|rspec|phpunit|[tn]ox|playwright|(?:es|py|style)lint|golangci"
    r"|ruff|biome|rubocop|flake8|mypy|pyright|ty |tsc|gofmt|prettier|black|alembic|prisma|buf |sqlc|vite"
    r"|next |uvicorn|flask"
)
_NOISE = re.compile(
    r" (?:-v+|-q|-s|-x|--verbose|--quiet|--silent|--tb=\w+|-count=1|--no-header|--force)(?= |$)"
)
_SELECTS = re.compile(
    r" (?:-(?:k|t|run|skip|c|o|exec|g)|--(?:grep|tests?|lf|last-failed|help|version|dry-run|list|collect-only"
    r"|no-run|name|testNamePattern|lockfile-only|update\w*)|-Dtest)(?:[= ]|$)|\$|<<"
)
# A formatter that is run so changes no file. gofmt and prettier only print, unless told to write.
_ONLY_CHECKS = re.compile(r"^(?:gofmt|prettier) |[ :_-](?:check|diff|verify|list-different)\b")
_WRITES = re.compile(r" (?:-w|--write)(?= |$)")
_TAKES_VALUE = re.compile(
    r"-[mfnpjrCeDW]|--?(?:tags|features|config|project|profile|format|port|filter|group)"
)
_WHOLE = re.compile(r"\.|\./\.\.\.|(?:\./)?(?:src|tests?|lib|app|spec)/?")
_LONGEST = 140
SOME_FILE = "<path>"


@dataclass(frozen=True, slots=True)
class Usage:
    purpose: str
    job: str
    """Equal for two spellings of one task, whatever runs it: `npm run lint` and `pnpm lint`."""
    command: str


def usage_of(command: str) -> Usage | None:
    if len(command) > _LONGEST:
        return None
    if _SELECTS.search(command) or is_unsafe(command) or names_this_machine(command):
        return None
    command = _NOISE.sub("", command).removesuffix(" --")
    bare = _WRAPPER.sub("", _SETTINGS.sub("", command, count=1), count=1)
    runner = _RUNNER.match(bare)
    if not (runner or _NEEDS_NO_RUNNER.match(bare)):
        return Usage("Build", "make", command) if bare == "make" else None
    rest = re.sub(r"^(\w+)\.sh\b", r"\1", bare[runner.end() :]) if runner else bare
    found = [(match.end(), purpose) for purpose, task in _TASKS.items() if (match := task.match(rest))]
    if not found:
        return None
    # `check-types` is a variant of `check` too, so the later purpose wins a tie.
    end, purpose = max(reversed(found), key=lambda one: one[0])
    job, arguments = rest[:end], rest[end:].split()
    if job == "run" and not bare.startswith(("cargo", "go", "make", "just", "dotnet", "./", "swift")):
        return None
    if purpose == "Format" and _ONLY_CHECKS.search(rest) and not _WRITES.search(rest):
        purpose, job = "Lint", f"{job} check"
    operands = _operands(rest[end:])
    if not operands or job == "compose up":
        return Usage(purpose, job, command)
    if purpose == "Test" and len(operands) == 1 and operands[0] in arguments and "/" in operands[0]:
        return Usage(purpose, f"{job} {SOME_FILE}", command.replace(f" {operands[0]}", f" {SOME_FILE}"))
    if purpose == "Run" and len(operands) == 1 and operands[0].startswith("./"):
        return Usage(purpose, f"{job} {operands[0]}", command)
    return None


def _operands(arguments: str) -> list[str]:
    """Those that narrow the command to the work in hand."""
    words = re.findall(r"(?:\"[^\"]*\"|'[^']*'|\S)+", arguments)
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not (word.startswith("-") or _TAKES_VALUE.fullmatch(before) or _WHOLE.fullmatch(word))
    ]
