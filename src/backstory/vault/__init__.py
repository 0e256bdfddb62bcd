"""A two-way markdown working copy of the notes. See docs/vault.md."""

from backstory.vault.known import known_vaults
from backstory.vault.syncing import SyncReport, purge, start_afresh, sync, sync_known

__all__ = ["SyncReport", "known_vaults", "purge", "start_afresh", "sync", "sync_known"]
