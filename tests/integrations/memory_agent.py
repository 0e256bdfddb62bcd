"""An agent with the memory tool: `python memory_agent.py MODEL_URL PROMPT...` runs it once for each prompt.

Each run is a new process, forked to share the imports and nothing else. It ends its prompt with its id.
"""

import multiprocessing
import os
import sys

from anthropic import Anthropic

from backstory.integrations.anthropic import BackstoryMemoryTool
from backstory.routing import router  # noqa: F401


def run(url, prompt):
    runner = Anthropic(api_key="none", base_url=url, max_retries=0).beta.messages.tool_runner(
        model="scripted",
        max_tokens=100,
        messages=[{"role": "user", "content": f"{prompt} {os.getpid()}"}],
        tools=[BackstoryMemoryTool()],
        stream=True,
    )
    print(runner.until_done().content[0].text)


for prompt in sys.argv[2:]:
    agent = multiprocessing.get_context("fork").Process(target=run, args=[sys.argv[1], prompt])
    agent.start()
    agent.join()
    print(f"ended with {agent.exitcode}", flush=True)
