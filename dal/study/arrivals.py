"""Opens a later file of rows the way that the study's pool was opened."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dal.errors import DalError, DalWarning, listed
from dal.formats import Pool, open_pool
from dal.formats.columns import as_names, matching
from dal.formats.paths import NoRowsError, is_path
from dal.study.segments import Segments


def describe_reading(pool: Pool, reading: dict[str, Any]) -> dict[str, Any]:
    """What a later file must have in common with the pool."""
    names = {name: reading[name] for name in ("id_column", "text", "label_column")}
    return {name: None if given is None else str(given) for name, given in names.items()} | {
        "invalid": reading["invalid"],
        "keep": as_names(reading["keep"]),
        "kept": list(pool.kept),
        "metadata": reading["metadata"] is not None,
        "kind": pool.kind,
        "width": int(pool.n_columns),
        "own_ids": _has_own_ids(pool),
    }


def name_of(source: Any) -> object:
    return source if is_path(source) else "the new pool"


@contextmanager
def arriving(source: Any, segments: Segments, metadata: Any, invalid: str | None) -> Iterator[Pool]:
    """It always has ids: its own in the study's type, or else the numbers of its rows."""
    first, name = segments.reading, name_of(source)
    reading: dict[str, Any] = {key: first[key] for key in ("id_column", "text", "label_column")}
    reading |= {
        "features": None if first["kind"] == "text" else segments.column_names,
        "keep": first["kept" if metadata is None else "keep"],
        "metadata": metadata,
        "invalid": invalid or first["invalid"],
    }
    with ExitStack() as stack:
        try:
            pool = stack.enter_context(open_pool(source, labels_optional=True, **reading))
        except DalError as error:
            if first["metadata"] and metadata is None and not isinstance(error, NoRowsError):
                raise DalError(f"{error}; the study was made with --metadata") from error
            raise
        _check_alike(pool, first, name)
        if (label := first["label_column"]) is not None and pool.labels is None:
            message = f"{name} has no column {label!r}, so its rows come without labels"
            warnings.warn(message, DalWarning, stacklevel=2)
        kept = {column: pool.kept[_kept_as(column, pool, name)] for column in first["kept"]}
        ids = pool.all_ids
        ids = _in_type_of(segments.ids, ids, name) if first["own_ids"] else ids
        yield replace(pool, ids=ids, kept=kept)


def _has_own_ids(pool: Pool) -> bool:
    return pool.ids is not None and not pool.numbered


def _check_alike(pool: Pool, first: dict[str, Any], name: object) -> None:
    if pool.kind != first["kind"]:
        raise DalError(
            f"{name} has {pool.kind} rows, but the study's pool had {first['kind']} ones"
        )
    if pool.n_columns != first["width"]:
        raise DalError(
            f"{name} has {pool.n_columns:,} features, but the study's pool had {first['width']:,}"
        )
    if first["own_ids"] and not _has_own_ids(pool):
        raise DalError(f"{name} has no ids, but the study's rows do; give it a column 'id'")
    if _has_own_ids(pool) and not first["own_ids"]:
        raise DalError(f"{name} has ids, but the study's rows go by position; drop its column 'id'")


def _kept_as(column: str, pool: Pool, name: object) -> str:
    if not (found := matching(column, list(pool.kept))):
        raise DalError(f"neither {name} nor its metadata has the kept column {column!r}")
    return found[0]


def _in_type_of(known: pa.Array, ids: pa.Array, name: object) -> pa.Array:
    """Ids match by text, so "7" may become 7, but "007" may not."""
    if not pa.types.is_integer(known.type):
        return ids.cast(known.type)
    texts = ids.cast(pa.string())
    try:
        numbers = ids.cast(known.type if known.type == pa.uint64() else pa.int64())
        if numbers.cast(pa.string()).equals(texts):
            return numbers
    except pa.ArrowInvalid:
        pass
    odd = [t for t in texts.to_pylist() if not t.isdecimal() or t != str(int(t)) or len(t) > 18]
    raise DalError(f"the study's ids are whole numbers, but {name} has {listed(odd)}")
