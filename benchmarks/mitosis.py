"""Stages of mitosis: on labelled crops, against pH3 on a real plate, on fixed tissue, and on simulated MPM-2."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest.mock import patch

import cv2
import numpy as np
import pandas as pd

import cyclometry
from benchmarks import datasets, stage_crops, stage_mpm2
from benchmarks.printing import print_table
from cyclometry.measurement import table
from cyclometry.measurement.mitosis import measure_mitosis
from cyclometry.simulation import Look, simulate_scene
from cyclometry.statistics.counting import counted_rows

_CLEARLY_POSITIVE, _CLEARLY_NEGATIVE = 50, 13
"""Raw pH3, as the mean of 5 x 5 pixels at a nucleus's centre."""


def report_plate(data):
    with TemporaryDirectory() as folder:
        rows = plate_rows(datasets.run_plate(data, Path(folder, "results")))
    print_table("The ht29 plate with pH3 withheld", ["", "measured"], plate_figures(rows).items())


def plate_rows(results):
    """The measurements, with each row's sample and its raw pH3 in `reference`."""
    rows = results.features.assign(sample=results.cells["sample"], reference=np.nan)
    for field, members in rows.groupby("field", observed=True).indices.items():
        ph3 = cv2.blur(results.pixels(field)["ph3"][0].astype(np.float32), (5, 5))
        y, x = (np.rint(rows[axis].to_numpy()[members] / 1.3).astype(int) for axis in ("y_um", "x_um"))
        rows.iloc[members, -1] = ph3[y, x]
    return rows


def plate_figures(rows):
    withheld = rows.drop(columns=[name for name in rows if "ph3" in name])
    cells = cyclometry.classify(withheld).cells
    inside = ~cells["touches_border"]
    mitotic, positive = cells["phase"] == "M", cells["reference"] >= _CLEARLY_POSITIVE
    negative = cells["reference"] <= _CLEARLY_NEGATIVE
    counted = counted_rows(cells) & (cells["sample"] != "A04")
    by_well = (
        pd.DataFrame({"ours": mitotic, "ph3": positive})[counted]
        .groupby(cells["sample"], observed=True)
        .mean()
    )
    return {
        f"called M, of {(positive & inside).sum():,} clearly pH3-positive": f"{mitotic[positive & inside].mean():.1%}",
        f"called M, of {(negative & inside).sum():,} clearly negative": f"{mitotic[negative & inside].mean():.2%}",
        f"correlation of the mitotic index with pH3's, {len(by_well)} wells": f"{by_well.corr().iloc[0, 1]:.2f}",
        "mean mitotic index, and pH3's": " and ".join(f"{index:.1%}" for index in by_well.mean()),
    }


def report_fixed(data):
    """Each image is an experiment of its own, as it comes from its own preparation and objective."""
    folder, calls = data / "kromp2020", []
    for name in pd.read_csv(folder / "images.csv").query("split == 'test'")["file"]:
        image = cv2.imread(str(next((folder / "images").glob(f"{name}.*"))), cv2.IMREAD_UNCHANGED)
        rows = cyclometry.measure({"dna": image}, cyclometry.segment(image), (1.0, 1.0))
        calls.append(cyclometry.classify(rows).cells)
    cells = pd.concat(calls)
    phases = cells["phase"].astype(str)
    shares = [[f"called {name}", f"{(phases == name).mean():.2%}"] for name in ("M", "dead")]
    shares.append(
        ["of those in interphase, multinucleated or lobed", f"{cells['multinucleated'].mean():.1%}"]
    )
    print_table(f"The {len(phases):,} nuclei of the kromp2020 test images", ["", "measured"], shares)


def report_speed():
    scene = simulate_scene((1024, 1024), cells=400, look=Look(diameter_um=14), seed=1)
    seconds = []

    def timed(field):
        start = process_time()
        columns = measure_mitosis(field)
        seconds.append(process_time() - start)
        return columns

    with patch.object(table, "EXTRAS", (timed,)):
        for _ in range(12):
            table.measure_field(
                scene.channels, scene.labels, scene.channels["dna"].astype(np.float32), scene.spacing_um
            )
    figure = [["CPU seconds for stages, groups and micronuclei", f"{np.median(seconds[1:]):.3f}"]]
    print_table(
        f"A simulated field of 1024 x 1024 pixels with {len(scene.truth)} nuclei", ["", "measured"], figure
    )


def main():
    parser = datasets.parser(__doc__, ("crops", "plate", "fixed", "simulated", "synthetic", "speed"))
    parser.add_argument(
        "--fold-models", type=Path, help="from training.stages --folds 1 2 3, to cross-validate"
    )
    chosen = parser.parse_args()
    parts = {
        "crops": lambda: stage_crops.report_crops(chosen.data, chosen.fold_models),
        "plate": lambda: report_plate(chosen.data),
        "fixed": lambda: report_fixed(chosen.data),
        "simulated": stage_mpm2.report_simulated,
        "synthetic": lambda: stage_mpm2.report_real_chromatin(chosen.data),
        "speed": report_speed,
    }
    for part in chosen.parts:
        parts[part]()


if __name__ == "__main__":
    main()
