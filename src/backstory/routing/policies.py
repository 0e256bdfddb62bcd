"""The write policies of all the projects on this machine, for work that spans them."""

import os
from collections import defaultdict

from backstory.model.scopes import Policy
from backstory.model.spec import strictest
from backstory.routing.spec import spec_at
from backstory.transport import Transport


def project_policies(transport: Transport, role: str | None) -> dict[str, Policy]:
    """What the projects that are on this machine declare in their backstory.toml, by name."""
    declared: dict[str, list[Policy]] = defaultdict(list)
    for project, folder in transport.call("project_folders", list[tuple[str, str]]):
        if os.path.lexists(folder) and (found := spec_at(folder)):
            declared[project].append(found.read.spec.for_role(role).policy)
    return {project: strictest(its) for project, its in declared.items()}
