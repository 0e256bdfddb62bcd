from backstory.local import store_check
from backstory.local.store_check import check_store


def faults(store):
    return {check.subject: check.state for check in check_store(store) if check.state != "ok"}


def test_a_store_that_reads_but_takes_no_write_is_broken(transport):
    store = transport.context.store
    assert faults(store) == {}
    assert faults(store.refusing("The disk is full.")) == {"writing": "broken"}


def test_a_store_on_a_network_disk_is_warned_of(transport, monkeypatch):
    monkeypatch.setattr(store_check, "_mounts", lambda: "nas:/homes / nfs4 rw\n")
    assert faults(transport.context.store) == {"disk": "warning"}
