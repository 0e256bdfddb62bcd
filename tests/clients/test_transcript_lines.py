"""What holds for every reader of JSON Lines."""

import copy
import json
import random

import pytest

from backstory.clients import lines, plain
from backstory.clients.claude_code.transcript import READER as claude_reader
from backstory.clients.codex.transcript import READER as codex_reader
from backstory.clients.cursor.transcript import READER as cursor_reader
from backstory.clients.gemini_cli.transcript import READER as gemini_reader
from backstory.model.errors import InputError
from tests.clients.transcripts import CLAUDE, CODEX, CURSOR, GEMINI, Reading, claude, jsonl, read

PLAIN = [{"session": number % 2, "speaker": "Ann", "text": f"{number} pears"} for number in range(5)]
CASES = {
    "claude": (claude_reader, CLAUDE),
    "codex": (codex_reader, CODEX),
    "gemini": (gemini_reader, GEMINI),
    "cursor": (cursor_reader, CURSOR),
    "plain": (plain.READER, PLAIN),
}
every_reader = pytest.mark.parametrize(("reader", "records"), CASES.values(), ids=CASES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.jsonl"


@every_reader
def test_reading_in_pieces_equals_reading_once(reader, records, path):
    data = jsonl(records[:2]) + b'{"broken\n[1]\n{"type": "novel"}\n' + jsonl(records[2:])
    path.write_bytes(data)
    once = Reading().read(reader, path)
    assert once.skipped.total() == 3
    for seed in range(20):
        pieces = Reading()
        for cut in [*sorted(random.Random(seed).sample(range(len(data)), 1 + 2 * seed)), len(data)]:
            path.write_bytes(data[:cut])
            assert "pears" not in json.dumps(pieces.read(reader, path).bookmark)
        assert (pieces.turns, pieces.skipped) == (once.turns, once.skipped)
        assert not list(reader.read(path, pieces.bookmark))


@every_reader
def test_a_bom_crlf_and_blank_lines_change_nothing(reader, records, path):
    clean = read(reader, path, records)
    path.write_bytes(b"\xef\xbb\xbf" + jsonl(records).replace(b"\n", b"\r\n \r\n"))
    saved = Reading().read(reader, path)
    assert (saved.turns, saved.skipped) == (clean.turns, {})
    assert [other for other, _ in CASES.values() if other.recognises(path)] == [reader]


@every_reader
def test_a_rewritten_file_is_read_again(reader, records, path):
    bookmark = read(reader, path, records).bookmark
    path.write_bytes(jsonl(records).replace(b"pears", b"plums"))
    assert Reading(bookmark=bookmark).read(reader, path).turns == Reading().read(reader, path).turns != {}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@every_reader
def test_no_value_in_any_place_raises_or_leaks_into_a_turn(reader, records, path):
    for number in range(len(list(places(records)))):
        for junk in (None, 7, "", [7], {"a": 7}):
            damaged = copy.deepcopy(records)
            holder, key = list(places(damaged))[number]
            holder[key] = junk
            for turn in read(reader, path, damaged).turns.values():
                words = (
                    turn.source_id,
                    turn.text,
                    turn.output,
                    turn.branch or "",
                    turn.model or "",
                    *turn.files,
                )
                assert all(isinstance(word, str) for word in words)


@every_reader
def test_a_missing_file_is_an_input_error(reader, records, path):
    assert not reader.recognises(path)
    with pytest.raises(InputError, match="Cannot read"):
        Reading().read(reader, path)


def test_giant_and_deep_lines_are_counted_and_half_a_surrogate_is_kept(path, monkeypatch):
    monkeypatch.setattr(lines, "LINE_LIMIT", 10_000)
    path.write_bytes(b"[" * 9000 + b"\n" + jsonl(claude(("user", "x" * 50_000), ("user", "cut \ud83d"))))
    reading = Reading().read(claude_reader, path)
    assert reading.said == [("prompt", "user", "cut ?")]
    assert reading.skipped == {"broken line": 1, "line over the limit of 32 MiB": 1}


def test_batches_are_bounded(path):
    path.write_bytes(jsonl(claude(*[("user", "more")] * 1200)))
    assert [len(batch.turns) for batch in claude_reader.read(path, {})] == [500, 500, 200]
