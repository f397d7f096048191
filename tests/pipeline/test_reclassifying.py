import shutil

import pandas as pd
import pytest

import cyclometry as cy
from cyclometry.pipeline.reclassifying import reclassify
from cyclometry.simulation.tables import simulate_cells


@pytest.fixture
def out(small_results, tmp_path):
    return shutil.copytree(small_results.folder, tmp_path / "out")


def test_classifying_again_changes_nothing(small_results, out):
    pd.testing.assert_frame_equal(reclassify(out).cells, small_results.cells)


def test_a_corrected_plate_map_takes_effect_and_travels_with_the_folder(out, tmp_path):
    sheet = tmp_path / "map.csv"
    sheet.write_text("well,treatment\nB2,DMSO\nB3,DMSO\nC2,drug\nC3,typo\n")
    reclassify(out, samples=sheet)
    sheet.write_text(sheet.read_text().replace("typo", "drug"))
    assert reclassify(out).samples["treatment"].tolist() == ["DMSO", "DMSO", "drug", "drug"]
    sheet.unlink()
    assert reclassify(out).samples["treatment"].tolist() == ["DMSO", "DMSO", "drug", "drug"]


def test_the_users_gates_survive_and_apply(out):
    gates = out / "gates.toml"
    gates.write_text(
        gates.read_text("utf-8").replace("[set]\n", '[set]\nexclude_samples = ["B03"] # bubble\n'), "utf-8"
    )
    samples = reclassify(out).samples.set_index("sample")
    assert samples.loc["B03", "verdict"] == "failed"
    assert "# bubble" in gates.read_text("utf-8")


def test_folders_with_the_same_wells_join_as_plates(small_results, tmp_path):
    days = [shutil.copytree(small_results.folder, tmp_path / day) for day in ("day1", "day2")]
    joined = reclassify(days, tmp_path / "all")
    assert joined.samples["cells"].tolist() == 2 * small_results.samples["cells"].tolist()
    last = joined.cells.iloc[-1]
    assert joined.labels(last["field"]).max() == last["label"]
    assert joined.thumbnails(last["field"], [last["label"]]).outlines.any()


def test_a_table_keeps_its_row_order_and_can_be_classified_again(tmp_path):
    cells = simulate_cells(A01={"G1": 0.6, "S": 0.2, "G2": 0.2}, A02={"G1": 0.3, "G2": 0.7}, seed=1)
    table = cells.sample(frac=1, random_state=0).rename(
        columns={"sample": "well", "dna_total": "Hoechst sum"}
    )
    table[["well", "Hoechst sum"]].to_csv(tmp_path / "cells.csv", index=False)
    results = reclassify(tmp_path / "cells.csv", tmp_path / "out", channels={"dna": "Hoechst sum"})
    assert results.cells["sample"].tolist() == table["well"].tolist()
    assert results.samples.set_index("sample").loc["A02", "G2/M"] == pytest.approx(0.7, abs=0.06)
    assert reclassify(tmp_path / "out").cells["phase"].tolist() == results.cells["phase"].tolist()


def test_a_table_never_replaces_the_results_of_images(out, tmp_path):
    (tmp_path / "cells.csv").write_text("well,dna\nA1,10\nA1,20\n")
    with pytest.raises(cy.ResultsError, match="holds the results of"):
        reclassify(tmp_path / "cells.csv", out)
