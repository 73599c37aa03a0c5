import json
import os
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest
from sklearn.preprocessing import normalize

from dal.blocks import Blocks
from dal.errors import DalError
from dal.features import featuriser_from, fit_text
from dal.features.encoder_files import NEEDED, find_files

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "My card was charged twice",
    "I was billed two times",
    "The app crashes on start",
    "猫が好きです",
    "word " * 5000,
    "ok",
]
needs_extra = pytest.mark.skipif(
    not all(map(find_spec, NEEDED)), reason="the encoder extra is not installed"
)


def blocks_of(*parts):
    return Blocks.of([pa.array(part, pa.string()) for part in parts])


def embedded(name, *parts):
    fitted = featuriser_from(fit_text(blocks_of(*parts), str(name)).as_arrays())
    return fitted.transform(blocks_of(*parts)).gather()


@pytest.fixture
def folder(tmp_path):
    files = find_files(MODEL)
    shutil.copy(files.folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").symlink_to(files.model.resolve())
    return tmp_path


@pytest.fixture(scope="module")
def padded_run():
    """The model's token vectors and mask from one padded batch, which is its textbook use."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer

    files = find_files(MODEL)
    encodings = Tokenizer.from_file(str(files.folder / "tokenizer.json")).compile()
    ids, mask = np.array(
        [(e.ids, e.attention_mask) for e in map(encodings.encode, TEXTS)]
    ).swapaxes(0, 1)
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    return onnxruntime.InferenceSession(files.model).run(None, feed)[0], mask[..., None]


def set_pooling(folder, settings):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(settings))


@needs_extra
def test_a_hub_model_gives_the_mean_of_its_tokens(padded_run):
    tokens, mask = padded_run
    features = embedded(MODEL, [*TEXTS, "", None, " \n"])
    assert features.shape == (9, 384) and features.dtype == np.float32
    np.testing.assert_allclose(features[:6], normalize((tokens * mask).sum(axis=1)), atol=1e-5)
    assert not features[6:].any()
    assert features[0] @ features[1] > features[0] @ features[2] + 0.2


@needs_extra
@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t, m: t[:, 0]),
        ({"pooling_mode": "max"}, lambda t, m: np.where(m, t, -np.inf).max(axis=1)),
        ({"pooling_mode_lasttoken": True}, lambda t, m: t[range(6), m.sum(axis=(1, 2)) - 1]),
    ],
)
def test_a_folders_own_pooling_is_used(folder, padded_run, settings, pool):
    set_pooling(folder, settings)
    np.testing.assert_allclose(embedded(folder, TEXTS), normalize(pool(*padded_run)), atol=1e-5)


@needs_extra
def test_neither_blocks_nor_company_change_a_bit(monkeypatch):
    texts = [f"ticket {'very ' * (index % 3)}late {index}" for index in range(60)]
    expected = embedded(MODEL, texts)
    monkeypatch.setattr("dal.features.encoder.TASK_TEXTS", 7)
    cut = blocks_of(texts[:1], texts[1:45], texts[45:])
    rows = fit_text(cut, MODEL).transform(cut)
    assert [len(block) for block in rows.compute()] == rows.sizes == [1, 44, 15]
    assert np.array_equal(rows.gather(), expected)


@needs_extra
def test_company_does_not_change_a_quantised_models_features(folder):
    from huggingface_hub import hf_hub_download

    (folder / "model.onnx").unlink()
    (folder / "model.onnx").symlink_to(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
    texts = ["the cat sat", "a late refund", "no sound now", "one more thing"]
    assert np.array_equal(embedded(folder, texts)[:1], embedded(folder, texts[:1]))


@needs_extra
@pytest.mark.parametrize("changed", ["tokenizer.json", "model.onnx_data", "pooling"])
def test_later_rows_are_refused_once_the_model_has_changed(folder, changed):
    arrays = fit_text(blocks_of(TEXTS), str(folder)).as_arrays()
    if changed == "pooling":
        set_pooling(folder, {"pooling_mode": "cls"})
    else:
        with (folder / changed).open("a") as file:
            file.write(" ")
    with pytest.raises(DalError, match="has changed since"):
        featuriser_from(arrays).transform(blocks_of(TEXTS))


@needs_extra
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.onnx", None, "must be in ONNX form"),
        ("model.onnx", "not a model", "cannot be loaded"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", "{", "not a JSON object"),
        ("tokenizer.json", "{}", "cannot be loaded"),
    ],
)
def test_a_broken_folder_is_one_line(folder, name, content, cause):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(DalError, match=cause) as raised:
        fit_text(blocks_of(TEXTS), str(folder))
    assert "\n" not in str(raised.value)


@needs_extra
@pytest.mark.parametrize("name", ["./no/such/folder", "/no/such/folder"])
def test_a_mistyped_folder_is_named(name):
    with pytest.raises(DalError, match=f"{name} is not a folder"):
        fit_text(blocks_of(TEXTS), name)


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(DalError, match=r"needs onnxruntime.*\[encoder\]"):
        fit_text(blocks_of(TEXTS), MODEL)
