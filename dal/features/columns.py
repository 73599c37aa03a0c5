"""A bounded set of columns for values that are named by keys, such as the hashes of words."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

# The commonest keys get a column each. All others, also those first met later, share the spare.
OWN_COLUMNS = 65_536
SPARE_COLUMNS = 8191


@dataclass(frozen=True, eq=False)
class Columns:
    keys: np.ndarray

    @classmethod
    def commonest(cls, keys: np.ndarray) -> "Columns":
        distinct, counts = np.unique(keys, return_counts=True)
        return cls(distinct[np.argsort(-counts, kind="stable")[:OWN_COLUMNS]].astype(np.int64))

    def __len__(self) -> int:
        return len(self.keys) + SPARE_COLUMNS

    def matrix(self, values: np.ndarray, keys: np.ndarray, starts: np.ndarray) -> sparse.csr_array:
        """CSR rows from keys instead of columns. Values that share a column are added."""
        found = pc.index_in(pa.array(keys, pa.int64()), value_set=pa.array(self.keys))
        columns = found.fill_null(-1).to_numpy(zero_copy_only=False, writable=True)
        others = np.flatnonzero(columns < 0)
        columns[others] = len(self.keys) + keys[others] % SPARE_COLUMNS
        shape = (len(starts) - 1, len(self))
        rows = sparse.csr_array((values, columns, starts), shape=shape, copy=True)
        rows.sum_duplicates()
        return rows
