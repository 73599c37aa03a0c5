"""Turns the feature columns of a table into matrices, batch by batch."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.blocks import strips
from dal.errors import DalError
from dal.formats.columns import is_number, is_vector
from dal.formats.numerals import NotANumber, parse_numbers
from dal.limits import check_limit

_TEXT = (pa.string(), pa.large_string())


@dataclass
class Features:
    source: object
    names: list[str]
    id_name: str | None
    dtype: Any
    # Those of `names` that hold a whole vector in each cell.
    vectors: list[str]
    decimal_comma: bool = False
    n_rows: int = 0
    n_columns: int = 0
    _lengths: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_limit("columns", len(self.names))

    @classmethod
    def typed(
        cls, source: object, names: list[str], id_name: str | None, schemas: list[pa.Schema]
    ) -> Self:
        """For tables whose columns have types. float32 is kept where it loses nothing."""
        kinds = {schema.field(name).type for schema in schemas for name in names}
        kinds = {kind.value_type if is_vector(kind) else kind for kind in kinds}
        narrow = kinds <= {pa.float16(), pa.float32(), pa.int8(), pa.uint8(), pa.bool_()}
        vectors = [name for name in names if is_vector(schemas[0].field(name).type)]
        return cls(source, names, id_name, np.float32 if narrow else np.float64, vectors)

    def next_matrix(self, batch: pa.RecordBatch) -> np.ndarray:
        """The rows of the next batch, with NaN where a value is missing."""
        parts = [self._columns(batch, name) for name in self.names]
        self.n_rows += len(batch)
        self.n_columns = sum(map(len, parts))
        check_limit("columns", self.n_columns)
        if len(parts) == 1:
            return np.ascontiguousarray(parts[0].T, self.dtype)
        matrix = np.empty((len(batch), self.n_columns), self.dtype)
        for rows in strips(*matrix.shape):  # a transpose is several times faster in the cache
            matrix[rows] = np.concatenate([part[:, rows] for part in parts]).T
        return matrix

    def _columns(self, batch: pa.RecordBatch, name: str) -> np.ndarray:
        values, length = batch[name], 1
        if name in self.vectors:
            if values.type in _TEXT:
                values = pc.split_pattern_regex(pc.utf8_trim(values, "[] \r\n"), r",\s*|\s+")
            length = self._length(values, batch, name)
            values = values.flatten()
        try:
            return self._numbers(values, name).reshape(len(batch), length).T
        except NotANumber as error:
            raise DalError(
                f"{self.source} has {error.text[:40]!r} in column {name!r} of "
                f"{self._row(batch, error.place // length)}, which is not a plain number; "
                "write it without units or thousands marks, or choose columns with --features"
            ) from None

    def _numbers(self, values: pa.Array, name: str) -> np.ndarray:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type in _TEXT:
            return parse_numbers(values, self.decimal_comma and name not in self.vectors)
        if not (is_number(values.type) or pa.types.is_null(values.type)):
            raise DalError(f"column {name!r} of {self.source} holds {values.type}, not numbers")
        kind = pa.from_numpy_dtype(self.dtype)
        return values.cast(kind, safe=False).to_numpy(zero_copy_only=False)

    def _length(self, vectors: pa.Array, batch: pa.RecordBatch, name: str) -> int:
        lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
        if name not in self._lengths:
            self._lengths[name] = int(np.bincount(lengths).argmax())
        usual = self._lengths[name]
        if len(odd := np.flatnonzero(lengths != usual)):
            raise DalError(
                f"the vectors in column {name!r} of {self.source} have {usual} values, "
                f"but {lengths[odd[0]]} in {self._row(batch, odd[0])}"
            )
        return usual

    def _row(self, batch: pa.RecordBatch, place: int) -> str:
        if self.id_name is None:
            return f"row {self.n_rows + place} (counting from 0)"
        return f"the row with id {batch[self.id_name][place].as_py()!r}"
