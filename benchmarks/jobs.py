"""The work that is timed. Each job gets a process of its own, so that its peak memory is its own.

A job prepares, warms up, and returns the call to time. Imports are inside the jobs because the peers'
interpreter has no cyclometry.
"""

import json
import os
import sys
import time
from itertools import count
from pathlib import Path

from benchmarks import datasets

_FIELD_PX = 1024
_TUMOUR_DIAMETER_UM = 14.0


def write_inputs(data, work, fields):
    """Each kind of field as a folder of wells, and one array of each kind for the peers."""
    import numpy as np
    import tifffile

    from cyclometry.simulation import Look, Optics, simulate_scene

    def simulated(index):
        look, optics = Look(diameter_um=14), Optics(shading=0.2)
        scene = simulate_scene((_FIELD_PX, _FIELD_PX), cells=400, look=look, optics=optics, seed=index)
        return scene.channels["dna"][0]

    def real(index):
        paths = sorted((data / "rpe1-edu" / "images").iterdir())
        turns, which = divmod(index, len(paths))
        return np.rot90(tifffile.imread(paths[which])[0, :_FIELD_PX, :_FIELD_PX], turns)

    for kind, make in (("simulated", simulated), ("real", real)):
        (work / kind).mkdir()
        for index in range(fields):
            tifffile.imwrite(work / kind / f"plate_B{index // 4 + 1:02}_s{index % 4 + 1}.tif", make(index))
        np.save(work / f"{kind}.npy", make(0))
    np.save(work / "tumour.npy", tifffile.imread(data / datasets.TUMOUR)[:, 0])
    return lambda: None


def run_tumour(data, work, method):
    return _runs(work, lambda out: datasets.run_tumour(data, out, segmenter=method, workers=1))


def run_plate(data, work, method, workers):
    def run(out, **settings):
        return datasets.run_plate(data, out, segmenter=method, workers=workers, **settings)

    return _runs(work, run, wells=("A01", "A02"))


def run_fields(data, work, method, kind, pixel_um, wells):
    import cyclometry

    def run(out, wells=wells):
        settings = {"channels": {"dna": 1}, "pixel_size_um": pixel_um, "segmenter": method, "workers": 1}
        return cyclometry.run(work / kind, out=out, wells=tuple(wells), **settings)

    return _runs(work, run, wells=wells[:1])


def segment(data, work, method, kind, spacing_um):
    import cyclometry

    image = _load(work, kind)
    return _warmed(lambda: cyclometry.segment(image, spacing_um=tuple(spacing_um), method=method))


def outline(data, work, method, kind, spacing_um):
    """Segmenting as a run does it, with the nuclear diameter already estimated."""
    import numpy as np

    from cyclometry.segmentation import choice
    from cyclometry.settings import Outlining

    image = np.array(_load(work, kind), np.float32, ndmin=3)
    spacing_um = (spacing_um[0], *spacing_um[-2:])
    plan = choice.calibrate_outlines([image], spacing_um, Outlining(segmenter=method))
    return _warmed(lambda: choice.outline(image, spacing_um, plan))


def script_fields(data, work, kind, diameter_px, well):
    import tifffile

    from benchmarks.peers.skimage_script import analyse_field

    images = [tifffile.imread(path) for path in (work / kind).glob(f"*_{well}_*")]
    return _warmed(lambda: [analyse_field(image, diameter_px) for image in images])


def script_tumour(data, work):
    from benchmarks.peers.skimage_script import analyse_stack

    stack = _load(work, "tumour")
    analyse_stack(stack[:12, :128, :128], datasets.TUMOUR_SPACING_UM, _TUMOUR_DIAMETER_UM)
    return lambda: analyse_stack(stack, datasets.TUMOUR_SPACING_UM, _TUMOUR_DIAMETER_UM)


def stardist(data, work, kind, spacing_um):
    """Of a stack, only a quarter."""
    from benchmarks.peers import networks

    image = _load(work, kind)
    if image.ndim == 3:
        image = image[:, : image.shape[1] // 2, : image.shape[2] // 2]
    return networks.stardist(image, spacing_um)


def cellpose(data, work, kind):
    from benchmarks.peers import networks

    return networks.cellpose(_load(work, kind))


def _load(work, kind):
    import numpy as np

    return np.load(work / f"{kind}.npy")


def _warmed(call):
    call()
    return call


def _runs(work, run, **warm_up_settings):
    """Every run gets a new folder, since in an old one it would resume."""
    folders = (work / f"results-{os.getpid()}-{number}" for number in count())
    run(next(folders), **warm_up_settings)
    return lambda: run(next(folders))


def _cpu_seconds():
    """Of this process, and of any workers that it has started and ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _peak_mb():
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main(request):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-request["cores"] :])
    work = Path(request["work"])
    call = globals()[request["job"]](Path(request["data"]), work, **request["arguments"])
    cpu_s, wall_s = [], []
    while not wall_s or (len(wall_s) < request["repeats"] and sum(wall_s) < request["enough_s"]):
        cpu_start, wall_start = _cpu_seconds(), time.perf_counter()
        call()
        cpu_s.append(_cpu_seconds() - cpu_start)
        wall_s.append(time.perf_counter() - wall_start)
    cost = {"cpu_s": min(cpu_s), "wall_s": min(wall_s), "peak_mb": _peak_mb()}
    (work / "cost.json").write_text(json.dumps(cost), encoding="utf-8")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
