import numpy as np
import pytest

import cyclometry as cy
from cyclometry.learning.scores import overlaps, pooled_f1
from cyclometry.simulation import simulate_scene
from cyclometry.simulation.demo import write_scene


@pytest.mark.parametrize(
    ("shape", "cells", "megavoxels"), [((700, 800), 550, 0.15), ((70, 170, 170), 300, 1.0)]
)
def test_blocks_give_the_nuclei_of_the_whole_field_once_each(tmp_path, shape, cells, megavoxels):
    scene = simulate_scene(shape, (2.0, 0.9, 0.9)[-len(shape) :], cells=cells, seed=1)
    image = tmp_path / "large.ome.tif"
    write_scene(image, scene)
    whole = cy.run(image, tmp_path / "whole", diameter_um=scene.diameter_um)
    cut = cy.run(image, tmp_path / "cut", diameter_um=scene.diameter_um, block_megavoxels=megavoxels)

    (field,) = (field.field for field in cut.record.fields)
    labels = cut.labels(field)
    assert pooled_f1([overlaps(whole.labels(field), labels)], 0.5) >= 0.99
    numbers, sizes = np.unique(labels[labels > 0], return_counts=True)
    assert numbers.tolist() == cut.cells["label"].tolist()
    measured = cut.cells["area_um2" if len(shape) == 2 else "volume_um3"] / np.prod(
        scene.spacing_um[-len(shape) :]
    )
    assert np.median(np.abs(measured / sizes - 1)) < 1e-4
    assert cut.samples["cells"][0] == pytest.approx(whole.samples["cells"][0], rel=0.02)
    assert cut.thumbnails(field, [1, len(numbers)]).outlines.any(axis=(1, 2)).all()
    assert not list((tmp_path / "cut" / "fields").glob("*block*"))
