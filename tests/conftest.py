import pytest


@pytest.fixture
def small_blocks(monkeypatch):
    """Cuts a pool of a few hundred rows into several blocks, leaves and waves."""
    monkeypatch.setattr("dal.graph.layout.SMALLEST_BLOCK", 100)
    monkeypatch.setattr("dal.graph.layout.LEAF_ROWS", 25)
    monkeypatch.setattr("dal.blocks.sizes.SMALLEST_SHARD", 100)
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 12_000)
