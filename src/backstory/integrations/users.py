"""Reach one user's memory from outside a framework, to look at it or erase it."""

from backstory.model.users import role_of

__all__ = ["role_of"]
