import os
import tempfile

from dal.store.scratch import scratch_folder


def test_only_an_old_folder_that_nobody_holds_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as held:
        killed, young = (held.parent.with_suffix(suffix) for suffix in (".killed", ".young"))
        for folder in (killed, young, foreign := tmp_path / "dal-other"):
            (folder / "files").mkdir(parents=True)
        for folder in (held.parent, killed, foreign):
            os.utime(folder, (0, 0))
        with scratch_folder():
            pass
        assert set(tmp_path.iterdir()) == {held.parent, young, foreign}
