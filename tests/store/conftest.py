import os
import shutil
from contextlib import ExitStack
from uuid import uuid4

import pytest

from dal import Study
from scripts.faulting import stores
from tests.study.samples import IDS, answers, small_pool


@pytest.fixture(scope="session")
def endpoint():
    if not shutil.which("weed") and not os.environ.get("DAL_TESTS_NEED_WEED"):
        pytest.skip(stores.NO_WEED)
    with stores.serving() as endpoint:
        yield endpoint


@pytest.fixture
def point_at():
    with ExitStack() as stack:
        yield lambda endpoint: stack.enter_context(stores.pointed_at(endpoint))


@pytest.fixture
def url(endpoint, point_at):
    point_at(endpoint)
    return f"s3://{stores.BUCKET}/{uuid4().hex}/study"


@pytest.fixture
def study(url):
    study = Study.create(url, small_pool()[:100], id_column="key")
    study.label(answers(IDS[:6]))
    return study
