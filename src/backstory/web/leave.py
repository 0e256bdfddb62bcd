"""What a visitor has leave to do, so that no page offers a button that the store would refuse.

A visitor is always a person: a key with a role does not sign in.
"""

from dataclasses import dataclass

from backstory.model.shelves import Story
from backstory.web.visitors import Visitor


@dataclass(frozen=True, slots=True)
class Leave:
    visitor: Visitor

    @property
    def write(self) -> bool:
        return not self.visitor.read_only

    @property
    def administer(self) -> bool:
        return self.write and (self.visitor.grant is None or self.visitor.grant.admin)

    def forget(self, story: Story) -> bool:
        return self.administer or (self.write and story.is_own)
