"""Speed beside other tools, on one core each, without start-up or compilation."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.printing import print_table

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_ENOUGH_S = 8.0
"""A job is not repeated once it has been timed for this long."""
_WELLS = ("B01", "B02", "B03", "B04", "B05", "B06")
_FIELDS_PER_WELL = 4


class FieldKind(NamedTuple):
    title: str
    pixel_um: float
    diameter_px: float


_FIELD_KINDS = {
    "simulated": FieldKind("simulated field, 400 nuclei", 0.65, 24),
    "real": FieldKind("rpe1-edu field", 1.2, 12),
}


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    method: str
    repeats: int

    def time(self, job, *, python=sys.executable, cores=1, **arguments):
        request = {"job": job, "arguments": arguments, "data": str(self.data), "work": str(self.work)}
        request |= {"cores": cores, "repeats": self.repeats, "enough_s": _ENOUGH_S}
        finished = subprocess.run(
            [python, "-m", "benchmarks.jobs", json.dumps(request)],
            cwd=Path(__file__).parents[1],
            env=os.environ | dict.fromkeys(_THREAD_VARIABLES, "1"),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            sys.exit(f"The job {job} failed in {python}:\n{finished.stderr}")
        return Cost(**json.loads((self.work / "cost.json").read_text(encoding="utf-8")))


def tumour_rows(bench):
    ours, script = bench.time("run_tumour", method=bench.method), bench.time("script_tumour")
    yield _versus("tumour stack, whole run", ours.cpu_s, ours, script)


def field_rows(bench):
    for kind, (title, pixel_um, diameter_px) in _FIELD_KINDS.items():
        short, long = (
            bench.time("run_fields", method=bench.method, kind=kind, pixel_um=pixel_um, wells=wells)
            for wells in (_WELLS[:2], _WELLS)
        )
        script = bench.time("script_fields", kind=kind, diameter_px=diameter_px, well=_WELLS[0])
        script = replace(script, cpu_s=script.cpu_s / _FIELDS_PER_WELL)
        fields, further = _FIELDS_PER_WELL * len(_WELLS), _FIELDS_PER_WELL * len(_WELLS[2:])
        yield _versus(f"{title}: a run of {fields}, per field", long.cpu_s / fields, long, script)
        yield _versus(f"{title}: each further field", (long.cpu_s - short.cpu_s) / further, long, script)


def worker_rows(bench):
    one, two = (bench.time("run_plate", method=bench.method, workers=n, cores=n) for n in (1, 2))
    for workers, cost in ((1, one), (2, two)):
        speed_up = one.wall_s / cost.wall_s
        yield [workers, f"{cost.wall_s:.1f}", f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}", f"{speed_up:.2f}"]


def network_rows(bench, python):
    images = {kind: (title, (pixel_um, pixel_um)) for kind, (title, pixel_um, _) in _FIELD_KINDS.items()}
    images["tumour"] = ("tumour stack, histone", datasets.TUMOUR_SPACING_UM)
    for kind, (title, spacing_um) in images.items():
        image = {"kind": kind, "spacing_um": spacing_um}
        ours = [bench.time(job, method=bench.method, **image).cpu_s for job in ("outline", "segment")]
        peers = {}
        if python and kind == "tumour":
            peers["StarDist 3D"] = 4 * bench.time("stardist", python=python, **image).cpu_s
        elif python:
            peers["StarDist"] = bench.time("stardist", python=python, **image).cpu_s
            peers["Cellpose 3"] = bench.time("cellpose", python=python, kind=kind).cpu_s
        ours_text = "{:.3f} ({:.3f})".format(*ours)
        for peer, seconds in peers.items():
            yield [
                title,
                ours_text,
                peer,
                f"{seconds:.2f}",
                f"{seconds / ours[0]:.1f} ({seconds / ours[1]:.1f})",
            ]
        if not peers:
            yield [title, ours_text, "needs --peers-python", "", ""]


def _versus(title, seconds, ours, script):
    memory = f"{ours.peak_mb:.0f} / {script.peak_mb:.0f}"
    return [title, f"{seconds:.3f}", f"{script.cpu_s:.3f}", f"{script.cpu_s / seconds:.1f}", memory]


def main():
    parser = datasets.parser(__doc__, ("tumour", "field", "workers", "networks"))
    parser.add_argument("--method", default="auto", help="the segmenter")
    parser.add_argument("--peers-python", type=Path, help="an interpreter that has StarDist and Cellpose 3")
    parser.add_argument("--repeats", type=int, default=5, help="the fastest counts; long jobs run once")
    chosen = parser.parse_args()
    peers_python = chosen.peers_python and chosen.peers_python.absolute()
    if peers_python and not peers_python.is_file():
        parser.error(f"{peers_python} is not a file; pass the path of a Python interpreter")

    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with TemporaryDirectory() as work:
        bench = Bench(chosen.data, Path(work), chosen.method, chosen.repeats)
        bench.time("write_inputs", fields=_FIELDS_PER_WELL * len(_WELLS))
        versus = ["", "cyclometry, CPU s", "script, CPU s", "times faster", "peak MB, ours / script"]
        if "tumour" in chosen.parts:
            print_table("Three channels, against the script on one", versus, tumour_rows(bench))
        if "field" in chosen.parts:
            print_table("Fields of 1024 x 1024 pixels, against the script", versus, field_rows(bench))
        if "workers" in chosen.parts:
            header = ["workers", "wall s", "CPU s", "peak MB", "times faster"]
            print_table("The ht29 plate, one core per worker", header, worker_rows(bench))
        if "networks" in chosen.parts:
            title = "Segmenting alone (in brackets: with estimating the diameter from that one image)"
            header = ["", "cyclometry, CPU s", "peer", "its network alone, CPU s", "times faster"]
            print_table(title, header, network_rows(bench, peers_python))


if __name__ == "__main__":
    main()
