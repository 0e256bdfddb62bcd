"""Backstory in the terms of agent frameworks. Each module needs its own extra."""
