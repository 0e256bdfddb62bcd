"""Anthropic's memory tool, kept in Backstory. Needs `pip install '.[anthropic]'`.

A script stands in for the model, so no API key is needed. In your program, use plain `Anthropic()`.
"""

import tempfile

import httpx2
from anthropic import Anthropic

from backstory import Memory
from backstory.integrations.anthropic import BackstoryMemoryTool

CREATE = {"command": "create", "path": "/memories/deploys.md", "file_text": "Deploys go to Frankfurt.\n"}
REPLIES = [
    ("tool_use", {"type": "tool_use", "id": "toolu_1", "name": "memory", "input": CREATE}),
    ("end_turn", {"type": "text", "text": "Noted."}),
]


def scripted_model(request: httpx2.Request) -> httpx2.Response:
    reason, block = REPLIES.pop(0)
    message = {"role": "assistant", "content": [block], "stop_reason": reason}
    return httpx2.Response(200, json=message | {"usage": {"input_tokens": 1, "output_tokens": 1}})


client = Anthropic(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(scripted_model)))

# Without a folder, `Memory.open()` gives the memory that your coding clients use.
with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
    client.beta.messages.tool_runner(
        model="scripted",
        max_tokens=1024,
        messages=[{"role": "user", "content": "Remember that we deploy to Frankfurt."}],
        tools=[BackstoryMemoryTool(memory)],
    ).until_done()

    [hit] = memory.search("where do we deploy?")
    print(hit.text)
