"""Size and interruption: killed runs, a whole screening plate, a volume larger than memory, crowded fields.

All images are simulated, since these figures are about time, memory and identity, not accuracy.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile

import cyclometry
from benchmarks.printing import print_table
from cyclometry.inputs.wells import well_name
from cyclometry.learning.scores import detection, overlaps
from cyclometry.simulation import Look, simulate_scene
from cyclometry.simulation.demo import write_scene

_DISTINCT_FIELDS = 9
_CAP_MB = 4000


def start(*words, **environment):
    command = [sys.executable, "-m", "cyclometry", "run", *map(str, words)]
    return psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)


def watch(process):
    """Seconds by the clock, and the peak of the memory of the process and its workers together, in MB."""
    began, peak = time.perf_counter(), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"The run ended with status {process.returncode}.")
    return time.perf_counter() - began, peak / 2**20


def write_plate(folder, wells, sites, side_px=1024):
    """A few distinct fields, linked under many names, so that a whole plate fits on a laptop's disk."""
    originals = [folder.with_name(f"field-{side_px}-{seed}.ome.tif") for seed in range(_DISTINCT_FIELDS)]
    for seed, path in enumerate(originals):
        if not path.exists():
            cells, roles = round(400 * (side_px / 1024) ** 2), ("dna", "edu", "ph3")
            write_scene(path, simulate_scene((side_px, side_px), cells=cells, roles=roles, seed=seed))
    folder.mkdir()
    for number, (well, site) in enumerate(product(range(wells), range(sites))):
        name = f"plate_{well_name(well // 24 + 1, well % 24 + 1)}_s{site + 1}.ome.tif"
        (folder / name).hardlink_to(originals[number % len(originals)])
    return folder


def tables(folder):
    return [(folder / name).read_bytes() for name in ("cells.csv", "samples.csv")]


def kill_rows(work):
    plate = write_plate(work / "small", wells=24, sites=4, side_px=512)
    seconds, _ = watch(start(plate, "--out", work / "whole", "--workers", 1))
    watch(start(plate, "--out", work / "two", "--workers", 2))
    yield ["two workers against one", tables(work / "two") == tables(work / "whole")]
    moments, same, folders = random.Random(0), 0, 0
    # Four kills into each folder, so that resumed runs are killed too.
    for folders in range(1, 6):
        out = work / f"killed-{folders}"
        for _ in range(4):
            process = start(plate, "--out", out)
            time.sleep(moments.uniform(0.05, 0.55) * seconds)
            process.kill()
            process.wait()
        watch(start(plate, "--out", out))
        same += tables(out) == tables(work / "whole")
    yield [f"killed at {4 * folders} random moments, and resumed", f"{same} of {folders} folders"]


def plate_rows(work):
    first = None
    for wells in (38, 384):
        plate = write_plate(work / f"plate-{wells}", wells, sites=9)
        seconds, peak_mb = watch(start(plate, "--out", work / f"results-{wells}"))
        per_field = seconds / (9 * wells)
        first = first or per_field
        cells = cyclometry.open_results(work / f"results-{wells}").samples["cells"].sum()
        yield [9 * wells, f"{cells:,}", f"{seconds:.0f}", f"{peak_mb:.0f}", f"{10 * per_field / first:.1f}"]


def volume_rows(work):
    scene = simulate_scene((50, 512, 512), (2, 0.5, 0.5), cells=700, arrangement="tissue", seed=0)
    write_scene(work / "fits.ome.tif", scene)
    whole = cyclometry.run(work / "fits.ome.tif", work / "fits-whole")
    (field,) = whole.record.fields
    cut = cyclometry.run(
        work / "fits.ome.tif", work / "fits-cut", block_megavoxels=4, diameter_um=field.diameter_um
    )
    found = detection([overlaps(whole.labels(field.field), cut.labels(field.field))], 0.5)
    yield [
        "512 x 512 x 50, blocks of 4 megavoxels",
        f"{found.matched} match, of {found.true} whole and {found.found} in blocks",
    ]

    stack = scene.channels["dna"]
    planes = (
        np.pad(plane, (0, 1536), mode="symmetric")
        for plane in np.pad(stack, [(0, 150), (0, 0), (0, 0)], "symmetric")
    )
    path = work / "huge.tif"
    tifffile.imwrite(path, planes, shape=(200, 2048, 2048), dtype=stack.dtype, metadata={"axes": "ZYX"})
    options = ("--channel", "dna=1", "--pixel-size", 0.5, "--z-step", 2, "--out", work / "huge")
    seconds, peak_mb = watch(start(path, *options, SLURM_MEM_PER_NODE=str(_CAP_MB)))
    nuclei = len(cyclometry.open_results(work / "huge").cells)
    yield [
        f"2048 x 2048 x 200, allowed {_CAP_MB} MB",
        f"{nuclei:,} nuclei, {seconds:.0f} s, peak {peak_mb:.0f} MB",
    ]


def crowding_rows(work):
    look = Look(diameter_um=7.8, separation=1.15)
    dense = simulate_scene((1024, 1024), cells=3200, arrangement="sheet", look=look, seed=0).channels["dna"][
        0
    ]
    usual = simulate_scene((1024, 1024), cells=400, seed=0).channels["dna"][0]
    y, x = np.ogrid[-1024:1024, -1024:1024]
    blob = np.random.default_rng(0).poisson(100 + 900 * (np.hypot(y, x) < 950)).astype(np.uint16)
    first = None
    for name, pixels in (
        ("usual", np.tile(usual, (2, 2))),
        ("crowded", np.tile(dense, (4, 4))),
        ("one blob", blob),
    ):
        tifffile.imwrite(work / f"{name}.tif", pixels)
        for attempt in ("warm", "timed"):
            began = time.process_time()
            settings = {"channels": {"dna": 1}, "pixel_size_um": 0.65, "workers": 1}
            results = cyclometry.run(work / f"{name}.tif", work / f"{name}-{attempt}", **settings)
        per_megapixel = (time.process_time() - began) / pixels.size * 1e6
        first = first or per_megapixel
        yield [name, f"{len(results.cells):,}", f"{per_megapixel:.3f}", f"{per_megapixel / first:.1f}"]


PARTS = {
    "kills": (kill_rows, ["", "tables identical to an uninterrupted run's"]),
    "plate": (
        plate_rows,
        ["fields of 1024², 3 channels", "cells", "s", "peak MB", "time for 10 times the fields"],
    ),
    "volume": (volume_rows, ["volume", ""]),
    "crowding": (crowding_rows, ["field", "nuclei", "CPU s per megapixel", "against the usual"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for part in parser.parse_args().parts:
        rows, header = PARTS[part]
        with TemporaryDirectory() as work:
            print_table(part.capitalize(), header, rows(Path(work)))


if __name__ == "__main__":
    main()
