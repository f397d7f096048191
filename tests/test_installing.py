"""What a user installs is complete, and runs whatever the computer's console and locale."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import cyclometry as cy

ROOT = Path(__file__).parents[1]
SHIPPED = {
    ".py",
    ".typed",
    ".onnx",
    ".sha256",
    ".npz",
    ".md",
    ".html",
    ".css",
    ".js",
    ".gz",
    ".LICENSE",
    ".yaml",
}

C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
COMPUTERS = {
    "cp1252 console": {"PYTHONIOENCODING": "cp1252"},
    "ascii console": {"PYTHONIOENCODING": "ascii"},
    "C locale": C_LOCALE,
}
# PYTHONWARNINGS cannot match a package's submodules.
COMMAND = (
    "import warnings; warnings.filterwarnings('error', category=EncodingWarning, module='cyclometry'); "
    "from cyclometry.cli import console_script; console_script()"
)


def test_the_wheel_holds_every_file_of_the_package_and_nothing_stray(tmp_path):
    [path] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(path) as wheel:
        names = set(wheel.namelist())
        about = f"cyclometry-{cy.__version__}.dist-info/"
        entry_points = wheel.read(f"{about}entry_points.txt").decode()
    package = {name for name in names if not name.startswith(about)}
    sources = [file for file in (ROOT / "src").rglob("[!.]*.*") if "__pycache__" not in file.parts]
    assert package == {file.relative_to(ROOT / "src").as_posix() for file in sources}
    assert {Path(name).suffix for name in package} == SHIPPED
    assert f"{about}licenses/LICENSE" in names
    assert "cyclometry = cyclometry.cli:console_script" in entry_points
    assert "cyclometry = cyclometry.napari:napari.yaml" in entry_points


@pytest.mark.parametrize("computer", COMPUTERS)
def test_the_command_needs_no_utf8_console_or_locale(computer, small_plate, tmp_path):
    folder = tmp_path / "Zoë's essai 5 µM"
    (folder / "plaque é").mkdir(parents=True)
    for well in ("B02", "B03"):
        shutil.copy(small_plate / f"plate_{well}_s1.ome.tif", folder / "plaque é" / f"µ é_{well}_s1.ome.tif")
    sheet = "well,treatment,dose\nB02,témoin,0\nB03,TGF-β,2 µM\n"
    (folder / "plan µ.csv").write_text(sheet, encoding="utf-8")
    environment = os.environ | {"PYTHONWARNDEFAULTENCODING": "1"} | COMPUTERS[computer]

    def command(*words, status=0):
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, *words], cwd=folder, env=environment, capture_output=True
        )
        assert (done.returncode, b"Traceback" in done.stderr) == (status, False), done.stderr.decode(
            "latin-1"
        )
        return done.stdout + done.stderr

    given = ["plaque é", "--samples", "plan µ.csv"]
    assert b"--pixel-size" in command("run", "--help")
    assert b"2 fields" in command("inspect", *given)
    assert b"Error: " in command("run", "absent γ", "--out", "résultats", status=2)
    assert b"report.html" in command("run", *given, "--control", "treatment=témoin", "--out", "résultats")
    results = cy.open_results(folder / "résultats")
    assert results.samples["treatment"].tolist() == ["témoin", "TGF-β"]
    assert results.samples["cells"].min() > 50
    assert "TGF-β" in results.report.read_text(encoding="utf-8")
    assert results.pixels(results.cells["field"].iloc[0])["dna"].any()
