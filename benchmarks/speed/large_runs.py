"""A whole screening plate, a volume larger than memory, and runs that are killed. All images are simulated."""

import random
import time

import numpy as np
import tifffile

import cyclometry
from benchmarks.printing import print_table
from benchmarks.speed import images
from benchmarks.speed.harness import command_line, finish, options, start
from cyclometry.learning.scores import detection, overlaps
from cyclometry.simulation import simulate_scene
from cyclometry.simulation.demo import write_scene

_CORES = 2
_SITES = 9
_ALLOWED_MB = 4000
_KILLED_FOLDERS = 5
_KILLS_PER_FOLDER = 4
"""Several, so that resumed runs are killed too."""


def report_large_runs(bench):
    rows = (row for part in (_plates, _volumes, _kills) for row in part(bench))
    print_table("Large and interrupted runs", ["Simulated, on two cores", "Result"], rows)


def _plates(bench):
    for wells in (38, 384):
        plate, out = (
            images.MARKED.write_plate(bench.data, bench.fresh(), wells * _SITES, _SITES),
            bench.fresh(),
        )
        cost = finish(command_line("run", plate, *options(images.MARKED.settings), "--out", out), _CORES)
        cells = cyclometry.open_results(out).samples["cells"].sum()
        yield [
            f"{wells} wells: {wells * _SITES:,} fields of 1024² in three channels, {cells:,} cells",
            _spent(cost),
        ]


def _volumes(bench):
    scene = simulate_scene((50, 512, 512), (2, 0.5, 0.5), cells=700, arrangement="tissue", seed=0)
    stack, path, out = scene.channels["dna"], bench.fresh().with_suffix(".tif"), bench.fresh()
    planes = (
        np.pad(plane, (0, 1536), "symmetric")
        for plane in np.pad(stack, [(0, 150), (0, 0), (0, 0)], "symmetric")
    )
    tifffile.imwrite(path, planes, shape=(200, 2048, 2048), dtype=stack.dtype, metadata={"axes": "ZYX"})
    words = command_line("run", path, "--channel", "dna=1", "--pixel-size", 0.5, "--z-step", 2, "--out", out)
    cost = finish(words, _CORES, {"SLURM_MEM_PER_NODE": str(_ALLOWED_MB)})
    nuclei = len(cyclometry.open_results(out).cells)
    yield [
        f"A volume of 200 × 2048² with {nuclei:,} nuclei, told that it has {_ALLOWED_MB:,} MB",
        _spent(cost),
    ]

    write_scene(path := bench.fresh().with_suffix(".ome.tif"), scene)
    whole = cyclometry.run(path, bench.fresh())
    (field,) = whole.record.fields
    cut = cyclometry.run(path, bench.fresh(), block_megavoxels=4, diameter_um=field.diameter_um)
    found = detection([overlaps(whole.labels(field.field), cut.labels(field.field))], 0.5)
    yield [
        "A volume of 50 × 512², whole and in blocks",
        f"{found.matched} nuclei match, of {found.true} and {found.found}",
    ]


def _kills(bench):
    plate = images.MARKED.sized(512, 512).write_plate(bench.data, bench.fresh(), 96)
    run = command_line("run", plate, *options(images.MARKED.settings), "--out")
    one, two = bench.fresh(), bench.fresh()
    finish([*run, one, "--workers", 1], _CORES)
    seconds = finish([*run, two, "--workers", 2], _CORES).seconds
    yield [
        "Two workers against one",
        "identical tables" if _tables(two) == _tables(one) else "**different tables**",
    ]

    moments, same = random.Random(0), 0
    for _ in range(_KILLED_FOLDERS):
        out = bench.fresh()
        for _ in range(_KILLS_PER_FOLDER):
            process = start([*run, out], _CORES)
            time.sleep(moments.uniform(0.05, 0.55) * seconds)
            process.kill()
            process.wait()
        finish([*run, out], _CORES)
        same += _tables(out) == _tables(one)
    kills = _KILLED_FOLDERS * _KILLS_PER_FOLDER
    yield [
        f"Killed at {kills} random moments, and resumed",
        f"identical tables in {same} of {_KILLED_FOLDERS} folders",
    ]


def _tables(folder):
    return [(folder / name).read_bytes() for name in ("cells.csv", "samples.csv")]


def _spent(cost):
    return f"{cost.seconds:.0f} s, {cost.peak_mb:,.0f} MB"
