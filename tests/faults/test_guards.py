"""`python -m faults guards` runs the table. This only keeps it in step with the source."""

import re

from faults.guards import ROOT, guards


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_each_guard_stands_once_in_the_source():
    lost = [guard.promise for guard in guards() if read(guard.file).count(guard.text) != 1]
    assert lost == [], "Correct these in faults/guards.toml."


def test_each_guards_test_is_there_and_runs_by_default():
    def is_there(file, name):
        return re.search(rf"(?<!thorough)\ndef {name}\(", read(file))

    assert [guard.test for guard in guards() if not is_there(*guard.test.split("::"))] == []
