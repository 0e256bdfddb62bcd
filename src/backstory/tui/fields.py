"""Fields of a form that is filled in with the arrow keys.

Their keys have priority, since only then does Textual keep the order of keys that come at once.
"""

from collections.abc import Callable, Collection, Mapping
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import SelectionList

from backstory.tui.text import ACCENT, QUIET


class OneOf(Widget, can_focus=True):
    """A few values on one line."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", show=False, priority=True),
        Binding("right,space", "turn(1)", "Change", key_display="←→", priority=True),
    ]

    def __init__(self, id: str, on_change: Callable[[], None]) -> None:
        super().__init__(id=id)
        self.value, self._changed = "", on_change
        self._labels: Mapping[str, str] = {}

    def offer(self, labels: Mapping[str, str], value: str) -> None:
        """`labels` are by value. With fewer than two there is nothing to choose."""
        self._labels, self.value = labels, value if value in labels else next(iter(labels), "")
        self.can_focus = len(labels) > 1
        self.refresh()

    def action_turn(self, by: int) -> None:
        if values := list(self._labels):
            self.value = values[(values.index(self.value) + by) % len(values)]
            self.refresh()
            self._changed()

    def on_click(self) -> None:
        self.action_turn(1)

    def render(self) -> Text:
        if not self.can_focus:
            return Text(self._labels.get(self.value, ""), QUIET)
        parts = {
            value: Text(f"[{label}]", f"bold {ACCENT}") if value == self.value else Text(f" {label} ", QUIET)
            for value, label in self._labels.items()
        }
        # Where they do not all fit, the first ones give way to the chosen one.
        while len(parts) > 1 and next(iter(parts)) != self.value:
            if sum(map(len, list(parts.values())[: list(parts).index(self.value) + 1])) < self.size.width:
                break
            del parts[next(iter(parts))]
        text = Text().join(parts.values())
        text.truncate(self.size.width, overflow="ellipsis")
        return text


class AnyOf(SelectionList[str]):
    """A list to tick."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", "Tick", priority=True)]

    def offer(self, labels: Mapping[str, Text], ticked: Collection[str]) -> None:
        """`labels` are by value. They may come while keys do, so the cursor keeps to its value."""
        at = "" if self.highlighted is None else self.get_option_at_index(self.highlighted).value
        with self.prevent(self.SelectedChanged):
            self.clear_options()
            self.add_options((label, value, value in ticked) for value, label in labels.items())
        self.highlighted = list(labels).index(at) if at in labels else 0

    def render_line(self, y: int) -> Strip:
        """Textual draws an X in every box, and hides it by colour, which not every terminal has."""
        drawn, row = super().render_line(y), y + self.scroll_offset.y
        if row >= self.option_count or self.get_option_at_index(row).value in self.selected:
            return drawn
        left, mark, *rest = drawn
        return Strip([left, mark._replace(text=" "), *rest])

    def step(self, by: int) -> bool:
        """Return False where that would leave the list."""
        row = (self.highlighted or 0) + by
        self.highlighted = row
        return row >= 0
