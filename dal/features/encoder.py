"""Texts to features by a sentence encoder, which each process loads once."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
import pyarrow as pa

from dal.blocks import Blocks, even_sizes, spans
from dal.errors import DalError
from dal.features.encoder_files import EncoderFiles, find_files
from dal.features.onnx_model import OnnxModel
from dal.features.terms import beginnings

# A few seconds of work, so that a pool of one block still keeps every worker busy.
TASK_TEXTS = 1024

_loaded: dict[str, OnnxModel] = {}
_loading = Lock()


@dataclass(frozen=True)
class Encoder:
    name: str
    # The hub's commit, so that a study outlives an update of the model. A folder has none.
    revision: str | None
    digest: str
    n_columns: int

    def transform(self, blocks: Blocks) -> Blocks:
        self.unchanged_files()
        cuts = [even_sizes(size, TASK_TEXTS) for size in blocks.sizes]
        sources = blocks[[index for index, sizes in enumerate(cuts) for _ in sizes]]
        pieces = sources.map(_piece, sources.each(span for cut in cuts for span in spans(cut)))
        pieces = Blocks(pieces.graph, pieces.keys, [size for cut in cuts for size in cut])
        return pieces.map(_embed, self).resized(blocks.sizes)

    def unchanged_files(self) -> EncoderFiles:
        files = find_files(self.name, self.revision)
        if files.digest() != self.digest:
            raise DalError(
                f"the encoder {self.name} has changed since the first rows were embedded, so "
                "later rows would not match them; restore it, or make a new study"
            )
        return files

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {"encoder": np.frombuffer(json.dumps(asdict(self)).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(**json.loads(arrays["encoder"].tobytes()))


def fit_encoder(name: str) -> Encoder:
    is_folder = Path(name).is_dir()
    name = str(Path(name).resolve() if is_folder else name)
    files = find_files(name)
    digest = files.digest()
    model = _model(digest, lambda: files)
    return Encoder(name, None if is_folder else files.folder.name, digest, model.n_columns)


def _model(digest: str, find: Callable[[], EncoderFiles]) -> OnnxModel:
    with _loading:
        if digest not in _loaded:
            _loaded.clear()
            _loaded[digest] = OnnxModel(find())
        return _loaded[digest]


def _piece(texts: pa.Array, span: slice) -> pa.Array:
    # A copy, as a slice would take its whole block along to another worker.
    return beginnings(texts, np.arange(span.start, span.stop))


def _embed(texts: pa.Array, encoder: Encoder) -> np.ndarray:
    return _model(encoder.digest, encoder.unchanged_files).embed(texts.to_pylist())
