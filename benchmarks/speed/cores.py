"""Two workers on two cores against one on one, by the clock."""

from dataclasses import replace

from benchmarks import datasets
from benchmarks.printing import print_table
from benchmarks.speed import images, jobs
from benchmarks.speed.harness import options

_LARGE_PLATE_FIELDS = 384


def report_cores(bench):
    bench = replace(bench, watching=False)
    images.USUAL.write_plate(bench.data, plate := bench.fresh(), _LARGE_PLATE_FIELDS)
    inputs = {
        "96 wells of 4 fields of 1024² (simulated)": (plate, images.USUAL.settings),
        "`ht29-plate`, 120 fields of 512² (real)": (bench.data / datasets.PLATE, datasets.PLATE_SETTINGS),
        "Tumour stack (real)": (bench.data / datasets.TUMOUR, datasets.TUMOUR_SETTINGS),
    }

    def row(title, way, run):
        path, settings = inputs[title]
        one_s, two_s = (run(bench, path, settings | {"workers": n}, n).seconds for n in (1, 2))
        return [title, way, f"{one_s:.2f}", f"{two_s:.2f}", f"**{one_s / two_s:.2f}**"]

    ways = {"API": _through_api, "command": _through_command}
    header = ["Whole run", "Through", "One core, s", "Two cores, s", "Times faster"]
    print_table("Two cores", header, (row(title, way, ways[way]) for title in inputs for way in ways))


def _through_api(bench, path, settings, cores):
    return bench.job(jobs.runs, cores=cores, by_clock=True, plates=[path], settings=settings)[0]


def _through_command(bench, path, settings, cores):
    return bench.command("run", path, *options(settings), "--out", "NEW", cores=cores)
