import numpy as np
import pandas as pd
import pytest

from dal import Study

HOSTILE = "</title></svg><script>document.title='owned'</script><img src=x>{{ 7*7 }}" + "W" * 200


@pytest.fixture(scope="session")
def grown(tmp_path_factory):
    """Three named blobs and a distant one, a wrong label, three rounds and a pending audit."""
    blob = np.arange(400) % 4
    points = np.random.default_rng(0).normal(size=(400, 4)) + np.diag([9, 9, 9, 60])[blob]
    ids = [f"<script>{row}" for row in range(400)]
    pool = pd.DataFrame(points, columns=list("abcd")).assign(id=ids, note=HOSTILE)
    study = Study.create(
        tmp_path_factory.mktemp("report") / "<b>study", pool, keep=["note"], scale="none"
    )
    truth = dict(zip(ids, np.array(["cat", "猫", HOSTILE, None], object)[blob], strict=True))
    study.label({key: truth[key] for key in ids[:120] if truth[key]} | {ids[0]: "猫"})
    for _ in range(2):
        study.label({key: truth[key] for key in study.select(12, audit=1)["id"] if truth[key]})
    study.select(12, audit=0.5)
    return study


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    """The same of numbers, with a slip in the first."""
    points = np.random.default_rng(0).normal(size=(400, 2))
    truth = 20_000 + 100 * points[:, 0] + np.random.default_rng(1).normal(size=400)
    study = Study.create(tmp_path_factory.mktemp("report") / "<b>study", points, task="regress")
    study.label(dict(enumerate(truth[:100])) | {0: truth[0] + 300})
    for _ in range(2):
        study.label({row: truth[row] for row in study.select(12, audit=1)["id"]})
    study.select(12, audit=0.5)
    return study
