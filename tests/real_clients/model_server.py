"""A scripted language model that speaks the protocols of four clients.

A step is {"text": ...} or {"tool": ..., "input": ...}. "tokens" sets the size that it reports.
{"status": ..., "text": ...} is sent as it is, with any "headers".
"""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 18080
URL = f"http://127.0.0.1:{PORT}"
SUMMARY = "<summary>Some work was under way.</summary>"


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def anthropic(step, tokens):
    if "tool" in step:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    message = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    ending = {"stop_reason": "tool_use" if "tool" in step else "end_turn"}
    return [
        {
            "type": "message_start",
            "message": message | {"usage": {"input_tokens": tokens, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def openai_responses(step, tokens):
    if "tool" in step:
        namespace, _, name = step["tool"].rpartition(".")
        item = {"type": "function_call", "call_id": new_id("call"), "name": name}
        item |= {"arguments": json.dumps(step["input"])} | ({"namespace": namespace} if namespace else {})
    else:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "role": "assistant", "id": new_id("msg"), "content": content}
    response = {"id": new_id("resp")}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini(step, tokens):
    if "tool" in step:
        part = {"functionCall": {"name": step["tool"], "args": step["input"]}}
    else:
        part = {"text": step["text"]}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def openai_chat(step, tokens):
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        delta = {"tool_calls": [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]}
    else:
        delta = {"content": step["text"]}
    name, reason = new_id("chat"), "tool_calls" if "tool" in step else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"id": name, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": name, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


PROTOCOLS = {
    "/v1/messages": anthropic,
    "/v1/responses": openai_responses,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
    "/v1/chat/completions": openai_chat,
}


def anthropic_whole(step, tokens):
    usage = {"input_tokens": tokens - 40, "cache_read_input_tokens": 40, "output_tokens": 1}
    return {"type": "message", "content": [{"type": "text", "text": step["text"]}], "usage": usage}


def openai_whole(step, tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 40}}
    return {"choices": [{"message": {"role": "assistant", "content": step["text"]}}], "usage": usage}


UNSTREAMED = {anthropic: anthropic_whole, openai_chat: openai_whole}


class ModelServer(ThreadingHTTPServer):
    def __init__(self, steps, port=PORT):
        super().__init__(("127.0.0.1", port), Handler)
        self.credentials = []
        self.steps = list(steps)
        self.requests = []

    def next_step(self, request):
        # A request without tools is a side call, for a title or a compaction.
        if not (request.get("tools") or request.get("text", {}).get("format")):
            return {"text": SUMMARY}
        self.requests.append(request)
        return self.steps.pop(0) if self.steps else {"text": "Done."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        protocol = next((protocol for end, protocol in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            self.send_error(404)
            return
        request = json.loads(body)
        self.server.credentials.append(self.headers.get("X-Api-Key") or self.headers.get("Authorization"))
        step = self.server.next_step(request)
        if "status" in step:
            self.answer("application/json", step["text"], step["status"], step.get("headers", {}))
            return
        if protocol in UNSTREAMED and not request.get("stream"):
            self.answer("application/json", json.dumps(UNSTREAMED[protocol](step, step.get("tokens", 100))))
            return
        events = protocol(step, step.get("tokens", 100))
        if path.endswith(":generateContent"):
            self.answer("application/json", json.dumps(events[0]))
            return
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(
            f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)
        )
        self.answer("text/event-stream", stream + ("data: [DONE]\n\n" if protocol is openai_chat else ""))

    def answer(self, kind, text, status=200, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
