"""Two workers on two cores against one on one, by the clock."""

from benchmarks import datasets
from benchmarks.printing import print_table
from benchmarks.speed import jobs
from benchmarks.speed.harness import options

_INPUTS = {
    "`ht29-plate`, 120 fields (real)": (datasets.PLATE, datasets.PLATE_SETTINGS),
    "Tumour stack (real)": (datasets.TUMOUR, datasets.TUMOUR_SETTINGS),
}


def report_cores(bench):
    def row(title, way, run):
        name, settings = _INPUTS[title]
        one_s, two_s = (run(bench, bench.data / name, settings | {"workers": n}, n).seconds for n in (1, 2))
        return [title, way, f"{one_s:.2f}", f"{two_s:.2f}", f"**{one_s / two_s:.2f}**"]

    ways = {"API": _through_api, "command": _through_command}
    header = ["Whole run", "Through", "One core, s", "Two cores, s", "Times faster"]
    print_table("Two cores", header, (row(title, way, ways[way]) for title in _INPUTS for way in ways))


def _through_api(bench, path, settings, cores):
    return bench.job(jobs.runs, cores=cores, by_clock=True, plates=[path], settings=settings)[0]


def _through_command(bench, path, settings, cores):
    return bench.command("run", path, *options(settings), "--out", "NEW", cores=cores)
