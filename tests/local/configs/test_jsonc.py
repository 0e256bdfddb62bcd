import json
import random
import re

import pytest

from backstory.clients.wiring import value_at
from backstory.local.configs import jsonc
from backstory.model.errors import InputError

SCALARS = [0, -1.5e3, True, None, "", "a//b", "/* no */", 'q"\\', "żółw,}", "]"]


def random_value(rng, depth=0):
    kind = rng.random() if depth else 0
    if depth > 2 or kind > 0.6:
        return rng.choice(SCALARS)
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {f"k{index}": item for index, item in enumerate(items)} if kind < 0.35 else items


def typed(rng, value, newline):
    """Spell a value with space, numbered comments and trailing commas wherever they may stand."""

    def gap():
        note = f"note{rng.getrandbits(40)}"
        return rng.choice(["", "", " ", newline, f"{newline}\t", f" // {note},{newline}  ", f"/* {note}] */"])

    if isinstance(value, dict):
        items = [f'"{key}"{gap()}: {typed(rng, item, newline)}' for key, item in value.items()]
    elif isinstance(value, list):
        items = [typed(rng, item, newline) for item in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    body = ",".join(gap() + item + gap() for item in items) + (rng.choice(["", ","]) if items else "")
    return ("{%s}" if isinstance(value, dict) else "[%s]") % (body + gap())


def containers(value, keys=()):
    if isinstance(value, dict | list):
        yield keys, value
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from containers(item, (*keys, key))


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(character in rest for character in part)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_only_inserts_and_removing_keeps_every_comment(newline):
    rng = random.Random(1)
    for _ in range(1000):
        value = random_value(rng)
        text = typed(rng, value, newline)
        assert jsonc.load(text) == value
        keys, container = rng.choice(list(containers(value)))
        key = "ours" if isinstance(container, dict) else len(container)

        added = jsonc.put(text, (*keys, key), {"a": [1]})
        removed = jsonc.remove(added, (*keys, key))

        assert value_at(jsonc.load(added), (*keys, key)) == {"a": [1]}
        assert is_subsequence(text, added)
        assert "\n" not in added.replace(newline, "") or newline not in text
        assert jsonc.load(removed) == value
        assert "".join(removed.split()) == "".join(text.split())


def test_removing_any_member_leaves_the_others_and_their_comments():
    rng = random.Random(2)
    for _ in range(1000):
        value = random_value(rng)
        text = typed(rng, value, "\n")
        keys, container = rng.choice(list(containers(value)))
        if not container:
            continue
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        had_no_inside = isinstance(container, list) and not isinstance(container[key], dict | list)
        del container[key]

        removed = jsonc.remove(text, (*keys, key))

        assert jsonc.load(removed) == value
        if had_no_inside:
            assert re.findall(r"note\d+", removed) == re.findall(r"note\d+", text)


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_strict_json_stays_strict_in_its_own_layout_and_comes_back_to_the_byte(indent):
    rng = random.Random(3)
    for _ in range(200):
        value = {"first": 1} | random_value(rng)
        text = json.dumps(value, indent=indent)
        keys, container = rng.choice(list(containers(value)))
        key = "ours" if isinstance(container, dict) else len(container)
        container.update(ours=[1]) if key == "ours" else container.append([1])

        added = jsonc.put(text, (*keys, key), [1])

        assert added == json.dumps(value, indent=indent)
        assert jsonc.remove(added, (*keys, key)) == text


def test_a_comment_stays_on_the_line_of_its_member():
    assert jsonc.put('{\n  "a": 1 // why\n}', ("b",), 2) == '{\n  "a": 1, // why\n  "b": 2\n}'


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('{\n"a": 1\n"b": 2}', 3),
        ('{\r\n"a": }', 2),
        ("{\n\n'a': 1}", 3),
        ('{"a": 1}\n}', 2),
        ('{\n"a": "open', 2),
        ('{"a": 1\n/* open', 2),
        ("[,]", 1),
        ("[" * 5000, 1),
        ("9" * 5000, 1),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_broken_json_is_refused_with_its_line(text, line):
    with pytest.raises(InputError, match=f"line {line},"):
        jsonc.load(text)
