"""Texts to features by TF-IDF and a truncated SVD."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dal.blocks import Blocks
from dal.errors import DalError
from dal.features.columns import Columns
from dal.features.projection import leading_axes, sketch, unit_rows, unit_sparse_rows
from dal.features.sampling import sample_pieces
from dal.features.terms import MOST_CHARACTERS, beginnings, hashed_terms

SAMPLE_BYTES = 32 << 20
STRIP_BYTES = 2 << 20
LENGTH_POWER = 0.25


@dataclass(frozen=True, eq=False)
class TfidfSvd:
    """A text is Σ (1 + ln count) · idf · vector over its terms, scaled to unit length."""

    columns: Columns
    idf: np.ndarray
    vectors: np.ndarray

    @property
    def n_columns(self) -> int:
        return self.vectors.shape[1]

    def transform(self, blocks: Blocks) -> Blocks:
        return blocks.map(_features, Blocks.of([self], [1]))

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {"keys": self.columns.keys, "idf": self.idf, "vectors": self.vectors}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(Columns(arrays["keys"]), arrays["idf"], arrays["vectors"])


def fit_tfidf(texts: Blocks) -> TfidfSvd:
    sizes = texts.map(_sizes).gather()
    if not sizes.any():
        raise DalError("every text is empty")
    sample = pa.concat_arrays(sample_pieces(texts, sizes, SAMPLE_BYTES, beginnings)).unique()
    hashes, starts = hashed_terms(sample)
    if not len(hashes):
        raise DalError("the texts hold no words, only spaces and punctuation")
    columns = Columns.commonest(hashes)
    counts = _counts(columns, hashes, starts)
    texts_with = np.bincount(counts.indices, minlength=len(columns))
    idf = (1 + np.log((1 + len(sample)) / (1 + texts_with))).astype(np.float32)
    # Squared, the IDF turns the axes from the commonest words to the topics.
    weights = unit_sparse_rows(_weighted(counts, idf**2))
    vectors, own = sketch(len(columns)), len(columns.keys)
    vectors[:own] += _term_vectors(weights[:, :own])
    return TfidfSvd(columns, idf, vectors)


def _term_vectors(weights: sparse.csr_array) -> np.ndarray:
    """The rows of V Σ, brought near unit length so that a rare term counts as well."""
    axes, values = leading_axes(weights)
    axes *= values
    lengths = np.linalg.norm(axes, axis=1, keepdims=True)
    return unit_rows(axes) * (lengths / lengths.max()) ** LENGTH_POWER


def _sizes(texts: pa.Array) -> np.ndarray:
    lengths = pc.binary_length(texts.cast(pa.large_string())).fill_null(0)
    return np.minimum(lengths.to_numpy(), MOST_CHARACTERS).astype(np.int32)


def _counts(columns: Columns, hashes: np.ndarray, starts: np.ndarray) -> sparse.csr_array:
    return columns.matrix(np.ones(len(hashes), np.float32), hashes, starts)


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return counts


def _features(texts: pa.Array, fitted: TfidfSvd) -> np.ndarray:
    features = np.empty((len(texts), fitted.n_columns), np.float32)
    strip_of_text = np.cumsum(_sizes(texts)) // STRIP_BYTES
    firsts = np.unique(strip_of_text, return_index=True)[1]
    for first, stop in pairwise([*firsts, len(texts)]):
        terms = hashed_terms(beginnings(texts, np.arange(first, stop)))
        weights = _weighted(_counts(fitted.columns, *terms), fitted.idf)
        features[first:stop] = unit_rows(weights @ fitted.vectors)
    return features
