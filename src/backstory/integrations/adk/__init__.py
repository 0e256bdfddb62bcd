"""A session service and a memory service for Google's Agent Development Kit."""

from backstory.integrations._extras import needing

with needing("adk"):
    import google.adk  # noqa: F401

from backstory.integrations.adk.memories import BackstoryMemoryService
from backstory.integrations.adk.sessions import BackstorySessionService

__all__ = ["BackstoryMemoryService", "BackstorySessionService"]
