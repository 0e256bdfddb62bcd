import pytest

from faults.fuzz.mutation import as_lines
from faults.fuzz.targets import TARGETS
from faults.fuzz.transcripts import SEEDS
from faults.fuzz.trials import fault_in, unguided
from tests.clients.transcripts import claude

BY_NAME = {target.name: target for target in TARGETS}
HERMES = SEEDS["hermes"]["state.db"][0]

FINDINGS = [
    ("claude-code agent-x.jsonl", as_lines(claude(("user", "Count"), sessionId="a\0b"))),
    ("hermes state.db", as_lines([*HERMES, {"messages": HERMES[1]["messages"] | {"id": "x"}}])),
    ("openclaw openclaw-agent.sqlite", as_lines([{"transcript_events": {"session_id": "s", "seq": None}}])),
    ("openclaw openclaw-agent.sqlite", as_lines([{"transcript_events": {"seq": 0, "event_json": {}}}])),
    ("spec", b"brief_tokens = " + b"9" * 5000),
]


@pytest.mark.parametrize("name", BY_NAME)
def test_a_parser_takes_its_seeds_and_gives_only_clear_errors_for_changed_ones(name, tmp_path):
    target = BY_NAME[name]
    seeds = target.seeds(tmp_path)
    for data in seeds:
        target.parse(data, tmp_path)
    inputs = list(unguided(target, seeds, seed=0, count=40))

    assert len(set(inputs)) > 20
    assert [(fault, data) for data in inputs if (fault := fault_in(target.parse, data, tmp_path))] == []


@pytest.mark.parametrize(("name", "data"), FINDINGS, ids=[name for name, _ in FINDINGS])
def test_input_that_once_raised_a_bare_error_gives_a_clear_one(name, data, tmp_path):
    assert fault_in(BY_NAME[name].parse, data, tmp_path) is None


def test_an_error_that_is_not_ours_counts_as_a_fault(tmp_path):
    assert fault_in(lambda data, folder: data[1], b"", tmp_path).startswith("IndexError")
