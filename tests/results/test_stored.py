"""What an earlier release stored opens whole. `stored/` has one folder for each format version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cyclometry as cy
from cyclometry.results.placing import place_annotations
from cyclometry.results.record import FORMAT_VERSION
from cyclometry.segmentation.merging import load_merge_model


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / f"version-{request.param}", tmp_path / "stored")


def test_results_open_with_their_tables_labels_and_annotations(stored):
    results = cy.open_results(stored / "results")
    assert results.samples["treatment"].tolist() == ["DMSO", "drug"]
    assert results.cells["phase"].tolist() == pd.read_csv(stored / "results" / "cells.csv")["phase"].tolist()
    assert len(results.features) == len(results.cells) > 100
    for field, cells in results.cells.groupby("field", observed=True):
        assert np.unique(results.labels(field))[1:].tolist() == cells["label"].tolist()
    placed = place_annotations(results)
    assert len(placed.rows("state")) == len(pd.read_csv(stored / "results" / "annotations.csv"))


def test_results_are_classified_again_without_their_images(stored):
    before = cy.open_results(stored / "results").cells["phase"].astype(str)
    again = cy.reclassify(stored / "results")
    assert again.samples["control"].tolist() == [True, False]
    assert (again.cells["phase"].astype(str) == before).mean() > 0.8
    assert again.report.is_file()


@pytest.mark.parametrize("method", ["forests", "svm"])
def test_a_state_model_still_gives_its_calls(stored, method):
    labels = pd.read_csv(stored / "results" / "annotations.csv")
    cells = cy.reclassify(stored / "results", state_model=stored / f"states-{method}.npz").cells
    called = labels.merge(cells.astype({"field": str}), on=["field", "label"])
    assert (called["state"] == called["phase"].astype(str)).mean() > 0.8


def test_a_merge_model_still_tells_its_two_classes_apart(stored):
    model = load_merge_model(stored / "merge.npz")
    rows = np.repeat([[0.0], [5.0]], len(model.features), axis=1)
    assert model.probabilities(rows).argmax(axis=1).tolist() == [0, 1]


def test_results_from_a_later_release_ask_for_an_upgrade(stored):
    record = stored / "results" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(cy.ResultsError, match="Upgrade"):
        cy.open_results(stored / "results")
