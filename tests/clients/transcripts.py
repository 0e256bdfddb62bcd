"""Small transcripts in the clients' shapes, and a way to read them as the store would."""

import json
from collections import Counter
from dataclasses import dataclass, field

TIME = "2026-03-01T10:00:00Z"


@dataclass
class Reading:
    turns: dict = field(default_factory=dict)
    sessions: dict = field(default_factory=dict)
    skipped: Counter = field(default_factory=Counter)
    bookmark: dict = field(default_factory=dict)

    def read(self, reader, path):
        for batch in reader.read(path, self.bookmark):
            self.bookmark = json.loads(json.dumps(batch.bookmark))
            self.skipped += batch.skipped
            if batch.session:
                self.sessions[batch.session.source_id] = batch.session
            for turn in batch.turns:
                self.turns.setdefault((batch.session.source_id, turn.source_id), turn)
        return self

    @property
    def said(self):
        return [(turn.form, turn.speaker, turn.text) for turn in self.turns.values()]

    def of(self, form):
        return [turn for turn in self.turns.values() if turn.form == form]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def read(reader, path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(records))
    return Reading().read(reader, path)


def claude(*messages, **fields):
    common = {"sessionId": "s", "cwd": "/shop", "timestamp": TIME, "gitBranch": "main"} | fields
    return [
        {"type": role, "uuid": f"u{number}", "message": {"content": content}} | common
        for number, (role, content) in enumerate(messages)
    ]


def use(call_id, name, **arguments):
    return "assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]


def result(call_id, output, failed=False):
    return "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}]


def codex(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_call(call_id, name, output, **arguments):
    return [
        codex(
            "response_item", type="function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)
        ),
        codex("response_item", type="function_call_output", call_id=call_id, output=output),
    ]


def gemini(message_id, kind, content, **fields):
    return {"id": message_id, "timestamp": TIME, "type": kind, "content": content} | fields


def gemini_shell(status):
    response = {"functionResponse": {"response": {"output": "Output: no pears\nExit Code: 2"}}}
    return {
        "id": "c",
        "name": "run_shell_command",
        "args": {"command": "make pears"},
        "status": status,
        "result": [response],
    }


CLAUDE = claude(
    ("user", "Count the pears<system-reminder>be brief</system-reminder>"),
    use("a", "Bash", command="make pears"),
    use("b", "mcp__plugin_backstory_backstory__recall", query="pears"),
    result("b", "Recalled pears"),
    result("a", "Exit code 2\n\x1b[31mno pears\x1b[0m", True),
    use("c", "TaskCreate", subject="Buy pears"),
    result("c", "Task #1 created successfully"),
    use("d", "TaskCreate", subject="Wash pears"),
    result("d", "Task #2 created successfully"),
    use("e", "TaskUpdate", taskId="1", status="completed"),
    result("e", "Updated task #1 status"),
    use("f", "Edit", file_path="/shop/pears.py"),
    result(
        "f", "The user doesn't want to proceed. To tell you how to proceed, the user said:\nleave it", True
    ),
    ("user", "[Request interrupted by user]"),
    ("user", "<bash-input>ls pears</bash-input>"),
    ("user", "<bash-stdout>none</bash-stdout><bash-stderr></bash-stderr>"),
    ("user", "<command-name>/review</command-name><command-args>pears</command-args>"),
    ("assistant", [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "No pears."}]),
)
CODEX = [
    codex("session_meta", id="s", cwd="/shop", source="cli", git={"branch": "main"}),
    codex("turn_context", turn_id="019d0000-0000-7000-8000-000000000001", model="m"),
    codex("event_msg", type="user_message", message="# Open tabs\n## My request for Codex:\nCount the pears"),
    *codex_call("a", "exec_command", "Process running with session ID 7\nOutput:\n", cmd="make pears"),
    *codex_call("b", "write_stdin", "Process exited with code 2\nOutput:\nno pears", session_id=7),
    codex("event_msg", type="agent_message", message="No pears."),
]
GEMINI = [
    {"sessionId": "s", "projectHash": "0", "startTime": TIME},
    gemini("1", "user", [{"text": "Count the pears"}, {"text": "<hook_context>x</hook_context>"}]),
    gemini("2", "gemini", "", model="m", toolCalls=[gemini_shell("scheduled")]),
    gemini("2", "gemini", "", model="m", toolCalls=[gemini_shell("success")]),
    gemini("3", "gemini", "No", model="m"),
    gemini("3", "gemini", "No pears.", model="m", tokens={"total": 1}),
    gemini("4", "user", [{"text": "We counted pears"}]),
    gemini("5", "gemini", [{"text": "Got it. Thanks for the additional context!"}]),
    gemini("6", "user", [{"text": "Count the pears"}]),
    gemini("7", "gemini", [{"text": "No pears."}]),
    {"$patch": {"removeIds": ["1", "2", "3"]}},
]
CURSOR = [
    {
        "role": "user",
        "message": {"content": [{"type": "text", "text": "<user_query>Count the pears</user_query>"}]},
    },
    {"role": "assistant", "message": {"content": use("a", "Read", path="/my shop/app/pears.py")[1]}},
    {"role": "assistant", "message": {"content": [{"type": "text", "text": "No pears.\n\n[REDACTED]"}]}},
]
