"""The work that is timed inside a process, without start-up: each job warms up, then yields the calls to time.

Imports are inside the jobs, because the peers' interpreters have no cyclometry. CellProfiler's is Python 3.9.
"""

import json
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

_ENOUGH_S = 3.0


def runs(work, plates, settings):
    """A whole run of each plate, from its files to its report."""
    import cyclometry

    folders = (work / str(number) for number in count())

    def run(plate):
        results = cyclometry.run(plate, next(folders), workers=1, **settings)
        if results.failed:
            sys.exit(f"Fields failed: {results.failed}")
        return results.record.fields[0].nuclei

    run(plates[0])
    for plate in plates:
        yield partial(run, plate)


def run_by_stage(work, plate, warm_up, settings):
    """Reading the pixels with tifffile alone; then a run, which returns the seconds of each stage."""
    import tifffile

    from benchmarks.speed.stage_clock import StageClock

    def read():
        for path in Path(plate).iterdir():
            tifffile.imread(path, maxworkers=1)

    clock = StageClock()
    _, run = runs(work, [warm_up, plate], settings)

    def staged():
        clock.reset()
        return run(), clock.seconds()

    yield read
    yield staged


def segmenting(work, image, spacing_um):
    """As a run does it, with the nuclear diameter already estimated; and with that estimate."""
    import numpy as np

    import cyclometry
    from cyclometry.segmentation import choice
    from cyclometry.settings import Outlining

    pixels = np.load(image)
    stack, voxel_um = np.array(pixels, np.float32, ndmin=3), (spacing_um[0], *spacing_um[-2:])
    plan = choice.calibrate_outlines([stack], voxel_um, Outlining())
    yield _warmed(partial(choice.outline, stack, voxel_um, plan))
    yield _warmed(partial(cyclometry.segment, pixels, spacing_um=tuple(spacing_um)))


def cellprofiler(work, image, diameter_px):
    import numpy as np

    from benchmarks.peers.cellprofiler_modules import analyse_field

    pixels = np.load(image)
    scaled = (pixels / pixels.max()).astype(np.float32)
    analyse_field(scaled[:256, :256], diameter_px)
    yield partial(analyse_field, scaled, diameter_px)


def script(work, image, spacing_um, diameter_um):
    import numpy as np

    from benchmarks.peers.skimage_script import analyse_stack

    stack = np.load(image)
    analyse_stack(stack[:12, :128, :128], spacing_um, diameter_um)
    yield lambda: len(analyse_stack(stack, spacing_um, diameter_um)["label"])


def networks(work, field, stack, spacing_um):
    """Cellpose and StarDist on a field, and StarDist on a quarter of a stack."""
    import numpy as np

    from benchmarks.peers.networks import cellpose, stardist

    field, stack = np.load(field), np.load(stack)
    yield cellpose(field)
    yield stardist(field, None)
    yield stardist(stack[:, : stack.shape[1] // 2, : stack.shape[2] // 2], spacing_um)


def fastest(attempt, repeats):
    """The (seconds, outcome) of the fastest attempt. Once they have taken a few seconds, no more are made."""
    made = [attempt()]
    while len(made) < repeats and sum(seconds for seconds, _ in made) < _ENOUGH_S:
        made.append(attempt())
    return min(made, key=lambda pair: pair[0])


def _warmed(call):
    call()
    return call


def _timed(call):
    began = time.process_time()
    outcome = call()
    return time.process_time() - began, outcome


def main(work, request):
    calls = globals()[request["job"]](work, **request["arguments"])
    timed = [fastest(partial(_timed, call), request["repeats"]) for call in calls]
    # Arrays and tables, which nobody reads, become null.
    (work / "timed.json").write_text(json.dumps(timed, default=lambda _: None), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
