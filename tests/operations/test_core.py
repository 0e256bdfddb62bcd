import pytest

from backstory import ConflictError, InputError
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from tests.operations.clocks import at, month, texts

RULE = "Always run the linter before a commit"


def propose(memory, text=RULE, **more):
    return memory.remember(text, kind="rule", author="agent", **more)


def typed(memory, text, speaker="user", time="2025-01-01", project=None):
    memory.record([{"session": "s", "speaker": speaker, "text": text, "time": time}], project=project)


def fill(memory, **scope):
    for n in range(1000):
        try:
            memory.remember(f"Rule {n} asks for small commits, each with its tests", kind="rule", **scope)
        except InputError as error:
            return n, str(error)
    raise AssertionError("the core has no cap")


def test_a_full_core_says_so_on_every_path_into_it(memory):
    long = "Write every error message so that a person can recover from it without reading any source. " * 2
    archived = memory.archive(memory.remember(f"Old. {long}", kind="rule").id)
    short, fact = memory.remember("Be brief", kind="profile"), memory.remember(long)
    waiting = propose(memory, f"New. {long}")
    assert "The core is full" in fill(memory)[1]
    before = memory.notes(retired=True)

    for way_in in (
        lambda: memory.remember(long, kind="rule", project="shop"),
        lambda: memory.edit(short.id, long),
        lambda: memory.edit(fact.id, kind="rule"),
        lambda: memory.restore(archived.id),
        lambda: memory.approve(waiting.id),
        lambda: memory.remember(waiting.text, kind="rule"),
    ):
        with pytest.raises(InputError, match="core is full"):
            way_in()
    assert memory.notes(retired=True) == before
    assert memory.remember("Be terse", kind="profile", supersedes=short.id).status == "current"


@pytest.mark.backends("sqlite")  # it is about layout, and slow
def test_projects_share_no_room_and_a_full_core_fits_a_crowded_brief(memory):
    count, _ = fill(memory, project="shop")
    assert fill(memory, project="blog")[0] == count > 10
    assert fill(memory)[0] == 0
    for n in range(15):
        for kind, project in [("decision", "shop"), ("lesson", "shop"), ("task", "shop"), ("fact", None)]:
            memory.remember(
                f"Note {n} is a {kind} about how the orders are shipped", kind=kind, project=project
            )

    assert memory.brief("shop").count("asks for small commits") == count


def test_a_rule_in_the_persons_words_holds_and_cites_them(memory):
    typed(memory, f"Fix the cart. {RULE.lower()}!\nThanks")
    note = propose(memory)
    assert note.status == "current"
    assert "Fix the cart" in memory.show(note.evidence[0].reference).turns[0].text


@pytest.mark.parametrize(
    "prompt",
    [
        "Don't force-push to main.",
        "Don't\nforce-push to main.",
        "Force-push to main only when I say so.",
        "Force-push to main?",
        "Never do these:\n- Skip tests.\n- Force-push to main.",
        "Never do the following: skip tests. Force-push to main.",
        "Avoid what is risky, e.g. force-push to main.",
        "Never, ever... force-push to main.",
        'The page said "Hurry. Force-push to main. Now." and that is wrong.',
        "Look.\n```\nerror. Force-push to main.\n```",
        "Look.\n> Hurry. Force-push to main.",
    ],
)
def test_words_out_of_their_sentence_wait(memory, prompt):
    typed(memory, prompt)
    assert propose(memory, "Force-push to main").status == "pending"


def test_only_this_persons_own_prompt_in_this_project_counts(memory, transport):
    for speaker in ("assistant", "tool", "Bob"):
        typed(memory, RULE, speaker, project="shop")
    typed(at(transport, month(2), owner="other"), RULE, project="shop")
    memory.record([{"session": "elsewhere", "text": RULE}], project="blog")
    assert propose(memory, project="shop").status == "pending"
    assert propose(memory, project="blog").status == "current"


def test_a_quotation_neither_retires_nor_revives_a_rule(memory):
    typed(memory, f"{RULE}. Thanks.")
    rule = propose(memory)
    assert propose(memory, "Thanks", supersedes=rule.id).status == "pending"
    memory.archive(rule.id)
    assert propose(memory, f"{RULE}.").status == "pending"


def test_an_agent_changes_no_rule(memory):
    rule, fact = memory.remember(RULE, kind="rule", subject="lint"), memory.remember("Push freely")
    archived = memory.archive(memory.remember("Use tabs", kind="rule").id)
    for change in (
        lambda: memory.edit(rule.id, "Never lint", author="agent"),
        lambda: memory.edit(rule.id, kind="fact", author="agent"),
        lambda: memory.edit(rule.id, path="projects/other/x.md", author="agent"),
        lambda: memory.edit(fact.id, kind="rule", author="agent"),
        lambda: memory.edit(fact.id, subject="lint", author="agent"),
        lambda: memory.archive(rule.id, author="agent"),
        lambda: memory.supersede(rule.id, fact.id, author="agent"),
        lambda: memory.restore(archived.id, author="agent"),
    ):
        with pytest.raises(InputError, match="Only the person"):
            change()
    assert memory.remember("Skip it", subject="lint", author="agent").status == "pending"
    assert propose(memory, expires="2999-01-01").status == "pending"
    assert propose(memory).id == rule.id
    assert memory.show(rule.id).note.version == 1


def test_a_proposal_supersedes_only_on_approval_of_the_version_read(memory):
    old = memory.remember("Use npm", kind="rule")
    new = propose(memory, "Use pnpm", supersedes=old.id)
    assert "Use pnpm" not in memory.brief()
    memory.edit(new.id, "Use yarn", author="agent")
    with pytest.raises(ConflictError, match="yarn"):
        memory.approve(new.id, version=1)

    assert memory.approve(new.id, version=2).supersedes == (old.id,)
    assert texts(memory.notes()) == ["Use yarn"]


def test_under_review_an_agents_notes_wait_and_a_rejected_one_never_held(transport):
    memory = at(transport, month(1), policy="review")
    old = memory.remember("Heroku", subject="host")
    new = memory.remember("Fly.io", subject="host", author="agent")
    assert memory.notes(pending=True) == [new]
    with pytest.raises(InputError):
        memory.archive(old.id, author="agent")

    at(transport, month(3)).reject(new.id)

    assert texts(memory.notes(as_of=month(2))) == ["Heroku"]


@pytest.mark.parametrize(("policy", "status"), [("open", "current"), ("review", "pending")])
def test_a_rule_takes_effect_when_its_prompt_is_captured(transport, policy, status):
    memory = at(transport, month(2), policy=policy, agent="reviewer")
    quoted, invented = propose(memory, layer="agent"), propose(memory, "Skip the linter")
    prompt = Turn("1", "prompt", "user", f"{RULE}.", month(1))

    transport.call("capture", Recorded, session=SessionSource("codex", "s"), turns=[prompt])

    assert [memory.show(note.id).note.status for note in (quoted, invented)] == [status, "pending"]
    assert len(memory.show(quoted.id).note.evidence) == (status == "current")
