"""Users' files, in and out: pools, labels, ids and tables."""

from dal.formats.classes import harmonise
from dal.formats.ids import locate
from dal.formats.labels import read_answers, read_labels
from dal.formats.lists import read_classes, read_ids
from dal.formats.pool import Pool
from dal.formats.sources import open_pool
from dal.formats.tables import read_table
from dal.formats.writing import check_writable, write_table

__all__ = [
    "Pool",
    "check_writable",
    "harmonise",
    "locate",
    "open_pool",
    "read_answers",
    "read_classes",
    "read_ids",
    "read_labels",
    "read_table",
    "write_table",
]
