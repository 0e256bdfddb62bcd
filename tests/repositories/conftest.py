from contextlib import closing

import pytest

from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess
from tests.repositories.working import Shop


@pytest.fixture
def shop(home, tmp_path):
    with closing(InProcess.open(home / "backstory", Caller(), models="none")) as opened:
        yield Shop(tmp_path / "shop", opened).begin()
