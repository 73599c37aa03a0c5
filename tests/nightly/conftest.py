import pytest

from tests.nightly.sites import Site


@pytest.fixture
def whole_site(tmp_path, capsys):
    return Site(tmp_path, capsys)


@pytest.fixture
def site(whole_site, monkeypatch):
    """Without the predictions and the report, which take most of a small night."""
    monkeypatch.setattr("dal.nightly.night.Night._write_standing", lambda *_: None)
    return whole_site
