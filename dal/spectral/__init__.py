"""Projections and cuts of a pool, from no labels or a few."""
