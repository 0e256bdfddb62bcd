"""Backstory in the terms of agent frameworks. What a module here lists in its `__all__` is public."""
