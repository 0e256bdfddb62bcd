"""A list that draws only the rows in view, and is steered from the text field above it."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

T = TypeVar("T")

# For the screen that holds the list, whose `action_move` passes them on.
MOVES: list[BindingType] = [
    Binding("up", "move(-1, 0)", show=False),
    Binding("down", "move(1, 0)", "Move", key_display="↑↓"),
    Binding("pageup", "move(0, -1)", show=False),
    Binding("pagedown", "move(0, 1)", show=False),
]


class Rows(ScrollView, Generic[T], can_focus=False):
    COMPONENT_CLASSES = {"rows--cursor"}  # noqa: RUF012 - Textual declares it

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self, draw: Callable[[T, int], Text]) -> None:
        """`draw` gets an item and the width."""
        super().__init__()
        self._draw, self.cursor = draw, 0
        self.items: Sequence[T] = ()

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T], cursor: int = 0) -> None:
        self.items, self.virtual_size = items, Size(0, len(items))
        self._go_to(cursor)

    def move(self, rows: int, pages: int) -> None:
        self._go_to(self.cursor + rows + pages * self.size.height)

    def _go_to(self, cursor: int) -> None:
        self.cursor = max(0, min(cursor, len(self.items) - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and (row := at.y + self.scroll_offset.y) < len(self.items):
            self._go_to(row)
            if event.chain > 1:
                self.post_message(self.Chosen())

    def render_line(self, y: int) -> Strip:
        row, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if row >= len(self.items):
            return Strip.blank(width, self.rich_style)
        is_current = row == self.cursor
        style = self.get_component_rich_style("rows--cursor") if is_current else self.rich_style
        text = Text.assemble("› " if is_current else "  ", self._draw(self.items[row], width - 3))
        return Strip(text.render(self.app.console)).apply_style(style).adjust_cell_length(width, style)
