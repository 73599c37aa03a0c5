import os

from dal.store import Folder


def test_removing_a_folder_that_a_rival_still_writes_to_is_no_error(tmp_path, monkeypatch):
    attempt, rmdir = tmp_path / "attempt", os.rmdir
    attempt.mkdir()
    (attempt / "early").touch()

    def rmdir_too_late(*args, **options):
        (attempt / "late").touch()
        rmdir(*args, **options)

    with monkeypatch.context() as patched:
        patched.setattr(os, "rmdir", rmdir_too_late)
        Folder.at(attempt).remove()
    assert [path.name for path in attempt.iterdir()] == ["late"]
    Folder.at(attempt).remove()
    Folder.at(attempt).remove()
    assert not attempt.exists()
