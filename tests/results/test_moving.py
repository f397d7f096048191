import json
import shutil
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import cyclometry as cy
from cyclometry.errors import InputError, ResultsError
from cyclometry.results.moving import missing_inputs, relocate
from cyclometry.simulation import Optics, simulate_scene
from cyclometry.simulation.demo import write_scene


def write_plate(folder, seed):
    folder.mkdir()
    for number, well in enumerate(("B02", "B03")):
        write_scene(
            folder / f"{well}.ome.tif", simulate_scene((128, 128), (0.9, 0.9), cells=12, seed=seed + number)
        )
    return folder


@pytest.mark.parametrize("by_file", [False, True])
def test_moved_images_are_taken_only_if_they_are_the_same(tmp_path, by_file):
    plate = write_plate(tmp_path / "plate", seed=0)
    inputs = [plate / "B02.ome.tif"] if by_file else plate
    first = cy.run(inputs, tmp_path / "out", segmenter="basins", workers=1)
    field = first.record.fields[0].field
    pixels = first.pixels(field)["dna"]
    shutil.copytree(plate, tmp_path / "new µ place", copy_function=shutil.copyfile)
    shutil.rmtree(plate)

    assert missing_inputs(first.record) == first.record.inputs
    with pytest.raises(ResultsError, match="--images"):
        cy.open_results(first.folder).pixels(field)
    with pytest.raises(InputError, match="same names and pixels"):
        relocate(first.folder, write_plate(tmp_path / "another plate", seed=5))
    with pytest.raises(InputError, match="does not exist"):
        relocate(first.folder, tmp_path / "nowhere")

    relocate(first.folder, tmp_path / "new µ place")
    found = cy.open_results(first.folder)
    assert not missing_inputs(found.record)
    assert np.array_equal(found.pixels(field)["dna"], pixels)


def test_a_cut_through_a_stack_shows_the_registered_reporter(tmp_path):
    optics = Optics(shift_um={"geminin": (0, 2.7, -1.8)})
    roles = ("histone", "geminin", "cdt1")
    scene = simulate_scene((12, 96, 96), (2, 0.9, 0.9), cells=20, roles=roles, optics=optics, seed=1)
    write_scene(tmp_path / "stack.ome.tif", scene)
    results = cy.run(tmp_path / "stack.ome.tif", tmp_path / "out", fucci="sa", segmenter="basins", workers=1)
    (field,) = results.record.fields
    assert np.abs(field.shifts["geminin"]).max() > 2
    cut = (slice(None), slice(40, 41), slice(10, 80))
    assert np.array_equal(
        results.pixels(field.field, cut)["geminin"], results.pixels(field.field)["geminin"][cut]
    )


def test_a_folder_made_on_windows_finds_its_sheet_and_its_images_anywhere(tmp_path):
    plate = write_plate(tmp_path / "plate", seed=0)
    (tmp_path / "map.csv").write_text("well,treatment\nB02,DMSO\nB03,drug\n")
    first = cy.run(plate, tmp_path / "out", samples=tmp_path / "map.csv", segmenter="basins", workers=1)

    def on_windows(path):
        return str(PureWindowsPath("Q:/lab", Path(path).relative_to(tmp_path)))

    record = json.loads((first.folder / "run.json").read_bytes())
    record["inputs"] = [on_windows(plate)]
    record["settings"]["samples"] = on_windows(tmp_path / "map.csv")
    for field in record["fields"]:
        field["files"] = on_windows(field["files"])
    (first.folder / "run.json").write_text(json.dumps(record))

    assert cy.reclassify(first.folder).samples["treatment"].tolist() == ["DMSO", "drug"]
    assert not missing_inputs(relocate(first.folder, plate).record)
