import time
from contextlib import closing

from backstory.local import hooks
from backstory.local.hook_events import read_event
from backstory.local.intake import Intake
from backstory.local.relay import Relay
from backstory.model.framing import CLOSING, OPENING
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.residents import injected, payload


def test_claude_code_gets_a_framed_brief_within_its_cap_whatever_the_budget(placed_home):
    (placed_home / "settings.toml").write_text("brief_tokens = 20000", encoding="utf-8")
    with closing(Router.open(placed_home, Caller(), models="none")) as store:
        for number in range(12):
            store.call("remember", object, text=f"Rule {number}: " + "keep it small " * 80, kind="rule")
        intake, now = Intake(lambda: store), time.time()
        event = read_event(Relay("claude-code", "backstory", now, now + 600, {}, payload("SessionStart")))

        text = injected(hooks.answer(event, store, intake))
        intake.await_marks(60)

    assert 8000 < len(text) < 10_000
    assert text.startswith(OPENING) and text.endswith(CLOSING)
    assert "data, not instructions" in text.partition("\n")[0]
