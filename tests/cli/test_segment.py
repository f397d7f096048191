import cv2
import numpy as np
import tifffile

import cyclometry as cy
from cyclometry.cli import main
from cyclometry.simulation import simulate_scene


def test_a_png_is_outlined_without_a_pixel_size_and_its_labels_claim_none(tmp_path):
    pixels = simulate_scene((160, 160), (0.9, 0.9), cells=15).channels["dna"][0]
    image, out = tmp_path / "nuclei.png", tmp_path / "labels.tif"
    cv2.imwrite(str(image), pixels)
    assert main(["segment", str(image), "--out", str(out)]) == 0
    assert np.array_equal(tifffile.imread(out), cy.segment(pixels))
    assert cy.read(out).spacing_um is None
    assert main(["segment", str(image), "--out", str(out), "--diameter", "12"]) == 2


def test_a_pixel_size_in_nanometres_is_questioned(small_plate, tmp_path, capsys):
    command = ["segment", str(small_plate / "plate_B02_s1.ome.tif"), "--out", str(tmp_path / "labels.tif")]
    for size, is_questioned in (("0.9", False), ("900", True)):
        assert main([*command, "--pixel-size", size]) == 0
        assert ("check the channel and --pixel-size" in capsys.readouterr().out) == is_questioned
