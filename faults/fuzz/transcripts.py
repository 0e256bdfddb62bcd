"""Seeds in each client's shapes, by the name of their file. A database is a row on each line."""

import json

from tests.clients.transcripts import (
    CLAUDE,
    CODEX,
    CURSOR,
    GEMINI,
    TIME,
    claude,
    codex,
    codex_call,
    gemini,
    result,
    use,
)

TODOS = [{"content": "Buy pears", "status": "pending"}]
DIFF = "Index: a.py\n--- a.py\n+++ a.py\n@@ -1,1 +1,1 @@\n-apples\n+pears\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-apples\n+pears\n*** Add File: b.py\n+x\n*** End Patch"
EDIT = {"file_path": "/shop/a.py", "old_string": "apples", "new_string": "pears"}
HUNK = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-apples", "+pears"]}


def _claude_call(name, details, **arguments):
    asked, answered = claude(use("a", name, **arguments), result("a", "Done"))
    return [asked, answered | {"toolUseResult": details}]


def _item(kind, **fields):
    return codex("event_msg", type="item_completed", item={"type": kind, "id": kind} | fields)


def _part(name, role, **data):
    times = {"session_id": "s", "time_created": 1, "time_updated": 1}
    message = {"role": role, "time": {"created": 1772359200000, "completed": 2}}
    return [
        {"message": times | {"id": name, "data": message}},
        {"part": times | {"id": name, "message_id": name, "data": data}},
    ]


def _opencode_call(tool, details, status="completed", **arguments):
    state = {"status": status, "input": arguments, "metadata": details, "output": "no pears", "error": "no"}
    return _part(tool, "assistant", type="tool", tool=tool, callID=tool, state=state)


def _cursor_row(key, **value):
    return {"cursorDiskKV": {"key": key, "value": value}}


def _hermes_message(number, role, content, calls=None, answers=None):
    row = {
        "id": number,
        "session_id": "s",
        "role": role,
        "content": content,
        "timestamp": 1772359200 + number,
    }
    return {"messages": row | {"tool_calls": calls, "tool_call_id": answers}}


def _hermes_call(number, name, report, **arguments):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        _hermes_message(number, "assistant", "Looking.", [call]),
        _hermes_message(number + 1, "tool", report, answers=name),
    ]


def _entry(name, role, content, **fields):
    message = {"role": role, "content": content} | fields
    return {"type": "message", "id": name, "timestamp": TIME, "message": message}


OPENCLAW = [
    {"type": "session", "id": "s", "cwd": "/shop", "timestamp": TIME},
    _entry("1", "user", [{"type": "text", "text": "[Sun 2026-03-01 10:00 UTC] Count the pears"}]),
    _entry(
        "2", "assistant", [{"type": "toolCall", "id": "a", "name": "exec", "arguments": {"command": "ls"}}]
    ),
    _entry("3", "toolResult", "no\n\n(Command exited with code 2)", toolCallId="a", details={"exitCode": 2}),
    {"type": "compaction", "id": "4", "summary": "We counted"},
]

SEEDS = {
    "claude-code": {
        "s.jsonl": [
            CLAUDE,
            _claude_call("Edit", {"filePath": "/shop/a.py", "structuredPatch": [HUNK]}, **EDIT),
            _claude_call("MultiEdit", {}, file_path="/shop/a.py", edits=[EDIT]),
            _claude_call("Write", {"type": "create", "content": "x"}, file_path="/shop/b.py", content="x"),
            _claude_call("Task", {"agentId": "x", "content": "Three"}, prompt="Count"),
            _claude_call("AskUserQuestion", {"answers": {"Which?": "Pears"}}),
            _claude_call("ExitPlanMode", {"plan": "Count"}, plan="Count"),
            _claude_call("TodoWrite", {}, todos=TODOS),
            [
                {"type": "summary", "leafUuid": "u0", "summary": "Pears"},
                {"type": "ai-title", "aiTitle": "Pears"},
                CLAUDE[0] | {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Go"}},
                *claude(("user", "<task-notification><task-id>x</task-id><result>Three</result>")),
            ],
        ],
        "agent-x.jsonl": [claude(("user", "Count"), ("assistant", "Three"), isSidechain=True, agentId="x")],
    },
    "codex": {
        "rollout-s.jsonl": [
            CODEX,
            [
                *CODEX[:3],
                _item("AgentMessage", content=[{"text": "Three"}]),
                _item("CommandExecution", command=["bash", "-lc", "ls"], exit_code=1, parsed_cmd=[{}]),
                _item("FileChange", changes={"/shop/a.py": {"type": "update", "unified_diff": DIFF}}),
                _item("McpToolCall", server="shop", tool="count", result={"content": "3"}),
                codex("compacted", message="We counted"),
            ],
            [
                *CODEX[:3],
                *codex_call(
                    "a", "apply_patch", '{"output": "ok", "metadata": {"exit_code": 0}}', input=PATCH
                ),
                *codex_call("b", "update_plan", "ok", plan=[{"step": "Count", "status": "pending"}]),
                *codex_call("c", "wait_agent", '{"status": {"x": {"completed": "Three"}}}'),
                *codex_call("d", "request_user_input", '{"answers": {"q": {"answers": ["Pears"]}}}'),
                codex("response_item", type="web_search_call", action={"query": "pears"}),
            ],
        ]
    },
    "gemini-cli": {
        "session-s.jsonl": [
            GEMINI,
            [GEMINI[0], {"$set": {"summary": "Pears", "messages": GEMINI[1:4]}}],
            [
                GEMINI[0],
                gemini("1", "gemini", "", toolCalls=[{"id": "a", "name": "replace", "status": "success"}]),
            ],
        ],
        "session-s.json": [[GEMINI[0] | {"messages": GEMINI[1:6]}]],
    },
    "opencode": {
        "opencode.db": [
            [
                {"session": {"id": "s", "directory": "/shop", "time_created": 1, "time_updated": 1}},
                *_part("a", "user", type="text", text="Count the pears"),
                *_part("b", "assistant", type="text", text="No pears."),
                *_opencode_call("bash", {"exit": 2}, command="make pears"),
                *_opencode_call("edit", {"diff": DIFF}, filePath="/shop/a.py"),
                *_opencode_call("question", {"answers": [["Pears"]]}),
                *_opencode_call("todowrite", {}, todos=TODOS),
                *_opencode_call("read", {}, "error", filePath="/shop/b.py"),
            ]
        ]
    },
    "cursor": {
        "s.jsonl": [CURSOR],
        "state.vscdb": [
            [
                _cursor_row(
                    "composerData:s",
                    name="Pears",
                    createdAt=1772359200000,
                    fullConversationHeadersOnly=[{"bubbleId": "a", "type": 1}, {"bubbleId": "b", "type": 2}],
                ),
                _cursor_row("messageRequestContext:s:a", projectLayouts=[{"listDirV2Result": {}}]),
                _cursor_row("bubbleId:s:a", bubbleId="a", type=1, text="Count the pears", createdAt=TIME),
                _cursor_row(
                    "bubbleId:s:b",
                    bubbleId="b",
                    type=2,
                    toolFormerData={
                        "name": "run_terminal_cmd",
                        "status": "error",
                        "params": {"command": "ls"},
                    },
                ),
            ]
        ],
    },
    "hermes": {
        "state.db": [
            [
                {"sessions": {"id": "s", "source": "cli", "cwd": "/shop", "started_at": 1772359200}},
                _hermes_message(1, "user", "Count the pears"),
                *_hermes_call(2, "terminal", {"output": "no pears", "exit_code": 2}, command="make pears"),
                *_hermes_call(4, "todo", {"todos": TODOS}),
                *_hermes_call(6, "delegate_task", "Three", goal="Count"),
                _hermes_message(8, "user", "[CONTEXT SUMMARY]: We counted"),
            ]
        ]
    },
    "openclaw": {
        "s.jsonl": [OPENCLAW],
        "openclaw-agent.sqlite": [
            [
                {"session_windows": {"session_id": "s", "session_key": "agent:main:main"}},
                *(
                    {"transcript_events": {"session_id": "s", "seq": seq, "event_json": entry}}
                    for seq, entry in enumerate(OPENCLAW)
                ),
            ]
        ],
    },
    "plain": {
        "chat.jsonl": [
            [
                {"id": 1, "session": "s", "time": TIME, "speaker": "user", "text": "Count the pears"},
                {"role": "assistant", "content": "No pears.", "timestamp": 1772359200, "project": "shop"},
                {"text": "Yes", "time": "1 March 2026 10:00", "folder": "/shop"},
            ]
        ]
    },
}

TABLES = {
    "opencode.db": {
        "session": "id, directory, title, parent_id, permission, time_created, time_updated",
        "message": "id, session_id, time_created, time_updated, data",
        "part": "id, message_id, session_id, time_updated, data",
    },
    "state.vscdb": {"cursorDiskKV": "key, value"},
    "state.db": {
        "schema_version": "version",
        "sessions": "id, source, cwd, user_id, parent_session_id, model_config, end_reason, started_at",
        "messages": "id, session_id, role, content, tool_calls, tool_call_id, timestamp",
    },
    "openclaw-agent.sqlite": {
        "session_windows": "session_id, session_key",
        "transcript_events": "session_id, seq, event_json, event_zstd, created_at",
    },
}
