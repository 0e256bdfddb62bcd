import pytest

from backstory.dream import lessons, saved
from backstory.dream.commands import STEP
from backstory.dream.commands.purposes import usage_of
from backstory.dream.commands.sightings import sightings_in
from tests.dream.dreaming import SQLITE, both, dream
from tests.dream.worklog import ROOT, bad, ok, unstored, work

pytestmark = SQLITE


def seen(*lines):
    return [(one.usage.purpose, one.usage.command) for one in sightings_in(*unstored(*lines))]


def listed(memory):
    return [line for note in memory.notes() for line in note.text.splitlines()[2:]]


@pytest.mark.parametrize(
    ("line", "purpose", "command"),
    [
        (f"cd {ROOT} && uv run pytest -q 2>&1 | tail -20", "Test", "uv run pytest"),
        (f"cd {ROOT}/web && pnpm -s lint | head", "Lint", "cd web && pnpm lint"),
        ("(source .venv/bin/activate && pytest)", "Test", "source .venv/bin/activate && pytest"),
        ("pytest tests/test_cart.py -v", "Test", "pytest <path>"),
        ("python -m pytest tests/", "Test", None),
        ("pytest -m 'not slow'", "Test", None),
        ("npm run test:e2e", "Test", None),
        ("npm ci", "Dependencies", None),
        ("pip install -r requirements.txt", "Dependencies", None),
        ("pnpm check-types", "Types", None),
        ("npx tsc --noEmit", "Types", None),
        ("pnpm --filter api build", "Build", None),
        ("cargo clippy --all-targets -- -D warnings", "Lint", None),
        ("cargo run", "Run", None),
        ("CGO_ENABLED=0 go build ./...", "Build", None),
        ("go run ./cmd/api", "Run", None),
        ("./gradlew clean test", "Test", None),
        ("mvn verify", "Test", None),
        ("make migrate", "Migrate", None),
        ("python manage.py migrate", "Migrate", None),
        ("uv run alembic upgrade head", "Migrate", None),
        ("bin/rails db:migrate", "Migrate", None),
        ("docker compose up -d db", "Run", None),
        ("docker compose exec api pytest", "Test", None),
        ("./scripts/test.sh", "Test", None),
    ],
)
def test_a_command_is_kept_in_the_form_that_others_can_run(line, purpose, command):
    assert seen(ok(line)) == [(purpose, command or line)]


@pytest.mark.parametrize(
    "run",
    [
        ok("git push"),
        ok("npm install left-pad"),
        ok("go test ./... -run TestCart"),
        ok("cargo test cart_total"),
        ok("npx prisma migrate reset"),
        ok("php artisan migrate:fresh"),
        ok("API_TOKEN=abc123 npm test"),
        ok("DATABASE_URL=postgres://app:pw@db/shop make migrate"),
        ok("GOCACHE=/tmp/go go test ./..."),
        ok("cd /srv/other && make test"),
        ok("npm test || true"),
        ok("npm test; echo done"),
        ok("pytest | tail -1", "2 failed"),
        ok("pytest --version"),
        bad("pytest", "1 failed"),
    ],
    ids=lambda run: run["text"],
)
def test_what_is_one_off_unsafe_or_unproven_is_not_kept(run):
    assert seen(run) == []


def test_a_shell_that_moved_keeps_its_folder():
    assert seen(ok("cd web"), ok("npm test")) == [("Test", "cd web && npm test")]


@both
def test_one_note_follows_the_project(transport, memory):
    work(transport, ok("npm test"), ok("make build"), ok("npm run lint"))
    assert dream(transport, STEP) == []
    work(transport, ok("npm test"), ok("make build"))
    dream(transport, STEP)
    assert listed(memory) == ["- Build: `make build`", "- Test: `npm test`"]

    work(transport, bad("npm test", "1 failed"))
    assert dream(transport, STEP) == []

    work(transport, ok("pnpm test"), bad("make build", "make: *** No rule to make target 'build'.  Stop."))
    work(transport, ok("pnpm test"))
    dream(transport, STEP)
    assert listed(memory) == ["- Test: `pnpm test`"]
    assert dream(transport, STEP, again=True) == []


def test_a_note_goes_with_its_last_command_and_returns_with_the_next(transport):
    for _ in range(2):
        work(transport, ok("tox"))
    dream(transport, STEP)
    work(transport, bad("tox", "bash: tox: command not found", 127))
    assert [change.action for change in dream(transport, STEP)] == ["archive"]
    work(transport, ok("nox"))
    [change] = dream(transport, STEP)
    assert change.text.endswith("- Test: `nox`")


def test_the_note_is_found_behind_any_number_of_newer_ones(transport, memory, monkeypatch):
    monkeypatch.setattr(saved, "_MOST_READ", 1)
    work(transport, *[ok("tox")] * 3)
    dream(transport, STEP)
    memory.remember("CI runs tox and make build", project="shop")
    work(transport, *[ok("make build")] * 3)
    assert [change.action for change in dream(transport, STEP)] == ["edit"]


def test_commands_that_someone_saved_are_not_listed_again(transport, memory):
    memory.remember("Test with `cargo test`", project="shop")
    for _ in range(2):
        work(transport, ok("cargo test"))
    assert dream(transport, STEP) == []


def test_recorded_turns_show_commands_too(transport, memory):
    said = {"speaker": "assistant", "text": "I ran `make test` and it passed."}
    memory.record([{"session": session, **said} for session in "ab"], project="shop")
    dream(transport, STEP)
    assert listed(memory) == ["- Test: `make test`"]


def test_a_command_that_a_lesson_gives_is_not_listed_beside_it(transport):
    works = ok("source .venv/bin/activate && pytest", "4 passed")
    work(transport, bad("pytest", "bash: pytest: command not found", 127), works, works, works)
    assert [one.kind for one in dream(transport, lessons.STEP, STEP)] == ["lesson"]

    work(transport, works)
    assert dream(transport, lessons.STEP, STEP) == []


@pytest.mark.parametrize(
    ("command", "purpose"),
    [
        ("gofmt -l .", "Lint"),
        ("ruff format --check", "Lint"),
        ("npm run format:check", "Lint"),
        ("black --diff .", "Lint"),
        ("gofmt -l -w .", "Format"),
        ("npx prettier --write .", "Format"),
        ("cargo fmt", "Format"),
    ],
)
def test_a_formatter_that_only_checks_does_not_format(command, purpose):
    assert usage_of(command).purpose == purpose
