import random

import pytest

from backstory.dream import commands, corrections
from backstory.dream.lessons import STEP
from backstory.dream.lessons.lesson import Lesson
from backstory.store import observations
from tests.dream.dreaming import SQLITE, both, dream
from tests.dream.worklog import ROOT, bad, edit, ok, prompt, reply, unstored, work

pytestmark = SQLITE

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
NO_SERVER = 'psql: error: connection to server at "localhost" (::1), port 5432 failed: Connection refused'
INSTALLED = [bad("pytest", NO_YAML), ok("pip install pyyaml"), ok("pytest", "4 passed")]

# Each ends with the words that its lesson must hold.
TEACHING = {
    "install": [*INSTALLED, "Run `pip install pyyaml` first"],
    "telling line": [
        bad("pytest", f"ImportError while importing test module 'tests/test_a.py'.\nE   {NO_YAML}", 2),
        ok("python -m pytest"),
        f"failed with `{NO_YAML}`",
    ],
    "script that may not be run": [
        bad("./seed.sh", "bash: ./seed.sh: Permission denied", 126),
        ok("chmod +x seed.sh"),
        ok("./seed.sh"),
        "Run `chmod +x seed.sh` first",
    ],
    "missing program": [
        bad("pytest", "bash: pytest: command not found", 127),
        ok("pip install pytest"),
        ok("pytest"),
        "Run `pip install pytest` first",
    ],
    "daemon": [
        bad("npm test", "Error: connect ECONNREFUSED 127.0.0.1:6379"),
        ok("redis-server --daemonize yes"),
        ok("npm test"),
        "redis-server",
    ],
    "runner": [bad("pytest -q", NO_YAML), ok("uv run pytest -q 2>&1 | tail -5"), "Use `uv run pytest -q`,"],
    "python3": [bad("python app.py", "sh: python: command not found", 127), ok("python3 app.py"), "python3"],
    "peer dependencies": [
        bad("npm install", "npm ERR! ERESOLVE unable to resolve dependency tree"),
        ok("npm install --legacy-peer-deps"),
        "--legacy-peer-deps",
    ],
    "other package manager": [
        bad("npm install", 'npm ERR! Unsupported URL Type "workspace:": workspace:*'),
        ok("ls"),
        ok("pnpm install"),
        "Use `pnpm install`",
    ],
    "variable": [
        bad("npm run build", "Error: error:0308010C:digital envelope routines::unsupported"),
        reply("The build fails because webpack 4 needs the legacy OpenSSL provider. Let me set it."),
        ok("NODE_OPTIONS=--openssl-legacy-provider npm run build"),
        "“The build fails because webpack 4 needs the legacy OpenSSL provider.”",
    ],
    "export": [
        bad("cargo build", "error: set `DATABASE_URL` to use query macros online"),
        ok("export SQLX_OFFLINE=true"),
        ok("cargo build"),
        "Run `export SQLX_OFFLINE=true` first",
    ],
    "system library": [
        bad("cargo test", "error: failed to run custom build command for `openssl-sys v0.9.9`", 101),
        ok("sudo apt-get install -y libssl-dev"),
        ok("cargo test"),
        "libssl-dev",
    ],
    "go modules": [
        bad("go build ./...", "main.go:5:2: missing go.sum entry for module providing package x/y"),
        ok("go mod tidy"),
        ok("go build ./..."),
        "Run `go mod tidy` first",
    ],
    "service": [
        bad("psql -h localhost shop -f seed.sql", NO_SERVER, 2),
        ok("docker compose up -d db"),
        ok("psql -h localhost shop -f seed.sql"),
        "docker compose up -d db",
    ],
    "compose": [
        bad("docker-compose up -d", "bash: docker-compose: command not found", 127),
        ok("docker compose up -d"),
        "Use `docker compose up -d`",
    ],
    "platform": [
        bad("docker build .", "ERROR: no match for platform in manifest: not found"),
        ok("docker build --platform linux/amd64 ."),
        "--platform linux/amd64",
    ],
    "wrapper": [
        bad("gradle build", "Minimum supported Gradle version is 8.4. Current version is 7.2: build failed"),
        ok("./gradlew build"),
        "Use `./gradlew build`",
    ],
    "generated code": [
        bad("make test", "api/server.go:9:2: undefined: pb.OrderServer\nmake: *** [test] Error 1", 2),
        ok("make proto"),
        ok("make test"),
        "Run `make proto` first",
    ],
    "no such script": [bad("npm test", 'npm error Missing script: "test"'), ok("npx vitest run"), "vitest"],
    "subfolder": [
        bad("cargo test", "error: could not find `Cargo.toml` in `/home/kim/shop` or any parent directory"),
        ok(f"cd {ROOT}/engine && cargo test"),
        "Use `cd engine && cargo test`",
    ],
    "submodule": [
        bad("make", "src/a.c:3:10: fatal error: vendor/zlib.h: No such file or directory", 2),
        ok("git submodule update --init"),
        ok("make"),
        "git submodule update --init",
    ],
    "configuration": [
        bad("npx jest", "ReferenceError: document is not defined"),
        reply("Jest defaults to the node environment, where document does not exist. I'll set jsdom."),
        edit("jest.config.js"),
        ok("npx jest"),
        "After a change to `jest.config.js`",
    ],
    "changed library": [
        bad("pytest", "pydantic.errors.PydanticImportError: `BaseSettings` cannot be imported"),
        reply("`BaseSettings` was moved to pydantic-settings in Pydantic 2."),
        edit("app/settings.py"),
        ok("pytest"),
        "moved to pydantic-settings",
    ],
    "sandbox": [
        bad("cargo fetch", "error: Could not resolve host: index.crates.example"),
        reply("The sandbox blocks the network, so I'm asking for access."),
        ok("cargo fetch"),
        "“The sandbox blocks the network”",
    ],
    "hidden by a pipe": [
        ok(
            "go test ./e2e 2>&1 | tail",
            "package shop/e2e: build constraints exclude all Go files\nFAIL shop/e2e [setup failed]",
        ),
        ok("go test -tags=e2e ./e2e 2>&1 | tail", "ok shop/e2e took about two seconds"),
        "Use `go test -tags=e2e ./e2e`",
    ],
    "commit hook": [
        bad("git commit -m 'Add tax'", "husky - pre-commit: eslint found invalid imports"),
        edit("tax.ts"),
        ok("npm run lint"),
        ok("git commit -am 'Add tax'"),
        "Get `npm run lint` clean first",
    ],
    "library changed under the work": [
        edit("src/api.rs"),
        bad("cargo build", "error[E0433]: could not find `Server` in `axum`\n --> src/api.rs:4:5"),
        reply("Since axum 0.7, `axum::Server` is replaced by `axum::serve`."),
        edit("src/api.rs"),
        ok("cargo build"),
        "axum::serve",
    ],
    "missing wrapper": [
        bad("timeout 5 ./probe", "zsh: command not found: timeout", 127),
        ok("./probe"),
        "not installed",
    ],
    "glob": [
        ok("find . -name *.rs | head", "zsh: no matches found: *.rs"),
        ok("find . -name '*.rs' | head"),
        "Quote it",
    ],
}

IDLE = {
    "red then green": [
        edit("cart.py"),
        bad("pytest", "E   AssertionError: assert total == 12\nFAILED test_cart.py::test_total"),
        reply("The total is wrong because the tax must be added after the discount."),
        edit("cart.py"),
        ok("pytest"),
    ],
    "compiler": [
        bad("cargo build", "error[E0425]: cannot find value `totl` in this scope\n --> src/cart.rs:4:5"),
        reply("The value `totl` is missing a letter."),
        edit("src/cart.rs"),
        ok("cargo build"),
    ],
    "typo": [bad("npm run biuld", 'npm error Missing script: "biuld"'), ok("npm run build")],
    "mistyped program": [bad("pyest tests", "bash: pyest: command not found", 127), ok("pytest tests")],
    "mistyped flag": [
        bad("cargo build --relase", "error: unexpected argument '--relase'"),
        ok("cargo build --release"),
    ],
    "path": [
        bad("pytest t/a.py", "ERROR: file or directory not found: t/a.py"),
        ok(f"pytest {ROOT}/api/t/a.py"),
    ],
    "never passed": INSTALLED[:2],
    "fewer tests": [bad("pytest", NO_YAML), ok("pytest -k cart")],
    "hook skipped": [
        bad("git commit -m x", "husky: pre-commit hook denied this"),
        ok("git commit -m x --no-verify"),
    ],
    "behind": [
        bad("git push", "error: failed to push some refs to 'origin'"),
        ok("git pull --rebase"),
        ok("git push"),
    ],
    "secret": [bad("psql shop", NO_SERVER), ok("PGPASSWORD=hunter2 psql shop")],
    "destructive": [
        bad("npx prisma migrate dev", "Error: Drift detected: the schema is not in sync"),
        ok("npx prisma migrate reset --force"),
        ok("npx prisma migrate dev"),
    ],
    "guess": [
        bad("npx jest", "ReferenceError: document is not defined"),
        reply("I think it might be that the document requires jsdom."),
        edit("jest.config.js"),
        ok("npx jest"),
    ],
    "failure behind a pipe": [*INSTALLED[:2], ok("pytest | tail -1", "2 failed, 1 passed")],
    "short output": [ok("git tag | head", "v1 is the first release"), ok("git tag -l | head")],
    "work put aside": [
        bad("make lint", "a.go:1:1: unused thing"),
        ok("git stash && make lint && git stash pop"),
    ],
    "greeting": [prompt("hi!"), reply("Hello! How can I help?")],
}


def lessons(*lines, **options):
    return [Lesson(**one.data) for one in STEP.observe(*unstored(*lines, **options))]


def tool(text):
    return {"form": "tool", "speaker": "tool", "text": text}


@pytest.mark.parametrize("name", TEACHING)
def test_what_made_a_command_pass_is_a_lesson(name):
    *lines, words = TEACHING[name]
    [lesson] = lessons(*lines)
    assert words in lesson.text
    assert lesson.must_recur == (name in ("library changed under the work", "missing wrapper"))
    assert "/home/kim" not in lesson.text


@pytest.mark.parametrize("name", IDLE)
def test_what_teaches_nothing_is_no_lesson(name):
    assert lessons(*IDLE[name]) == []


@pytest.mark.parametrize(
    "lines",
    [
        [tool(f"$ pytest\n{NO_YAML}"), tool("$ pip install pyyaml\nInstalled"), tool("$ pytest\n4 passed")],
        [reply(f"```\n$ pytest\n{NO_YAML}\n$ pip install pyyaml\n$ pytest\n4 passed\n```")],
        [
            *(reply("Running `pytest`."), tool(NO_YAML), reply("I'll run pip install pyyaml.")),
            *(tool("Installed"), reply("$ pytest"), tool("4 passed")),
        ],
        [
            reply(f"`pytest` failed with {NO_YAML}."),
            reply("I ran `pip install pyyaml` and the tests pass now."),
        ],
        [reply(f"I ran `pytest` and it failed: {NO_YAML}"), reply("`pip install pyyaml` fixed it.")],
        [reply(f"Running pytest fails with {NO_YAML}. Fixed by running pip install pyyaml.")],
        [
            prompt(f"pytest fails with {NO_YAML}"),
            reply("I ran `pip install pyyaml`, and now `pytest` passes."),
        ],
    ],
)
def test_plain_turns_teach_the_same_lesson(lines):
    [lesson] = lessons(*lines, client="api")
    assert lesson.text == lessons(*INSTALLED)[0].text


@pytest.mark.parametrize(
    "said",
    [
        reply("Maybe `pip install pyyaml` fixes it."),
        reply("`pip install pyyaml` should make it pass."),
        reply("I ran `pip install pyyaml`, which has not fixed it."),
        prompt("A forum says:\n$ pip install pyyaml\n$ pytest\n4 passed"),
    ],
)
def test_a_guess_or_a_quoted_page_is_no_pass(said):
    assert lessons(reply(f"`pytest` failed with {NO_YAML}."), said, client="api") == []


@pytest.mark.parametrize("marks", ['""', "''", "“”", "``"])
def test_a_quoted_error_loses_its_marks_and_is_not_its_own_cause(marks):
    error = "Error: Cannot find module 'sharp'"
    report = reply(f"I ran `npm test` and it failed with {marks[0]}{error}{marks[1]}.")
    [lesson] = lessons(report, reply("Running `npm rebuild sharp` fixed it."), client="api")
    assert (lesson.error, lesson.why) == (error, "")


@pytest.mark.parametrize(
    ("advice", "verdict", "teaches"),
    [
        ("Run `pip install pyyaml`, then `pytest` again.", "That worked, thanks!", True),
        ("Run `pip install pyyaml`.", "that worked for a minute, but no longer", False),
        ("Run `pip install pyyaml`.", "it works?", False),
        ("Run `pip install pyyaml` or `uv sync`.", "that worked", False),
    ],
)
def test_advice_is_a_lesson_once_the_person_says_that_it_worked(advice, verdict, teaches):
    found = lessons(prompt(f"pytest fails with: {NO_YAML}"), reply(advice), prompt(verdict), client="api")
    assert [one.text for one in found] == [lessons(*INSTALLED)[0].text] * teaches


def test_a_shell_prompt_with_only_a_fence_after_it_is_no_run():
    assert lessons(reply("```\n$ ```"), client="api") == []


def test_jumbled_turns_yield_only_what_cites_them_and_is_safe():
    rng = random.Random(5)
    lines = [line for case in (*TEACHING.values(), *IDLE.values()) for line in case if isinstance(line, dict)]
    pieces = ["cd", "&&", "|", '"', "(", "$ ", "`", "export", ">", "\n", "", "é"]
    found = 0
    for _ in range(150):
        at = rng.randrange(len(lines))
        chosen = [*lines[at : at + 6], *rng.sample(lines, 3)]
        spoilt = rng.randrange(len(chosen))
        chosen[spoilt] = chosen[spoilt] | {"text": " ".join(rng.choices(pieces, k=rng.randrange(4)))}
        session, turns = unstored(*chosen, client=rng.choice(["api", "codex"]))
        for step in (STEP, commands.STEP, corrections.STEP):
            for one in step.observe(session, turns):
                found += 1
                assert one.turn in {turn.id for turn in turns}
                assert not any(word in str(one.data) for word in ("hunter2", "/home/kim", "--no-verify"))
    assert found > 150


def test_a_lesson_seen_again_gains_evidence_and_no_second_note(transport, memory):
    work(transport, *INSTALLED)
    dream(transport, STEP)
    work(transport, *INSTALLED)
    assert [change.action for change in dream(transport, STEP)] == ["edit"]
    [note] = memory.notes()
    assert (note.kind, note.project, len(note.evidence)) == ("lesson", "shop", 6)
    told, when = note.text.split("\n\n")
    assert told == f"`pytest` failed with `{NO_YAML}`. Run `pip install pyyaml` first: after that, it passed."
    assert when.startswith("Seen on 2025-")
    assert dream(transport, STEP, again=True) == []


@both
def test_only_the_latest_sightings_in_its_own_project_are_read(transport, monkeypatch):
    monkeypatch.setattr(observations, "LATEST", 2)
    for project in ("shop", "shop", "shop", "blog", None):
        work(transport, *INSTALLED, project=project)
    cited = {change.project: len(change.evidence) for change in dream(transport, STEP)}
    assert cited == {"shop": 6, "blog": 3, None: 3}


def denied(command, error):
    return [bad(command, error), reply("The sandbox blocks that, so I'm asking for access."), ok(command)]


def test_what_a_sandbox_denies_in_a_project_is_one_note_that_grows(transport, memory):
    fetch = denied("cargo fetch", "error: Could not resolve host: index.crates.example")
    work(transport, *fetch)
    dream(transport, STEP)
    work(transport, *denied("npm test", "Error: listen EPERM: operation not permitted 0.0.0.0"), *fetch)
    work(transport, *fetch, project="blog")
    dream(transport, STEP)

    notes = {note.project: note for note in memory.notes()}
    assert len(memory.notes()) == 2
    assert notes["shop"].text.splitlines()[2:] == [
        "- `cargo fetch`: `error: Could not resolve host: index.crates.example`",
        "- `npm test`: `Error: listen EPERM: operation not permitted 0.0.0.0`",
    ]
    assert "npm" not in notes["blog"].text
    assert dream(transport, STEP, again=True) == []


@both
def test_a_machines_quirk_is_the_users_and_a_missing_option_must_recur(transport, memory):
    option = [ok("ls | cat -A", "cat: illegal option -- A"), ok("ls | cat -v")]
    work(transport, *option, *TEACHING["glob"][:-1])
    assert ["Quote it" in change.text for change in dream(transport, STEP)] == [True]
    work(transport, *option, *TEACHING["glob"][:-1], project="blog")
    assert "`cat -v` worked" in "".join(change.text or "" for change in dream(transport, STEP))

    assert [(note.project, note.path[:5]) for note in memory.notes()] == [(None, "user/")] * 2
    assert dream(transport, STEP, again=True) == []


def test_a_renamed_project_keeps_its_one_lesson(transport, memory):
    work(transport, *INSTALLED)
    dream(transport, STEP)
    memory.rename_project("shop", "store")
    assert dream(transport, STEP, again=True) == []


def test_a_pass_by_chance_counts_only_when_it_recurs(transport):
    flaky = [bad("yarn test", "Error: Timeout of 2000ms exceeded in checkout hook"), ok("yarn test")]
    work(transport, *flaky)
    assert dream(transport, STEP) == []
    work(transport, *flaky)
    [change] = dream(transport, STEP)
    assert "flaky" in change.text


@pytest.mark.parametrize(
    ("saved", "count"), [("Do pip install pyyaml before pytest", 0), ("pytest is run in CI on each push", 1)]
)
@both
def test_a_lesson_that_someone_saved_is_not_made_again(transport, memory, saved, count):
    memory.remember(saved, project="shop")
    work(transport, *INSTALLED)
    assert len(dream(transport, STEP)) == count


def test_a_forgotten_step_is_not_quoted_by_a_later_dream(transport, memory):
    work(transport, *INSTALLED)
    [change] = dream(transport, STEP, apply=False)
    memory.forget(change.evidence[1].reference)
    assert dream(transport, STEP, again=True) == []
