import socket
import subprocess
import sys
import threading
import time
from datetime import date

import psutil
import pytest
from pydantic import BaseModel

from backstory.dream.language import Asker, NoAnswer, Usage, asking
from backstory.dream.language.budget import spent_on
from backstory.dream.language.prompts import Findings
from backstory.model.errors import InputError
from backstory.settings import load_settings
from backstory.settings.language_model import LanguageModel
from tests.dream.language.scripted import failing, saying

KEY = "made-up-key-for-tests"
both_sdks = pytest.mark.parametrize("provider", ["anthropic", "openai"])


class Count(BaseModel):
    count: int


def ask(asker, text="three"):
    return asker.ask("Count.", text, Count).count


def ask_many(asker, times):
    return [result for _, result in asker.side_by_side(lambda text: ask(asker, text), map(str, range(times)))]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@both_sdks
def test_a_structured_call_gives_its_answer_and_counts_its_tokens(model, home, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    model.script = lambda text: {"text": '```json\n{"count": 3}\n```'}
    asker = Asker(model.settings(provider, key_variable="MY_KEY"), home)

    assert ask(asker) == 3

    [request] = model.requests
    assert (asker.usage, spent_on(date.today(), home)) == (Usage(100, 1), 101)  # noqa: DTZ011
    assert model.credentials[0].endswith(KEY)
    assert request["max_tokens"] == 3000
    if provider == "anthropic":
        assert request["system"][0]["cache_control"] == {"type": "ephemeral"}
        assert request["output_config"]["format"]["schema"]["required"] == ["count"]
    else:
        assert request["response_format"]["json_schema"]["schema"]["additionalProperties"] is False


@both_sdks
def test_an_exported_key_goes_to_no_address_that_it_was_not_named_for(model, home, provider, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    model.script = lambda text: saying({"count": 3})

    ask(Asker(model.settings(provider), home))

    assert KEY not in model.credentials[0]


@both_sdks
@pytest.mark.parametrize(
    ("script", "calls", "why"),
    [
        (failing(401, f'{{"error": "bad key {KEY}"}}'), 1, "refused the login"),
        (failing(404, '{"error": "no model scripted"}'), 1, "no model scripted"),
        (failing(429, headers={"Retry-After": "3600"}), 1, "rate-limited"),
        (failing(429), 6, "rate-limited"),
        (failing(500, f'{{"error": "broke on {KEY}"}}'), 6, "status 500"),
        (failing(200, "[]"), 6, "is not that API"),
        (lambda text: {"text": "Sure! Here you go."}, 6, "not in the form asked for"),
        (lambda text: saying({"count": "many"}), 6, "not in the form asked for"),
    ],
)
def test_a_failing_model_is_asked_a_few_times_and_then_left_alone(
    model, home, provider, script, calls, why, monkeypatch, caplog
):
    monkeypatch.setenv("MY_KEY", KEY)
    caplog.set_level("INFO")
    model.script = script

    results = ask_many(Asker(model.settings(provider, key_variable="MY_KEY", retries=1), home), 100)

    assert len(model.requests) == calls
    assert len(results) == 100
    assert all(why in str(result) for result in results)
    assert KEY not in f"{results}{caplog.text}"


@pytest.mark.parametrize(
    "text",
    ['<think>Say {"count": 2}? No.</think>\n```json\n{"count": 3}\n```', '{"said": "</think>", "count": 3}'],
)
def test_thinking_aloud_is_no_part_of_the_answer(model, home, text):
    model.script = lambda _: {"text": text}
    assert ask(Asker(model.settings(), home)) == 3


def test_a_decision_is_taken_without_its_empty_lists_which_the_schema_still_asks_for(model, home):
    decision = {"turn": 1, "quote": "Use uv.", "text": "Use uv."}
    model.script = lambda _: saying({"decisions": [decision], "facts": [], "digest": []})

    [found] = Asker(model.settings(), home).ask("Read.", "{}", Findings).decisions

    assert (found.text, found.reasons, found.rejected) == ("Use uv.", [], [])
    schema = model.requests[0]["response_format"]["json_schema"]["schema"]
    assert "rejected" in schema["$defs"]["Decision"]["required"]


def test_a_retry_waits_as_long_as_the_server_asks_and_a_refusal_costs_nothing(model, home, monkeypatch):
    steps = [{"status": 429, "text": "{}", "headers": {"Retry-After": "7"}}, {"status": 503, "text": "{}"}]
    model.script = lambda text: steps.pop(0) if steps else saying({"count": 3})
    asker, pauses = Asker(model.settings(), home), []
    monkeypatch.setattr(asker, "_pause", pauses.append)

    assert ask(asker) == 3
    assert pauses[0] == 7
    assert 2 <= pauses[1] / asking.FIRST_PAUSE <= 3
    assert asker.usage.total == 101


@both_sdks
def test_a_slow_model_is_given_up_on_and_counted_in_full(model, home, provider):
    model.script = model.stall
    asker = Asker(model.settings(provider, timeout_seconds=0.2, retries=0), home)

    with pytest.raises(NoAnswer, match=r"no answer in 0\.2 seconds"):
        ask(asker)
    assert asker.usage.output == 3000


def test_cancelling_ends_the_call_under_way(model, home):
    model.script = model.stall

    with pytest.raises(NoAnswer, match="cancelled"):
        ask(Asker(model.settings(), home, lambda: bool(model.requests)))


def test_a_server_that_is_down_is_named_and_costs_nothing(model, home):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        asker = Asker(model.settings(url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1"), home)
        with pytest.raises(NoAnswer, match="cannot be reached"):
            ask(asker)
    assert asker.usage == Usage()


def test_calls_run_side_by_side_after_the_first(model, home):
    together = threading.Barrier(3, timeout=30)
    model.script = lambda text: saying({"count": len(model.requests) > 1 and together.wait() * 0 + 1})

    assert sorted(ask_many(Asker(model.settings(parallel=3, retries=0), home), 4)) == [0, 1, 1, 1]


@pytest.mark.parametrize("cap", ["run_tokens", "daily_tokens"])
def test_a_cap_holds_under_concurrency_and_is_used_to_the_last_call(model, home, cap):
    model.script = lambda text: saying({"count": 1}, tokens=399)
    asker = Asker(model.settings(parallel=8, output_tokens=100, **{cap: 3000}), home)

    results = ask_many(asker, 20)

    assert (results.count(1), asker.usage.total) == (7, 2800)
    assert all(f"language_model.{cap}" in str(result) for result in results if result != 1)


def test_the_daily_cap_is_shared_by_runs_and_starts_anew_each_day(model, home):
    model.script = lambda text: saying({"count": 1}, tokens=399)
    settings = model.settings(output_tokens=100, daily_tokens=1000)

    def answered(day):
        return ask_many(Asker(settings, home, today=lambda: date(2026, 3, day)), 3).count(1)

    assert [answered(1), answered(1), answered(2)] == [2, 0, 2]


@pytest.fixture
def hanging(home):
    """Settings whose program starts a child and never answers, and a way to find both."""
    program = home / "my tools/claude"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nsleep 300 &\necho $$ $! >'{home}/pids'\nwait\n", encoding="utf-8")
    program.chmod(0o755)

    def processes():
        until(lambda: (home / "pids").exists() and (home / "pids").read_text(encoding="utf-8"))
        return [int(pid) for pid in (home / "pids").read_text(encoding="utf-8").split()]

    return LanguageModel(provider="claude-code", program=str(program), retries=0), processes


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_program_and_its_children_end_at_the_deadline(hanging, home):
    settings, processes = hanging

    with pytest.raises(NoAnswer, match="no answer in 2 seconds"):
        ask(Asker(settings.model_copy(update={"timeout_seconds": 2}), home))
    until(lambda: all(map(has_ended, processes())))


def test_a_kill_ends_the_program_and_leaves_its_call_counted(hanging, home):
    settings, processes = hanging
    script = (
        "import sys, pathlib\n"
        "from backstory.dream.language import Asker, prompts\n"
        "from backstory.settings import LanguageModel\n"
        "Asker(LanguageModel.model_validate_json(sys.argv[1]), pathlib.Path.home()).ask('', '', prompts.Page)"
    )
    with subprocess.Popen([sys.executable, "-c", script, settings.model_dump_json()]) as dream:
        running = processes()
        dream.kill()

    until(lambda: all(map(has_ended, running)))
    assert Asker(settings.model_copy(update={"daily_tokens": 4000}), home).budget.left == 0


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"provider": "codex", "program": "~/no-such-codex"}, "was not found"),
        ({"key_variable": "NOT_EXPORTED"}, "has no key"),
        ({}, "pip install .*openai`"),
    ],
)
def test_what_is_missing_is_named(model, home, given, why, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    asker = Asker(LanguageModel(**given) if "provider" in given else model.settings(**given), home)

    with pytest.raises(NoAnswer, match=why):
        ask(asker)
    assert asker.budget.left == 300_000


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ("", "provider"),
        ('provider = "openai"\nmodel = "m"', "needs a `url`"),
        ('provider = "anthropic"', "needs a `model`"),
        ('provider = "codex"\ninput_price = 1', "both"),
        (f'provider = "codex"\nkey_variable = "{KEY}"', "key_variable"),
        (f'provider = "codex"\nkey = "{KEY}"', "key"),
    ],
)
def test_wrong_settings_are_named_without_repeating_a_key(home, lines, why):
    (home / "settings.toml").write_text(f"[language_model]\n{lines}", encoding="utf-8")

    with pytest.raises(InputError, match=why) as raised:
        load_settings(home)
    assert KEY not in str(raised.value)
