"""A LangGraph agent that is told a fact in one thread, and recalls it in another.

pip install '.[langgraph]'
python examples/langgraph_agent.py
"""

import tempfile
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from backstory import Memory
from backstory.integrations.langgraph import BackstorySaver, BackstoryStore


@tool
def save(text: str) -> str:
    """Keep a fact for later."""
    get_store().put(("facts",), uuid4().hex, {"text": text})
    return "Saved."


@tool
def recall(text: str) -> str:
    """Find the nearest fact."""
    return " ".join(item.value["text"] for item in get_store().search(("facts",), query=text, limit=1))


def scripted_model(messages):
    """Stands in for `your_model.bind_tools([save, recall]).invoke`, so that no API key is needed."""
    last = messages[-1]
    if isinstance(last, ToolMessage):
        return AIMessage(last.text)
    name = "recall" if last.text.endswith("?") else "save"
    return AIMessage("", tool_calls=[{"id": uuid4().hex, "name": name, "args": {"text": last.text}}])


def build(memory, model):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model(state["messages"])]})
    graph.add_node("tools", ToolNode([save, recall]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=BackstorySaver(memory), store=BackstoryStore(memory))


def ask(memory, thread, text=None, model=scripted_model):
    """Without `text`, finish the run that was cut off."""
    said = {"messages": [{"role": "user", "content": text}]} if text else None
    state = build(memory, model).invoke(said, {"configurable": {"thread_id": thread}}, durability="sync")
    return state["messages"][-1].text


if __name__ == "__main__":
    # Without a folder, `Memory.open()` gives the memory that your coding clients use.
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        print(ask(memory, "monday", "Our staging database runs in Frankfurt."))
        print(ask(memory, "tuesday", "Where is staging hosted?"))
