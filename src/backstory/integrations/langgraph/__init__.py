"""A checkpointer and a store for LangGraph."""

from backstory.integrations._extras import needing

with needing("langgraph"):
    import langgraph.checkpoint.base  # noqa: F401

from backstory.integrations.langgraph.saver import BackstorySaver
from backstory.integrations.langgraph.store import BackstoryStore

__all__ = ["BackstorySaver", "BackstoryStore"]
