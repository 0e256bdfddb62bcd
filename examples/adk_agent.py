"""A Google ADK agent that is told a fact in one session, and recalls it in another.

pip install '.[adk]'
python examples/adk_agent.py
"""

import asyncio
import tempfile

from google.adk import Agent, Runner
from google.adk.apps import App, ResumabilityConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import load_memory
from google.genai.types import ModelContent, Part, UserContent

from backstory import Memory
from backstory.integrations.adk import BackstoryMemoryService, BackstorySessionService


def scripted_model(last):
    if last.function_response:
        found = str(last.function_response.model_dump(mode="json")["response"])
        return Part(text="In Frankfurt." if "Frankfurt" in found else "I do not know.")
    if last.text.endswith("?"):
        return Part.from_function_call(name="load_memory", args={"query": last.text})
    return Part(text="Noted.")


def build(memory, model):
    class Scripted(BaseLlm):
        """Stands in for a model's name, so that no API key is needed."""

        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(content=ModelContent(model(llm_request.contents[-1].parts[0])))

    agent = Agent(name="helper", model=Scripted(model="scripted"), tools=[load_memory])
    return Runner(
        app=App(name="helpdesk", root_agent=agent, resumability_config=ResumabilityConfig(is_resumable=True)),
        # The user "user-0" is you, so that `backstory search` finds what you said. Any other is kept apart.
        session_service=BackstorySessionService(memory, me="user-0"),
        memory_service=BackstoryMemoryService(memory, me="user-0"),
        auto_create_session=True,
    )


def ask(memory, session, text=None, model=scripted_model):
    """Without `text`, finish the run that was cut off."""

    async def run():
        runner, place = build(memory, model), {"user_id": "user-0", "session_id": session}
        if text:
            events = runner.run_async(**place, new_message=UserContent(text))
        else:
            saved = await runner.session_service.get_session(app_name=runner.app_name, **place)
            events = runner.run_async(**place, invocation_id=saved.events[-1].invocation_id)
        return [event.content.parts[0].text async for event in events if event.content][-1]

    return asyncio.run(run())


if __name__ == "__main__":
    # Without a folder, `Memory.open()` gives the memory that your coding clients use.
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        print(ask(memory, "monday", "Our staging database runs in Frankfurt."))
        print(ask(memory, "tuesday", "Where is staging hosted?"))
