import pytest

from dal import Study
from tests.study.samples import small_pool


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study", small_pool(), id_column="key")
