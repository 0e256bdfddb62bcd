"""Seeds for everything but transcripts."""

import json
from pathlib import Path

from backstory import Memory
from faults.fuzz.mutation import as_lines

_COMMON = {"session_id": "s", "cwd": "/shop", "transcript_path": "/c/projects/shop/s.jsonl"}
_RUN = {"tool_input": {"command": "make pears"}, "tool_use_id": "a", "error": "Exit code 2\nError: no pears"}
HOOKS = [
    [_COMMON | {"hook_event_name": event} | fields]
    for events, fields in [
        ("SessionStart sessionStart", {"source": "compact", "workspace_roots": ["/shop"]}),
        ("UserPromptSubmit BeforeAgent beforeSubmitPrompt", {"prompt": "Where are the pears?"}),
        ("PostToolUse PostToolUseFailure", _RUN | {"tool_name": "Bash", "tool_response": "no pears"}),
        ("postToolUse", _RUN | {"tool_name": "Shell", "tool_output": '{"exitCode": 2, "stderr": "no"}'}),
        (
            "AfterTool",
            _RUN | {"tool_name": "run_shell_command", "tool_response": {"llmContent": "no\nExit Code: 2"}},
        ),
        ("Stop SubagentStart", {}),
    ]
    for event in events.split()
]

QUERIES = [
    'why "count the pears" in src/shop/pears.py --dry-run?',
    "what did we do 3 weeks ago, last Friday, on 15 March 2026, in May or since 2026-03-01",
    "the past 12 days, yesterday, last month, two years ago, 31/12/2025, December 2025",
    'Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: pearCount',
    "pip install pears && npm test | tee 梨の数 SHOP-12 #7",
]

PAGES = [
    "---\nid: n-aaaaaaaaaaaaa\nkind: decision\nsubject: 'pears'\nexpires: 15 March 2027 10:00 +0100\n"
    'reasons:\n  - Cheap: no servers\n  - "Ripe"\nrejected: [apples, plums]\ntags: {a: b}\n---\nBuy pears\n',
    "---\nkind: task\nstate: doing\nnext step: Review #12\nblockers: |\n  rain\nholder: me\n"
    'supersedes: ["[[shared/old|x]]", "[x](old.md)"]\n---\n# Wash\n',
]
LOGS = [
    "# Decisions\n\n## 2026-03-01: Pears\n\n- **Date**: 1 May 2026\n- Buy\n  - ripe\n\n```sh\nls\n```\n",
    "# Todo\n- [ ] Wash\n- [x] 2026-03-01 Buy\n\n| Task | Status |\n|-|-|\n| Count | done |\n\nOne\n§\nTwo",
]
MEM0 = [
    [{"results": [{"id": "0123456789", "memory": "Likes pears", "createdAt": "2026-03-01T10:00:00-08:00"}]}],
    [[{"text": "Likes plums", "updated_at": 1772359200000}]],
]

SPECS = [
    'policy = "review"\nsteering = """Pears"""\ncontext = ["docs/*.md"]\nbrief_tokens = 1200\n'
    '[roles.reviewer]\npolicy = "read only"\ncontext_tokens = "100"\n',
    'store = "x"\npolicy = "read-only"\ncontext = ["../a", 1]\nroles.a = {policy = "open"}\n',
]
CONFIGS = [
    '// mine\n{\n\t"hooks": {"Stop": [1, -2.5e3, "a\\u00e9",],}, /* b */\r\n\t"c": null // d\n}\n',
    "{}",
]
SECRETS = [
    "DB_PASSWORD=hunter22 <private a='b'>x</private> postgres://app:s3cret@db/shop mysql -pS3cret",
    'Authorization: Bearer abc123def456ghi789\n{"api_key": "k9f8e7d6c5b4a3"} the password is "x1y2"',
    "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\nkind: Secret\ndata:\n  a: cGVhcnM=",
]


def fill(memory: Memory) -> None:
    if memory.sessions():
        return
    turn = {"session": "s", "time": "2026-03-01T10:00:00Z"}
    memory.record([turn | {"text": text} for text in ("Count the pears", "No pears.")], project="shop")
    old = memory.remember("Buy apples", kind="decision", project="shop")
    memory.edit(
        memory.remember("Buy pears", kind="decision", project="shop", supersedes=old.id).id, "Buy more"
    )
    memory.outcome(memory.add_task("Wash the pears", project="shop").id, worked=True)
    memory.forget(memory.remember("Plums").id)


def exports(folder: Path) -> list[bytes]:
    with Memory.open(folder / "exported") as memory:
        fill(memory)
        memory.export(folder / "seed.jsonl")
    return [as_lines(map(json.loads, (folder / "seed.jsonl").read_bytes().splitlines()[:-1]))]
