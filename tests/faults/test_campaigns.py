"""A quick share of each campaign. `python -m faults` runs them in full."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the campaigns fork and mount")

# In a process of their own, since pytest's has threads and so must not fork.
SHARE = """
import json, sys
from importlib import import_module
from pathlib import Path
from faults import jobs

name, size = sys.argv[1], eval(sys.argv[2], vars(jobs))
print(json.dumps(import_module(f"faults.{name}").campaign(Path(sys.argv[3]), seed=0, **size)))
"""


@pytest.fixture
def share(tmp_path):
    def run(name, size):
        command = [sys.executable, "-c", SHARE, name, size, tmp_path]
        ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, encoding="utf-8")
        if "needs Linux with user namespaces" in ran.stderr:
            pytest.skip("this machine allows no user namespace")
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    return run


def test_sixteen_processes_that_make_one_store_lose_no_write(share):
    assert share("race", "dict(rounds=1, each=1)")["writes, all kept once"] == 32


def test_killed_work_loses_and_doubles_nothing(share):
    counts = share("kills", "dict(each=1, kinds=[Writing, Upgrading, Forgetting])")

    assert counts["writers"] == counts["upgrades"] == counts["forgets"] == "1 of 1"


def test_a_full_or_read_only_disk_loses_nothing(share):
    counts = share("disks", "dict(each=2, kinds=[Upgrading, BackingUp])")

    assert counts["full: refused"] >= counts["read-only: refused"] == 2


@pytest.mark.thorough
def test_an_overwritten_header_is_named_and_restored(share):
    counts = share("damage", "dict(places=[(0, 100)], states=['no resident'])")

    assert counts["no resident: named by the doctor, kept and restored"] == 1


@pytest.mark.thorough
def test_killed_residents_leave_no_orphans(share):
    assert share("residents", "dict(rounds=2, calls=0)")["residents killed"] >= 2
