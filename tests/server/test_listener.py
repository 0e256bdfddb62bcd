"""Who may listen, and where."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from backstory import StoreError
from backstory.local import resident
from backstory.local.address import Address
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.server import listener, own_site
from backstory.settings import Settings


@pytest.fixture
def first():
    """It listens, and never answers."""
    with listener.listen(Address(), loopback=False) as one, one.socket:
        yield one
    while listener._held:
        listener._held.pop().release()


def test_a_second_resident_gives_way_to_the_first(first):
    with listener.listen(Address(), loopback=False) as second:
        assert second is None
    assert first.is_findable()


def test_a_call_to_a_resident_that_hangs_ends_with_an_error(first, monkeypatch):
    monkeypatch.setattr(resident, "CALL_SECONDS", 0.05)
    through = resident._ThroughResident(Caller(), "none")
    with ThreadPoolExecutor(1) as pool, first.socket, pytest.raises(StoreError, match="did not answer"):
        pool.submit(through.call, "paused", bool).result(20)


def test_the_web_app_listens_on_loopback_alone(placed_home, monkeypatch):
    listen, bound = own_site.listen, []

    def watched(host, port):
        bound.append((link := listen(host, port)).getsockname()[0])
        return link

    monkeypatch.setattr(own_site, "listen", watched)
    with closing(Router.open(placed_home, Caller(), models="none")) as router, own_site.own_site(router):
        assert bound == ["127.0.0.1"]


def test_a_server_keeps_to_loopback_unless_it_is_told_otherwise():
    assert Settings().server.host == "127.0.0.1"
