"""The geometry of a pool: its scaling, partition, neighbours, weights and smoothed features."""

from dal.graph.distances import nearest, squared_distances, squared_norms
from dal.graph.layout import Layout
from dal.graph.scaling import Scaling, fit_scaling
from dal.graph.shelf import Arrays, Shelf, fits_in_memory
from dal.graph.space import Space
from dal.graph.weights import Graph

__all__ = [
    "Arrays",
    "Graph",
    "Layout",
    "Scaling",
    "Shelf",
    "Space",
    "fit_scaling",
    "fits_in_memory",
    "nearest",
    "squared_distances",
    "squared_norms",
]
