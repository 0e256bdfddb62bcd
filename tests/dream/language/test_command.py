"""`backstory dream` from the settings to the notes, through both SDKs."""

import json

import pytest
from click.testing import CliRunner

from backstory.cli.group import backstory
from tests.dream.language.scripted import NOTHING, decision, failing, saying

pytestmark = pytest.mark.backends("sqlite")

SAID = "We store the invoices in Postgres."


def dream(*arguments):
    result = CliRunner().invoke(backstory, ["dream", *arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), " ".join(result.stderr.split())


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_session_waits_for_a_failing_model_and_is_then_paid_for_once(memory, model, home, provider):
    memory.record([{"session": "a", "speaker": "user", "text": SAID}], project="shop")
    given = model.settings(provider).model_dump(exclude_unset=True)
    lines = ["[language_model]", *(f'{name} = "{value}"' for name, value in given.items())]
    (home / "backstory/settings.toml").write_text("\n".join(lines), encoding="utf-8")

    model.script = failing(401)
    failed, told = dream("--apply")
    assert (failed["postponed"], failed["tokens"]) == (1, 0)
    assert "will read 1 session in 1 call" in told
    assert "refused the login" in memory.brief(project="shop")

    model.script = lambda text: saying(NOTHING | {"decisions": [decision(SAID)]})
    assert dream()[0]["tokens"] == 101
    assert dream("--apply")[0]["tokens"] == 0
    assert [note.text for note in memory.notes()] == [SAID]
    assert "refused the login" not in memory.brief(project="shop")
    assert (dream()[0]["changes"], len(model.requests)) == ([], 2)


def test_an_exported_key_alone_turns_nothing_on(memory, model, monkeypatch):
    for vendor, provider in (("ANTHROPIC", "anthropic"), ("OPENAI", "openai")):
        monkeypatch.setenv(f"{vendor}_API_KEY", "made-up")
        monkeypatch.setenv(f"{vendor}_BASE_URL", model.settings(provider).url)
    memory.record([{"session": "a", "speaker": "user", "text": SAID}], project="shop")

    found, _ = dream()

    assert (found["sessions"], found["model"], model.requests) == (1, None, [])
