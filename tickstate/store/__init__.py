"""Checkpoints, halts, input ids and the journal, in one SQLite file of the state folder."""

from tickstate.store.database import StoreError
from tickstate.store.priors import save_state
from tickstate.store.store import Batch, Store

__all__ = ["Batch", "Store", "StoreError", "save_state"]
