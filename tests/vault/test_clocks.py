from datetime import UTC, datetime


def test_a_change_reaches_the_vault_though_it_is_dated_before_the_last_sync(vault, transport):
    note = vault.note("We deploy to Heroku")
    vault.note("Prices are in cents")
    transport.context.clock = lambda: datetime(2001, 1, 1, tzinfo=UTC)

    vault.call("edit", id=note.id, text="We deploy to Fly.io")
    vault.sync()

    assert "Fly.io" in vault.read(note)
