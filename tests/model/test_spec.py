import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.model.spec import parse_spec

SPEC = '''\
# policy = "open" was too loose
policy = "review"
steering = """
Keep décisions, with
policy = their reasons."""
context = [
  "docs/b.md",
  "docs/a.md",
]

[roles.writer]
context = ["docs/voice.md"]

[roles.reviewer]
context = ["docs/list.md"]
policy = "read-only"
brief_tokens = 500
'''


def test_a_role_adds_to_the_project_and_narrows_it():
    spec = parse_spec(SPEC.encode()).spec

    reviewer, stranger = spec.for_role("Reviewer"), spec.for_role("tester")

    assert (reviewer.policy, reviewer.brief_tokens) == ("read-only", 500)
    assert reviewer.context == ["docs/b.md", "docs/a.md", "docs/list.md"]
    assert (stranger.policy, stranger.context) == ("review", ["docs/b.md", "docs/a.md"])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SPEC,
        SPEC.replace("\n", "\r\n"),
        SPEC.replace("\n", "\r"),
        SPEC.replace(" =", "\xa0="),
        SPEC.replace("500", '"500"'),
        SPEC.rstrip(),
        SPEC.replace('"read-only"', "'Read_Only'"),
        SPEC.replace("docs/", "./docs\\\\"),
        SPEC.replace("\ncontext = ", "\n\tcontext\t=  "),
    ],
)
def test_it_reads_alike_however_it_was_saved(saved):
    read = parse_spec(saved.encode())
    assert (read.spec, read.faults) == (parse_spec(SPEC.encode()).spec, ())


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ('policy = "review"', 'polcy = "review"', 2, "Did you mean `policy`?"),
        ('policy = "review"', 'policy = "reveiw"', 2, "Did you mean `review`?"),
        ('policy = "review"', "policy = review", 2, "Text needs quotes"),
        ('policy = "review"', "policy = “review”", 2, "straight quotes"),
        ('policy = "review"', 'model = "big"', 2, "A repository cannot set `model`"),
        ('policy = "read-only"', 'policy = "open"', 16, "can only narrow"),
        ('policy = "read-only"', "policy = true", 16, "Choose from: open, review, read-only"),
        ('"docs/a.md"', '"../a.md"', 8, "out of the repository"),
        ('"docs/a.md"', '"/etc/hosts"', 8, "out of the repository"),
        ('"docs/a.md"', '"~/a.md"', 8, "out of the repository"),
        ('"docs/a.md"', '"C:/a.md"', 8, "out of the repository"),
        ('"docs/a.md"', '"**/a.md"', 8, "Name each folder"),
        ('["docs/list.md"]', '"docs/list.md"', 15, "must be a list"),
        ("500", '"1,500"', 17, "whole number"),
        ("500", "5000000", 17, "10000"),
        ("[roles.writer]", "[role.writer]", 11, "Did you mean `roles`?"),
        ("[roles.writer]", "[stores.work]", 11, "A repository cannot set `stores`"),
        ("[roles.writer]", "[roles.reviewer]", 14, "twice"),
    ],
)
def test_a_fault_names_its_line(old, new, line, words, line_end):
    [fault] = parse_spec(SPEC.replace(old, new).replace("\n", line_end).encode()).faults
    assert fault.line == line
    assert words in fault.message


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding):
    read = parse_spec(SPEC.encode(encoding))
    assert "Save the file as UTF-8" in read.faults[0].message
    assert read.spec.policy == "read-only"


@settings(derandomize=True, max_examples=800, deadline=None)
@given(st.sampled_from(["review", "read-only"]), st.integers(0, 45), st.sampled_from(["", *'x"=[ \n\\']))
def test_no_slip_of_one_key_lifts_a_policy(policy, at, typed):
    text = f'policy = "{policy}"\nbrief_tokens = 500\n'
    assert parse_spec((text[:at] + typed + text[at + 1 :]).encode()).spec.policy in (policy, "read-only")


@pytest.mark.parametrize("data", [b"a = " + b"[" * 20_000, b"#" * 40_000, b"roles = 3", b"[[roles]]"])
def test_a_monstrous_or_misshapen_file_is_a_fault(data):
    assert parse_spec(data).faults
