"""The side bar, and the letter that follows `g` to reach each page."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Stop:
    name: str
    path: str
    key: str
    icon: str


NAVIGATION = {
    "": (Stop("Home", "/", "h", "home"), Stop("Search", "/search", "f", "search")),
    "Memory": (
        Stop("Sessions", "/sessions", "s", "sessions"),
        Stop("Notes", "/notes", "n", "notes"),
        Stop("Tasks", "/tasks", "t", "tasks"),
        Stop("Themes", "/themes", "m", "themes"),
        Stop("Graph", "/graph", "g", "graph"),
    ),
    "Manage": (Stop("Review", "/review", "r", "review"), Stop("Stores", "/stores", "o", "stores")),
}
