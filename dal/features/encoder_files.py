"""Finds a sentence encoder's files, in a folder or on the hub, and reads its settings."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dal.errors import DalError

NEEDED = ("onnxruntime", "tokenizers", "huggingface_hub")
MODELS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
SENTENCE_SETTINGS = "sentence_bert_config.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
MOST_TOKENS = 512


@dataclass(frozen=True)
class EncoderFiles:
    folder: Path
    model: Path

    @property
    def pooling(self) -> str:
        """The model's own way from tokens to a sentence, and the mean if it names none."""
        settings = self._settings(POOLING)
        flagged = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
        named = settings.get("pooling_mode") or [key.split("_")[2] for key in flagged] or "mean"
        return named if isinstance(named, str) else "+".join(named)

    @property
    def most_tokens(self) -> int:
        stated = (
            self._settings(SENTENCE_SETTINGS).get("max_seq_length")
            or (self._settings(TOKENIZER).get("truncation") or {}).get("max_length")
            or self._settings(TOKENIZER_SETTINGS).get("model_max_length")
        )
        return int(min(stated or MOST_TOKENS, MOST_TOKENS))

    def digest(self) -> str:
        """Of everything that decides the features. Large models keep weights in files beside."""
        whole = hashlib.sha256(f"{self.pooling} {self.most_tokens}".encode())
        for path in [self.folder / TOKENIZER, *sorted(self.model.parent.glob("model.onnx*"))]:
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()

    def _settings(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            raise DalError(f"{self.folder / name} is not a JSON object") from None


def find_files(name: str, revision: str | None = None) -> EncoderFiles:
    """`name` is a folder if it is an absolute path, and otherwise a model on the hub."""
    if missing := [module for module in NEEDED if find_spec(module) is None]:
        raise DalError(
            f"an encoder needs {missing[0]}, which is not installed; "
            "install dal with its extra: pip install '.[encoder]'"
        )
    folder = Path(name) if Path(name).is_absolute() else _download(name, revision)
    if not folder.is_dir():
        raise DalError(f"the encoder {name} is not a folder on this machine")
    models = [folder / model for model in MODELS if (folder / model).is_file()]
    if not models:
        raise DalError(f"the encoder {name} has no {' or '.join(MODELS)}; it must be in ONNX form")
    if not (folder / TOKENIZER).is_file():
        raise DalError(f"the encoder {name} has no {TOKENIZER}")
    return EncoderFiles(folder, models[0])


def _download(name: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    wanted = [f"{model}*" for model in MODELS]
    wanted += [TOKENIZER, POOLING, SENTENCE_SETTINGS, TOKENIZER_SETTINGS]
    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except Exception as error:  # the client's errors have no common base
        cause = str(error).strip().partition("\n")[0]
        raise DalError(
            f"the encoder {name} is not a folder, and the model hub did not give it: {cause}"
        ) from None
