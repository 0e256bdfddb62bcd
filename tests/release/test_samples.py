"""What any release stored opens whole. The samples are those releases' own files."""

import asyncio
import gzip
import json

import pytest

from backstory import Memory
from backstory.integrations.openai_agents import BackstorySession
from tests.release.make_sample import FORGOTTEN, ITEMS, SAMPLES

pytestmark = pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)


def records_of(export):
    _header, *records, _end = map(json.loads, export.read_text(encoding="utf-8").splitlines())
    return records


def holds(new, old):
    """A later release may add fields, and may drop none."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_whole(memory, sample, scratch):
    memory.export(scratch / "again.jsonl")
    now = records_of(scratch / "again.jsonl")
    assert [
        old for old in records_of(sample / "export.jsonl") if not any(holds(new, old) for new in now)
    ] == []

    assert memory.search("Heroku deploys", project="shop")[0].text.startswith("Deploys go to Fly.io")
    assert asyncio.run(BackstorySession("chat", memory, user="first").get_items()) == ITEMS
    memory.record(FORGOTTEN)
    assert not any("teal" in hit.text for hit in memory.search("lift code"))


def test_its_store_opens(sample, tmp_path):
    (folder := tmp_path / "store").mkdir()
    (folder / "backstory.db").write_bytes(gzip.decompress((sample / "backstory.db.gz").read_bytes()))

    with Memory.open(folder) as memory:
        assert_whole(memory, sample, tmp_path)


@pytest.mark.backends("sqlite", "postgres")
def test_its_export_is_taken_in(sample, memory, tmp_path):
    memory.import_export(sample / "export.jsonl")

    assert_whole(memory, sample, tmp_path)
