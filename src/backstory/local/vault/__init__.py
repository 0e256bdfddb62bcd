"""A two-way markdown working copy of the notes. See docs/vault.md."""

from backstory.local.vault.known import known_vaults, usual_vault, vaults_of
from backstory.local.vault.syncing import SyncReport, purge, sync

__all__ = ["SyncReport", "known_vaults", "purge", "sync", "usual_vault", "vaults_of"]
