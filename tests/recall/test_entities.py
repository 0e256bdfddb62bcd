import random

import pytest

from backstory.recall.entities import entities_in, naming


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See src/billing/retry_policy.py, and C:\\app\\main.rs.", "file:retry_policy.py file:main.rs"),
        ("`charge_card` calls parseAmount and flush()", "symbol:charge_card symbol:parseAmount symbol:flush"),
        ("`RetryPolicy` is on GitHub", "symbol:RetryPolicy"),
        ("PAY-142 fixes #77; UTF-8, SHA-256 and #1 are none", "ticket:PAY-142 ticket:#77"),
        ("We moved from Heroku to Fly.io", "service:heroku service:fly.io"),
        ("POST https://me:x@api.stripe.com/v1/charge_card.json", "service:api.stripe.com"),
        ("The billing service, not the new service or the auth service layer", "service:billing"),
        ("Run `uv add httpx tenacity>=8` and then rest", "library:httpx library:tenacity"),
        ("pip install -r requirements.txt", "file:requirements.txt"),
        ("npm i -D @types/node && npm test", "library:@types/node"),
        ("from flask_login import x\nimport y from 'zod/v4'", "library:flask_login library:zod"),
        ("Next.js needs the serde crate", "library:next.js library:serde"),
        ("Hello, e.g. version 3.11 is fine. Self.app too.", ""),
    ],
)
def test_what_a_text_names(text, expected):
    assert {f"{one.kind}:{one.name}" for one in entities_in(text)} == set(expected.split())


@pytest.mark.parametrize(
    ("name", "text", "is_named"),
    [
        ("PAY-14", "pay-14 is done", True),
        ("PAY-14", "PAY-142 is done", False),
        ("retry.py", "in billing/retry.py:12", True),
        ("retry.py", "in test_retry.py", False),
        ("billing/retry.py", "src\\billing\\retry.py", True),
        ("redis", "a Redis-backed queue", True),
        ("c++", "built as C++", True),
    ],
)
def test_a_name_counts_only_whole(name, text, is_named):
    assert bool(naming(name).search(text)) is is_named


def test_whatever_is_found_stands_in_the_text():
    pieces = [
        "pip install ",
        "npm i ",
        "the ",
        " service",
        "`",
        "()",
        "A-1",
        "_",
        ".py",
        ".io",
        "://",
        "/",
        "\\",
        "\n",
        "import ",
        "a",
        "Bc",
        "9",
        " ",
        "é",
        "'",
        "&&",
        ";",
        "-r ",
    ]
    chance = random.Random(5)
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=12))
        assert all(one.name and one.name.lower() in text.lower() for one in entities_in(text)), text
