import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from dal.blocks import Blocks
from dal.errors import DalError
from dal.features import featuriser_from, fit_text
from dal.features.terms import beginnings, hashed_terms
from dal.store import Folder, read_arrays, write_arrays


def blocks_of(texts, size=1000, kind="string"):
    whole = pa.array(texts, kind)
    return Blocks.of([whole[start : start + size] for start in range(0, len(texts), size)])


def features_of(texts):
    return fit_text(blocks_of(texts)).transform(blocks_of(texts)).gather()


def terms_of(text):
    return hashed_terms(beginnings(pa.array([text], pa.string()), np.arange(1)))[0].tolist()


def fnv(term):
    """FNV-1a over code points, as a signed number."""
    value = 0xCBF29CE484222325
    for character in term:
        value = (value ^ ord(character)) * 0x100000001B3 % 2**64
    return value - 2**64 * (value >= 2**63)


def topics(count, seed=0, words=None, space=" "):
    """Texts of 5 topics: three words of the topic's own 60 among six of 200 common ones."""
    random = np.random.default_rng(seed)
    words = np.array(words or [f"w{index}" for index in range(500)])
    classes = random.integers(5, size=count)
    own = 200 + 60 * classes[:, None] + random.integers(60, size=(count, 3))
    common = np.minimum(random.zipf(1.3, (count, 6)), random.integers(200, size=(count, 6)))
    return [space.join(words[random.permutation(r)]) for r in np.hstack([own, common])], classes


def accuracy(features, classes, labels=100):
    model = LogisticRegression(C=30).fit(features[:labels], classes[:labels])
    return model.score(features[labels:], classes[labels:])


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Don't  PANIC_42, a\r\nb", ["don", "t", "panic", "42", "a", "b"]),
        ("Ｆｕｌｌ ﬁne CAFÉ cafe\u0301", ["full", "fine", "cafe\u0301", "cafe\u0301"]),
        ("ПРИВЕТ हिन्दी", ["привет", "हिन्दी"]),
        ("\ufeffhy\u00adphen\u200bated\x00end", ["hyphen", "ated", "end"]),
        ("东京大。学", ["东", "京", "东京", "大", "京大", "学"]),
        ("用Wifi上网", ["用", "wifi", "上", "网", "上网"]),
        ("ｶﾞス", ["カ\u3099", "ス", "カ\u3099ス"]),
        ("กินข้า", ["กิ", "น", "กิน", "ข้", "นข้", "า", "ข้า"]),
        ("ok👍 ❤\ufe0f $5 𠮷", ["ok", "👍", "❤", "$", "5", "𠮷"]),
        ("\u0301 ... ", []),
        (None, []),
    ],
)
def test_terms_and_their_hashes_are_fixed(text, terms):
    assert terms_of(text) == [fnv(term) for term in terms]


def test_ascii_terms_are_scikit_learns():
    split = CountVectorizer(token_pattern=r"[^\W_]+|\$").build_analyzer()
    for codes in np.random.default_rng(0).integers(128, size=(100, 60)):
        text = "".join(map(chr, codes))
        assert terms_of(text) == [fnv(term) for term in split(text)]


def test_features_follow_the_dense_formula(monkeypatch):
    monkeypatch.setattr("dal.features.projection.SKETCH_LENGTH", 0)
    texts = list(dict.fromkeys(topics(120)[0]))
    tfidf = TfidfVectorizer(sublinear_tf=True, norm=None)
    weights = tfidf.fit_transform(texts).toarray()
    _, values, axes = np.linalg.svd(normalize(weights * tfidf.idf_), full_matrices=False)
    vectors = axes.T * values
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) ** 0.75
    expected, found = normalize(weights @ vectors), features_of(texts)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def test_topics_are_learnt_as_well_as_from_scikit_learns_features():
    texts, classes = topics(2000)
    peer = TruncatedSVD(128, random_state=0).fit_transform(TfidfVectorizer().fit_transform(texts))
    assert accuracy(features_of(texts), classes) > max(0.9, accuracy(normalize(peer), classes))


@pytest.mark.parametrize(("first", "letters"), [(0x4E00, 300), (0x3041, 80), (0x0E01, 46)])
def test_topics_are_learnt_without_spaces(first, letters):
    codes = first + np.random.default_rng(1).integers(letters, size=(500, 3))
    texts, classes = topics(1500, words=["".join(map(chr, word)) for word in codes], space="")
    assert accuracy(features_of(texts), classes) > 0.7


def test_neither_blocks_nor_strips_change_a_bit(monkeypatch):
    monkeypatch.setattr("dal.features.tfidf.SAMPLE_BYTES", 8000)
    texts = [*topics(500)[0], None, "猫が好き", ""]
    expected = features_of(texts)
    monkeypatch.setattr("dal.features.tfidf.STRIP_BYTES", 300)
    cut = blocks_of(texts, 67, pa.large_string())
    assert np.array_equal(fit_text(cut).transform(cut).gather(), expected)


def test_later_rows_get_the_same_features_from_the_store(tmp_path):
    texts = topics(300)[0]
    fitted, folder = fit_text(blocks_of(texts)), Folder.at(tmp_path)
    stored = featuriser_from(read_arrays(folder, write_arrays(folder, fitted.as_arrays())))
    later = stored.transform(blocks_of(texts[17:18])).gather()
    assert later.shape == (1, stored.n_columns) and later.dtype == np.float32
    assert np.array_equal(later, fitted.transform(blocks_of(texts)).gather()[17:18])


def test_another_process_fits_the_same_features():
    texts = ["red apple", "green apple", "红苹果", "blue sky"]
    code = (
        "import sys, pyarrow as pa; from dal.blocks import Blocks; import dal.features as f;"
        f"b = Blocks.of([pa.array({texts!a})]);"
        "sys.stdout.buffer.write(f.fit_text(b).transform(b).gather().tobytes())"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout == features_of(texts).tobytes()


@pytest.mark.parametrize(
    "texts",
    [["yes"], ["yes"] * 3, ["a", "b", "a b"], ["", None, " ?! ", "yes"], [*[""] * 5000, "yes"]],
)
def test_tiny_pools_have_unit_rows_and_zeros_for_blanks(texts):
    worded = [bool(terms_of(text)) for text in texts[-4:]]
    np.testing.assert_allclose(np.linalg.norm(features_of(texts)[-4:], axis=1), worded, atol=1e-6)


@pytest.mark.parametrize(("texts", "cause"), [(["", None], "empty"), (["?", " "], "no words")])
def test_a_pool_without_words_is_refused(texts, cause):
    with pytest.raises(DalError, match=cause):
        fit_text(blocks_of(texts))


def test_texts_of_new_words_are_told_apart_by_those_words():
    fitted = fit_text(blocks_of(topics(200)[0]))
    new = fitted.transform(blocks_of(["solar flare", "solar flare alert", "tax refund"])).gather()
    np.testing.assert_allclose(np.linalg.norm(new, axis=1), 1, atol=1e-6)
    assert new[0] @ new[1] > 0.7 and abs(new[0] @ new[2]) < 0.3


def test_copies_do_not_turn_the_axes():
    texts = topics(200)[0]
    assert np.array_equal(features_of(texts + texts[:1] * 700)[:200], features_of(texts))


def test_a_huge_text_counts_by_its_beginning():
    features = features_of(["spam " * 10**6 + "eggs", "spam", "eggs", "x" * 10**6])
    np.testing.assert_allclose(features[0], features[1], atol=1e-6)
    assert np.isfinite(features).all()


def test_what_is_stored_does_not_grow_with_the_vocabulary(monkeypatch):
    monkeypatch.setattr("dal.features.columns.OWN_COLUMNS", 100)
    texts = [f"common w{index % 99} rare{index}" for index in range(3000)]
    arrays = fit_text(blocks_of(texts)).as_arrays()
    assert set(arrays["keys"]) == {fnv("common"), *(fnv(f"w{index}") for index in range(99))}
    assert sum(array.nbytes for array in arrays.values()) < 5e6
