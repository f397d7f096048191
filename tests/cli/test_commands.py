import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from cyclometry.cli import main


def command(*words):
    return main([str(word) for word in words])


@pytest.fixture
def files(tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", np.zeros((40, 40), np.uint16))
    tifffile.imwrite(tmp_path / "unnamed.tif", np.zeros((2, 40, 40), np.uint16), photometric="minisblack")
    (tmp_path / "notes.tif").write_text("not an image")
    (tmp_path / "empty").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        ("plain.tif", "--pixel-size"),
        ("plain.tif --pixel-size 1 --channel dna=DAPI", "DAPI"),
        ("plain.tif --pixel-size 1 --channel dna", "dna=1"),
        ("plain.tif --pixel-size 0", "greater than 0"),
        ("unnamed.tif --pixel-size 1", "--axes"),
        ("unnamed.tif --pixel-size 1 --axes CYX --channel geminin=1 --channel cdt1=2", "--fucci"),
        ("empty --pixel-size 1", "empty"),
        ("notes.tif --pixel-size 1", "notes.tif"),
        ("absent --pixel-size 1", "absent"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(files, capsys, words, way_out):
    name, *options = words.split()
    assert command("run", files / name, *options, "--out", files / "out") == 2
    error = capsys.readouterr().err
    assert way_out in error
    assert error.count("Error:") == 1
    assert not (files / "out").exists()


def test_a_run_says_what_it_took_and_what_it_found(small_plate, tmp_path, capsys):
    assert command("run", small_plate, "--wells", "b2,C03", "--out", tmp_path) == 0
    printed = capsys.readouterr().out
    assert "dna = channel 1 (DAPI)" in printed
    assert "in 2 samples" in printed
    assert command("classify", tmp_path) == 0


def test_a_failed_field_shows_in_the_exit_status(small_plate, tmp_path, capsys):
    plate = shutil.copytree(small_plate, tmp_path / "plate")
    (plate / "plate_B02_s2.ome.tif").write_bytes(b"II*\0")
    assert command("run", plate, "--wells", "B02", "--out", tmp_path / "out") == 1
    assert "plate_B02_s2" in capsys.readouterr().out


def test_segment_writes_labels_and_never_over_its_image(small_plate, tmp_path):
    image = shutil.copy(small_plate / "plate_B02_s1.ome.tif", tmp_path)
    assert command("segment", image, "--out", tmp_path / "labels.tif") == 0
    assert 80 < tifffile.imread(tmp_path / "labels.tif").max() < 105
    assert command("segment", image, "--out", image) == 2


def test_help_loads_no_heavy_library():
    script = "import sys; from cyclometry.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert not {b"numpy", b"pandas", b"numba", b"pydantic"} & set(loaded)


def test_the_demo_says_that_it_is_simulated_and_ends_in_reports(tmp_path, capsys):
    assert command("demo", "--out", tmp_path) == 0
    assert "simulated" in capsys.readouterr().out
    for name in ("plate", "tumour"):
        assert "Simulated" in (tmp_path / name / "report.html").read_text(encoding="utf-8")
