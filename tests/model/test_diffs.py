import random

import pytest

from backstory.model.diffs import EDIT_LIMIT, FILE_LIMIT, by_file, kept_diff
from backstory.model.export import redacted
from backstory.model.history import Turn
from backstory.model.redaction import redact_diff

KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"] * 3


@pytest.mark.parametrize("seed", range(10))
def test_a_diff_is_cut_between_lines_says_so_and_keeps_its_counts(seed):
    dice = random.Random(seed)
    files = {
        f"f{number}.sql": [
            dice.choice(["+", "-", " ", "--- "]) + "x" * dice.choice([1, 40, 900]) for _ in range(length)
        ]
        for number, length in enumerate([200, *dice.choices([1, 5, 60], k=12)])
    }

    kept = by_file(kept_diff({path: "\n".join(lines) for path, lines in files.items()}))

    assert [file.path for file in kept] == list(files)
    size = 0
    for file, whole in zip(kept, files.values(), strict=True):
        lines = file.hunks.split("\n")
        if lines != whole:
            assert lines.pop().startswith("\\ Cut here.")
        assert lines == whole[: len(lines)]
        assert len("\n".join(lines)) <= FILE_LIMIT
        assert [file.added, file.removed] == [sum(line[0] == mark for line in whole) for mark in "+-"]
        size += len("\n".join(lines))
    assert size <= EDIT_LIMIT


@pytest.mark.parametrize(
    "path",
    [".env", "/a/.env.local", "C:\\a\\Prod.ENV", "a/.npmrc", "tls.key", ".aws/credentials", "a/secrets.yml"],
)
def test_no_line_of_a_file_of_secrets_is_kept(path):
    for diff in (kept_diff({path: "+PLAIN=swordfish"}), kept_diff({"moved": "+PLAIN=swordfish"}, [path])):
        assert "swordfish" not in diff
        assert "\\ Not kept" in diff


@pytest.mark.parametrize("path", [".env.example", "src/env.py", "secrets.py", "keys/a.go", "/a/.env/b.py"])
def test_files_with_like_names_keep_their_diff(path):
    assert kept_diff({path: "+PORT=80"}).endswith("\n+PORT=80")


def test_a_kubernetes_secret_is_not_parted_from_its_kind():
    assert "c3dvcmQ" not in kept_diff({"a.yaml": "+data:\n" + "+  a: c3dvcmQ=\n" * 500 + "+kind: Secret"})


@pytest.mark.parametrize("mark", "+- ")
@pytest.mark.parametrize(
    ("lines", "secret"),
    [
        (["db:", "  password: swordfish"], "swordfish"),
        (["DB_PASSWORD=hunter2hunter2"], "hunter2"),
        (["machine example.org", "login ann", "password tr0ub4dor"], "tr0ub4dor"),
        (["kind: Secret", "data:", "  dsn: c3dvcmRmaXNo"], "c3dvcmRmaXNo"),
        (["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"], "MIIEvQ"),
        (["a <private>", "Dana in legal", "</private> b"], "Dana"),
    ],
)
def test_a_secret_goes_whatever_its_lines_are_marked_with(mark, lines, secret):
    diff = "\n".join(["@@ -1 +1 @@", " first", *(mark + line for line in lines), "+last"])

    clean = redact_diff(diff)

    assert secret not in clean
    assert [line[0] for line in clean.split("\n")] == [line[0] for line in diff.split("\n")]
    assert clean.startswith("@@ -1 +1 @@\n first\n") and clean.endswith("\n+last")
    assert redact_diff(clean) == clean
    assert redacted(Turn("1", "edit", "assistant", "", diff=diff)).diff == clean  # as in export and import


def test_each_side_of_a_change_is_redacted_as_the_file_that_it_was():
    diff = "@@ def f(password='hunter2')\n <private>\n-Dana</private> a\n+Erin</private> b\n c\0"
    assert redact_diff(diff) == "@@ def f(password='[redacted]')\n [private]\n-[private] a\n+[private] b\n c"
