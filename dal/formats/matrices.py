"""Turns the feature columns of a table into matrices, batch by batch."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.blocks import strips
from dal.errors import DalError
from dal.formats.columns import Wanted, is_number, is_vector
from dal.formats.numerals import NotANumber, parse_numbers
from dal.formats.roles import Chosen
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
    # Whether a cell that cannot be read becomes NaN, so that its row can be left out.
    lenient: bool
    decimal_comma: bool = False
    n_rows: int = 0
    n_columns: int = 0
    _lengths: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_limit("columns", len(self.names))

    @classmethod
    def typed(
        cls, source: object, chosen: Chosen, wanted: Wanted, schemas: list[pa.Schema]
    ) -> Self:
        """float32 is kept where it loses nothing."""
        names = chosen.features
        kinds = {schema.field(name).type for schema in schemas for name in names}
        kinds = {kind.value_type if is_vector(kind) else kind for kind in kinds}
        narrow = kinds <= {pa.float16(), pa.float32(), pa.int8(), pa.uint8(), pa.bool_()}
        vectors = [name for name in names if is_vector(schemas[0].field(name).type)]
        dtype = np.float32 if narrow else np.float64
        return cls(source, names, chosen.id, dtype, vectors, wanted.skip_invalid)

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
                values = self._split(values, name)
            values, length = self._flattened(values, batch, name)
        try:
            return self._numbers(values, name).reshape(len(batch), length).T
        except NotANumber as error:
            raise DalError(
                f"{self.source} has {error.text[:40]!r} in column {name!r} of "
                f"{self._row(batch, error.place // length)}, which is not a plain number; "
                "write it without units or thousands marks, or choose columns with --features"
            ) from None

    def _split(self, texts: pa.Array, name: str) -> pa.Array:
        """Vectors as Python and NumPy print them."""
        if pc.any(pc.match_substring(texts, " ...")).as_py():
            raise DalError(
                f"the vectors in column {name!r} of {self.source} were shortened to '...' when "
                "it was saved; save them as Parquet, or as lists by .tolist()"
            )
        if pc.any(pc.starts_with(texts, "[np.")).as_py():
            texts = pc.replace_substring_regex(texts, r"np\.\w+\(|\)", "")
        return pc.split_pattern_regex(pc.utf8_trim(texts, "[] \r\n"), r",\s*|\s+")

    def _numbers(self, values: pa.Array, name: str) -> np.ndarray:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type in _TEXT:
            return parse_numbers(
                values, self.decimal_comma and name not in self.vectors, self.lenient
            )
        if not (is_number(values.type) or pa.types.is_null(values.type)):
            raise DalError(f"column {name!r} of {self.source} holds {values.type}, not numbers")
        kind = pa.from_numpy_dtype(self.dtype)
        return values.cast(kind, safe=False).to_numpy(zero_copy_only=False)

    def _flattened(
        self, vectors: pa.Array, batch: pa.RecordBatch, name: str
    ) -> tuple[pa.Array, int]:
        """The values of all vectors in a row, and the length of one."""
        if not hasattr(vectors.type, "value_field"):  # a batch of JSON with none
            vectors = pa.nulls(len(vectors), pa.list_(pa.float64()))
        lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
        commonest = np.bincount(lengths, weights=lengths > 0).argmax()  # of those that are there
        usual = self._lengths.setdefault(name, int(commonest))
        if not len(odd := np.flatnonzero(lengths != usual)):
            return vectors.flatten(), usual
        if not self.lenient:
            raise DalError(
                f"the vectors in column {name!r} of {self.source} have {usual} values, "
                f"but {lengths[odd[0]]} in {self._row(batch, odd[0])}"
            )
        places = (np.cumsum(lengths) - lengths)[:, None] + np.arange(usual)
        gaps = np.repeat(lengths != usual, usual)
        return vectors.flatten().take(pa.array(places.ravel(), mask=gaps)), usual

    def _row(self, batch: pa.RecordBatch, place: int) -> str:
        if self.id_name is None:
            return f"row {self.n_rows + place} (counting from 0)"
        return f"the row with id {batch[self.id_name][place].as_py()!r}"
