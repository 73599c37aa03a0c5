"""What a study keeps in order to give later rows the same features."""

from typing import Protocol

import numpy as np

from dal.blocks import Blocks
from dal.features.encoder import Encoder, fit_encoder
from dal.features.sparse import SparseSvd
from dal.features.tfidf import TfidfSvd, fit_tfidf


class Featuriser(Protocol):
    @property
    def n_columns(self) -> int: ...

    def transform(self, blocks: Blocks) -> Blocks:
        """Lazy float32 rows. A row's features depend on neither its block nor the workers."""

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Numeric arrays, from which `featuriser_from` makes this again."""


def fit_text(texts: Blocks, encoder: str | None = None) -> Featuriser:
    """Each block is an Arrow array of strings. A text gets unit length, or zeros if it is empty.

    `encoder` is a folder, or a model's name on the hub. Its rows are slow to compute, so whoever
    needs them twice should keep them.
    """
    return fit_tfidf(texts) if encoder is None else fit_encoder(encoder)


def featuriser_from(arrays: dict[str, np.ndarray]) -> Featuriser:
    if "encoder" in arrays:
        return Encoder.from_arrays(arrays)
    return (TfidfSvd if "idf" in arrays else SparseSvd).from_arrays(arrays)
