"""A two-way markdown working copy of the notes. See docs/vault.md."""

from backstory.local.vault.known import known_vaults, usual_vault
from backstory.local.vault.syncing import SyncReport, purge, sync, sync_known

__all__ = ["SyncReport", "known_vaults", "purge", "sync", "sync_known", "usual_vault"]
