"""What a visitor has leave to do, so that no page offers a button that the store would refuse."""

from dataclasses import dataclass
from functools import cached_property

from backstory.model.access import Grant
from backstory.model.browsing import Transcript
from backstory.model.errors import AccessError
from backstory.model.shelves import Story
from backstory.web.visitors import Visitor


@dataclass(frozen=True)
class Leave:
    visitor: Visitor

    @cached_property
    def grant(self) -> Grant | None:
        """The key that the store goes by. None where the store is this machine's own."""
        return self.visitor.machine_grant() if self.visitor.machine_grant else self.visitor.grant

    @property
    def write(self) -> bool:
        return not self.visitor.read_only

    @property
    def administer(self) -> bool:
        return self.write and (self.grant is None or self.grant.admin)

    def forget(self, shown: Story | Transcript) -> bool:
        return self.write and (shown.is_own or self.administer)

    def require_to_forget(self, shown: Story | Transcript) -> None:
        """For the page that asks first, whose address anyone can be given."""
        if self.write and not self.forget(shown):
            raise AccessError("This is another's, and erasing it needs an admin's key. Nothing was erased.")
