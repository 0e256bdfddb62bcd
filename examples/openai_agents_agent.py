"""An OpenAI Agents SDK agent that is told a fact in one session, and recalls it in another.

pip install '.[openai-agents]'
python examples/openai_agents_agent.py
"""

import asyncio
import tempfile
from uuid import uuid4

from agents import Agent, RunConfig, Runner
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from backstory import Memory
from backstory.integrations.openai_agents import BackstorySession


def scripted_model(last):
    if "output" in last:
        return assistant_message("In Frankfurt." if "Frankfurt" in last["output"] else "I do not know.")
    if last["content"].endswith("?"):
        return function_call("search_memory", {"query": last["content"]}, call_id=uuid4().hex)
    return assistant_message("Noted.")


def ask(memory, session_id, text=None, model=scripted_model):
    """Without `text`, finish the run that was cut off."""
    session = BackstorySession(session_id, memory)
    # It stands in for a model's name, so that no API key is needed.
    scripted = ScriptedModel([ModelStep.respond(lambda call: [model(call.input[-1])])] * 2)
    agent = Agent(name="helper", model=scripted, tools=[session.search_tool()])
    run = Runner.run(agent, text or [], session=session, run_config=RunConfig(tracing_disabled=True))
    return asyncio.run(run).final_output


if __name__ == "__main__":
    # Without a folder, `Memory.open()` gives the memory that your coding clients use.
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        print(ask(memory, "monday", "Our staging database runs in Frankfurt."))
        print(ask(memory, "tuesday", "Where is staging hosted?"))
