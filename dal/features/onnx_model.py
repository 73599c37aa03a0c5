"""Runs an ONNX sentence encoder, on one thread a call."""

import mmap
import os
from collections.abc import Callable

import numpy as np

from dal.blocks import even_spans
from dal.errors import DalError, look_up
from dal.features.encoder_files import TOKENIZER, EncoderFiles
from dal.features.projection import unit_rows

BATCH_TOKENS = 512
# From batch × tokens × columns to batch × columns. Length does not matter: it is made 1 anyway.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda tokens: tokens.sum(axis=1),
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "lasttoken": lambda tokens: tokens[:, -1],
}
INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.zeros_like(ids) + np.arange(ids.shape[1]),
}


class OnnxModel:
    """Threads may share one."""

    def __init__(self, files: EncoderFiles) -> None:
        try:
            self._load(files)
            self.n_columns = self._run(np.array([self._tokens("a")], np.int64)).shape[1]
        except Exception as error:  # neither library has a narrower base for its errors
            cause = " ".join(str(error).split())
            raise DalError(f"the encoder in {files.folder} cannot be loaded: {cause}") from None

    def _load(self, files: EncoderFiles) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._pool = look_up("pooling", files.pooling, POOLINGS)
        self._truncation = Truncation(files.most_tokens)
        self._tokenizer = Tokenizer.from_file(str(files.folder / TOKENIZER)).compile()
        self._session = onnxruntime.InferenceSession(files.model, options, ["CPUExecutionProvider"])
        inputs = [given.name for given in self._session.get_inputs()]
        self._inputs = {name: look_up("input", name, INPUTS) for name in inputs}
        outputs = [given.name for given in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._batch_tokens = 1 if _quantises_by_batch(files) else BATCH_TOKENS

    def embed(self, texts: list[str]) -> np.ndarray:
        """Rows of unit length, and zeros for blank texts."""
        tokens = [self._tokens(text) if text.strip() else [] for text in texts]
        lengths = np.array([len(ids) for ids in tokens], np.int64)
        vectors = np.zeros((len(texts), self.n_columns), np.float32)
        # Texts of one length need no padding, which would cost time and change the rounding.
        for length in np.unique(lengths[lengths > 0]):
            same = np.flatnonzero(lengths == length)
            for span in even_spans(len(same), max(1, self._batch_tokens // length)):
                batch = np.array([tokens[row] for row in same[span]], np.int64)
                vectors[same[span]] = self._run(batch)
        return unit_rows(vectors)

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids

    def _run(self, ids: np.ndarray) -> np.ndarray:
        feed = {name: make(ids) for name, make in self._inputs.items()}
        (result,) = self._session.run([self._output], feed)
        return self._pool(result.astype(np.float32)) if result.ndim == 3 else result


def _quantises_by_batch(files: EncoderFiles) -> bool:
    """Such a model gives a text other features in other company, so it gets one text at a time."""
    with files.model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as m:
        return m.find(b"DynamicQuantize") >= 0
