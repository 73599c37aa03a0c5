"""Build the benchmark pools from public packages, into a cache outside the repository.

    python -m scripts.bench.pools [--data DIR] [NAME ...]

Each pool is NAME.npy (features) and NAME.truth.npy (classes). The sources are Debian's
dataset-fashion-mnist (Zalando), wordnet-base (Princeton) and r-cran-mlbench (UCI). MNIST and the
newsgroups come from prepared .npz files in the folder given as --data.
"""

import argparse
import gzip
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("DAL_BENCH_CACHE", Path.home() / ".cache" / "dal-bench"))
ENCODER = "Xenova/all-MiniLM-L6-v2"
SHIFTS = [(down, right) for down in (-1, 0, 1) for right in (-2, -1, 0, 1, 2)]

Pool = tuple[np.ndarray, np.ndarray]


def features_path(name: str) -> Path:
    return CACHE / f"{name}.npy"


def load(name: str) -> Pool:
    if not features_path(name).exists():
        raise SystemExit(f"{name} is not built yet: run python -m scripts.bench.pools")
    return np.load(features_path(name), mmap_mode="r"), np.load(CACHE / f"{name}.truth.npy")


def debian_file(package: str, name: str) -> Path:
    """A file of a Debian package, unpacked into the cache and not installed."""
    root = CACHE / "debian" / package
    if not root.exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(folder).glob("*.deb")), root], check=True)
    return next(root.rglob(name))


def fashion_images() -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The images, their classes and the projection on their 128 principal components."""

    def read(kind: str, header: int) -> np.ndarray:
        paths = [debian_file("dataset-fashion-mnist", f"{s}-{kind}-*") for s in ("train", "t10k")]
        parts = [gzip.decompress(path.read_bytes())[header:] for path in paths]
        return np.frombuffer(b"".join(parts), np.uint8)

    pixels = read("images", 16).reshape(-1, 784).astype(np.float32) / 255
    mean = pixels.mean(axis=0)
    axes = np.linalg.eigh(np.cov(pixels.T))[1][:, :-129:-1].astype(np.float32)
    return (
        pixels.reshape(-1, 28, 28),
        read("labels", 8),
        lambda x: (x.reshape(-1, 784) - mean) @ axes,
    )


def fashion() -> Pool:
    images, classes, project = fashion_images()
    return project(images), classes


def fashion_1m() -> Pool:
    images, classes, project = fashion_images()
    padded = np.pad(images, ((0, 0), (2, 2), (2, 2)))
    shifted = [project(padded[:, 2 + d : 30 + d, 2 + r : 30 + r]) for d, r in SHIFTS]
    keep = np.random.default_rng(0).permutation(len(images) * len(SHIFTS))[:1_000_000]
    return np.concatenate(shifted)[keep], np.tile(classes, len(SHIFTS))[keep]


def wordnet_definitions(part: str = "noun") -> tuple[list[str], np.ndarray]:
    lines = debian_file("wordnet-base", f"data.{part}").read_text().splitlines()
    entries = [line.split(" | ", 1) for line in lines if not line.startswith(" ")]
    texts = [f"{head.split()[4].replace('_', ' ')}: {gloss.strip()}" for head, gloss in entries]
    return texts, np.array([int(head.split()[1]) for head, _ in entries])


def wordnet(part: str = "noun") -> Pool:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    texts, classes = wordnet_definitions(part)
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    tokens = [np.array(tokenizer.encode(text, padding=None).ids) for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # texts of one length need no padding
        same = np.flatnonzero(lengths == length)
        for rows in np.array_split(same, -(-len(same) // 64)):
            ids = np.array([tokens[row] for row in rows], np.int64)
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[rows] = model.run(None, feed)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), classes


def mlbench(name: str, target: str, standardise: bool) -> Pool:
    import rdata

    path = debian_file("r-cran-mlbench", f"{name}.rda")
    table = rdata.read_rda(path, default_encoding="ascii")[name]
    features = table.drop(columns=target).astype(float).to_numpy()
    if standardise:
        features = (features - features.mean(axis=0)) / features.std(axis=0)
    return features, table[target].cat.codes.to_numpy()


def linear() -> Pool:
    """Flat boundaries through one Gaussian cloud, so neighbours say little about the class."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 40))
    return features, (features @ rng.normal(size=(40, 4))).argmax(axis=1)


def noisy() -> Pool:
    """Four classes of two clusters each in 6 columns, beside 54 columns of noise."""
    from sklearn.datasets import make_classification

    features, classes = make_classification(
        6000, 60, n_informative=6, n_redundant=0, n_classes=4, class_sep=1.5, random_state=0
    )
    return features / features.std(axis=0), classes


def prepared(path: Path) -> Pool:
    with np.load(path) as archive:
        return archive["X"], archive["y"]


def recipes(data: Path | None) -> dict[str, Callable[[], Pool]]:
    known: dict[str, Callable[[], Pool]] = {
        "fashion": fashion,
        "fashion-1m": fashion_1m,
        "letter": partial(mlbench, "LetterRecognition", "lettr", True),
        "shuttle": partial(mlbench, "Shuttle", "Class", False),
        "satellite": partial(mlbench, "Satellite", "classes", False),
        "dna": partial(mlbench, "DNA", "Class", False),
        "linear": linear,
        "noisy": noisy,
    }
    if data:
        known["mnist"] = partial(prepared, data / "mnist_pca64.npz")
        known["newsgroups"] = partial(prepared, data / "news20_lsa100.npz")
    return known | {"wordnet": wordnet, "verbs": partial(wordnet, "verb")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="pools to build; by default all")
    parser.add_argument("--data", type=Path, help="folder of the prepared .npz files")
    arguments = parser.parse_args()
    known = recipes(arguments.data)
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or known:
        if not features_path(name).exists():
            features, classes = known[name]()
            np.save(CACHE / f"{name}.truth.npy", classes.astype(np.int64))
            np.save(features_path(name), np.ascontiguousarray(features, np.float32))
        print(name, load(name)[0].shape, features_path(name), flush=True)


if __name__ == "__main__":
    main()
