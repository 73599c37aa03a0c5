"""Writes a result for each row of a pool, between its id and its kept columns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from dal.formats import Pool
    from dal.formats.writing import Parts


def write_rows(results: "Parts", pool: "Pool", out: str) -> None:
    """`results` has a row for each of the pool's. The ids go first, and the kept columns last."""
    from dal.formats.classes import Menu
    from dal.formats.writing import write_parts

    def parts() -> Iterator["pd.DataFrame"]:
        start = 0
        for part in results():
            yield _with_ids_and_kept(part, pool, slice(start, start + len(part)))
            start += len(part)

    write_parts(parts, out, Menu())


def _with_ids_and_kept(table: "pd.DataFrame", pool: "Pool", rows: slice) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from dal.formats.columns import matching
    from dal.formats.metadata import shown_names

    ids = np.arange(rows.start, rows.stop) if pool.ids is None else pool.ids[rows].to_pandas()
    parts, taken = [pd.DataFrame({"id": ids}), table.reset_index(drop=True)], list(table.columns)
    for name, column in zip(shown_names(list(pool.kept)), pool.kept.values(), strict=True):
        while matching(name, taken):
            name = f"meta_{name}"
        taken.append(name)
        parts.append(pa.table({name: column[rows]}).to_pandas(integer_object_nulls=True))
    return pd.concat(parts, axis=1)
