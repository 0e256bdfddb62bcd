import pytest

from backstory.local.amendments import amended
from backstory.model.skills import Advice

FILE = "---\ndescription: Run `npm test`\n---\n"
FILE += "Run `npm test`, or `npm test -- -u`.\n```sh\n$ npm test  # all\n```\n"


def lesson(text, proven=False, failing=False):
    return Advice("n-1", text, proven, failing)


@pytest.mark.parametrize(
    "text",
    [
        "Use `pnpm test` instead of `npm test`.",
        "Run `pnpm test`, not `npm test`: the lock file is pnpm's.",
        "Don't run `npm test`; use `pnpm test`.",
        "`npm test` failed with `workspace: not found`. Use `pnpm test`, which passed.",
    ],
)
def test_a_command_that_fails_gives_way_to_the_one_that_works(text):
    new, notes = amended(FILE, [lesson(text)])
    assert new == FILE.replace("`npm test`,", "`pnpm test`,").replace("$ npm", "$ pnpm")
    assert notes == ("n-1",)
    assert amended(new, [lesson(text)]) == (new, ())


@pytest.mark.parametrize(
    "texts",
    [
        ["`npm test` failed with `no module`. Run `npm ci` first: after that, it passed."],
        ["On Windows, use `pnpm test` instead of `npm test`."],
        ["Use `pnpm test` instead of `npm test`.", "Use `bun test` instead of `npm test`."],
        ["Use `pnpm test` instead of `npm test`.", "Use `npm test` instead of `pnpm test`."],
        ["Use `pnpm` instead of `npm`."],
    ],
)
def test_a_step_a_special_case_or_a_dispute_replaces_nothing(texts):
    assert amended(FILE, [Advice(text, text, False, False) for text in texts]) == (FILE, ())


def test_a_files_own_warning_stays():
    text = "Never run `npm test`.\n"
    assert amended(text, [lesson("Use `pnpm test` instead of `npm test`.")]) == (text, ())


def test_outcomes_add_a_remark_once_in_the_files_line_ends():
    lessons = [
        lesson("Run `npm ci` before `npm test`.", proven=True),
        lesson("Use `bun test` instead of `npm test`.", failing=True),
        lesson("Run `make docs` last.", proven=True),
    ]
    new, _ = amended("Run `npm test`.\r\nBye", lessons)
    assert new == (
        "Run `npm test`.\r\nBye\r\n\r\n## Lessons\r\n\r\n- Run `npm ci` before `npm test`.\r\n"
        "- This was tried, and kept failing: Use `bun test` instead of `npm test`.\r\n"
    )
    assert amended(new, [*lessons, lesson("`npm ci` is slow.", proven=True)]) == (new, ())


def test_a_programs_name_is_no_command():
    new, _ = amended("We like `pytest`.\nRun `pytest`.\n", [lesson("Use `uv run pytest`, not `pytest`.")])
    assert new == "We like `pytest`.\nRun `uv run pytest`.\n"
