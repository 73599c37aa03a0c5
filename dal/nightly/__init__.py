"""Rounds that nobody has to watch: from an inbox to an outbox, once in each slot."""

from dal.nightly.config import read_config
from dal.nightly.schedule import serve, slot_at
from dal.nightly.supervision import run

__all__ = ["read_config", "run", "serve", "slot_at"]
