import shutil
from pathlib import Path

import pytest

import cyclometry as cy


def test_a_table_that_another_program_holds_open_is_named(small_results, tmp_path, monkeypatch):
    folder = shutil.copytree(small_results.folder, tmp_path / "results")
    replace = Path.replace

    def as_on_windows(draft, target):
        if target.name == "samples.csv":
            raise PermissionError(13, "Access is denied", str(draft), None, str(target))
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(cy.ResultsError, match=r"samples\.csv cannot be replaced.*close it"):
            cy.reclassify(folder)
    assert cy.reclassify(folder).samples["cells"].tolist() == small_results.samples["cells"].tolist()


def test_a_table_that_the_experiment_lacks_is_not_called_damaged(small_results):
    with pytest.raises(cy.ResultsError, match=r"no table 'dose_response'.*cells, .*samples"):
        small_results.table("dose_response")
