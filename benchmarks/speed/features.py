"""Each feature as a user meets it: through the command, start-up included, and through the API."""

import compileall
import os
import shutil
import sys
from pathlib import Path

import cyclometry
from benchmarks import datasets
from benchmarks.printing import print_table
from benchmarks.speed import images, jobs
from benchmarks.speed.harness import command_line, finish

_PLATE_SETTINGS = {"channels": {"dna": 1, "ph3": 2}, "pixel_size_um": 1.3}
_PLATE_OPTIONS = "--channel dna=1 --channel ph3=2 --pixel-size 1.3"
_TUMOUR_OPTIONS = " ".join(images.TUMOUR.options)
_EXPORTS = ("csv", "xlsx", "prism", "fcs", "anndata", "ome-zarr")
_TRUE_OUTLINES = 12

# In the commands and the expressions, the names in `_paths` stand for those files.
_FEATURES = (
    ("`--help`", "--help", None),
    ("`inspect` the plate", "inspect PLATE", None),
    (
        "`run` one field, with its report",
        "run FIELD --channel dna=1 --out NEW",
        "cy.run(FIELD, NEW, channels={'dna': 1})",
    ),
    (
        "`run` the tumour stack",
        f"run STACK {_TUMOUR_OPTIONS} --out NEW",
        f"cy.run(STACK, NEW, **{images.TUMOUR.settings})",
    ),
    (
        "`run` the finished plate again",
        f"run PLATE {_PLATE_OPTIONS} --samples MAP --out RESULTS",
        f"cy.run(PLATE, RESULTS, samples=MAP, **{_PLATE_SETTINGS})",
    ),
    ("`read` the field", None, "cy.read(FIELD)"),
    ("`segment` the field", "segment FIELD --out NEW.tif", "cy.segment(dna, spacing_um)"),
    ("`measure` the field", None, "cy.measure({'dna': dna}, labels, spacing_um)"),
    ("`classify` the field's rows", None, "cy.classify(cells)"),
    ("`classify` the plate's results", "classify RESULTS", "cy.reclassify(RESULTS)"),
    (
        "`classify` a table of 83,000 nuclei",
        "classify TABLE --channel dna=dna --out NEW",
        "cy.reclassify(TABLE, NEW, channels={'dna': 'dna'})",
    ),
    ("`open_results`, with the plate's cells", None, "cy.open_results(RESULTS).cells"),
    *(
        (
            f"`export` the plate to `{to}`",
            f"export RESULTS --to {to} --out NEW",
            f"cy.export(cy.open_results(RESULTS), '{to}', NEW)",
        )
        for to in _EXPORTS
    ),
    ("`export` the plate's figures to `png`", "export RESULTS --to png --out NEW", None),
    (
        f"`train merge` on {_TRUE_OUTLINES} images",
        "train merge IMAGES --truth MASKS --pixel-size 1 --out NEW.npz",
        None,
    ),
    (
        f"`evaluate outlines` on {_TRUE_OUTLINES} images",
        "evaluate outlines IMAGES --truth MASKS --pixel-size 1 --out NEW.png",
        None,
    ),
    (
        "`train states` on the stack's labels",
        "train states STACK_RESULTS --labels POINTS --out NEW.npz",
        None,
    ),
    ("`evaluate states` on them", "evaluate states STACK_RESULTS --labels POINTS --out NEW", None),
)


def report_features(bench):
    paths = _paths(bench)
    expressions = [expression for _, _, expression in _FEATURES if expression]
    in_python = iter(bench.job(jobs.api, expressions=expressions, paths=paths))

    def row(title, command, expression):
        cost = bench.command(*(paths.get(word, word) for word in command.split())) if command else None
        by_command = [f"{cost.seconds:.2f}", f"{cost.peak_mb:,.0f}"] if cost else ["", ""]
        return [title, *by_command, f"{next(in_python).seconds:.3f}" if expression else ""]

    print_table(
        "Each feature", ["", "Command, s", "Its peak MB", "API, s"], (row(*each) for each in _FEATURES)
    )


def _paths(bench):
    paths = {name: bench.fresh() for name in ("RESULTS", "STACK_RESULTS", "IMAGES", "MASKS")}
    datasets.run_plate(bench.data, paths["RESULTS"])
    datasets.run_tumour(bench.data, paths["STACK_RESULTS"])
    for name, kind in (("IMAGES", "images"), ("MASKS", "labels")):
        paths[name].mkdir()
        for path in sorted((bench.data / "kromp2020" / kind).glob("normal_*"))[:_TRUE_OUTLINES]:
            shutil.copy(path, paths[name])
    (field,) = images.USUAL.write_plate(bench.data, bench.fresh(), 1).iterdir()
    return paths | {
        "FIELD": field,
        "STACK": bench.data / datasets.TUMOUR,
        "POINTS": bench.data / "tumour" / "model_labelled.csv",
        "PLATE": bench.data / "ht29-plate" / "images",
        "MAP": bench.data / "ht29-plate" / "platemap.csv",
        "TABLE": bench.data / "tables" / "dobrzynski_dapi_only.csv.gz",
    }


def report_cores(bench):
    def rows(title, path, settings, options):
        in_python = [
            bench.job(jobs.runs, cores=n, by_clock=True, plates=[path], settings=settings | {"workers": n})[0]
            for n in (1, 2)
        ]
        by_command = [
            bench.command("run", path, *options.split(), "--workers", n, "--out", "NEW", cores=n)
            for n in (1, 2)
        ]
        for way, (one, two) in (("API", in_python), ("command", by_command)):
            yield [
                title,
                way,
                f"{one.seconds:.2f}",
                f"{two.seconds:.2f}",
                f"**{one.seconds / two.seconds:.2f}**",
            ]

    plate = rows(
        "`ht29-plate`, 120 fields (real)",
        bench.data / "ht29-plate" / "images",
        _PLATE_SETTINGS,
        _PLATE_OPTIONS,
    )
    stack = rows(images.TUMOUR.title, bench.data / datasets.TUMOUR, images.TUMOUR.settings, _TUMOUR_OPTIONS)
    print_table(
        "Two cores", ["Input", "Through", "One core, s", "Two cores, s", "Times faster"], [*plate, *stack]
    )


def report_first_run(bench):
    def row(specimen, read_only):
        plate = specimen.write_plate(bench.data, bench.fresh(), 1)
        site, home = _install(bench.fresh(), read_only), bench.fresh()
        home.mkdir()
        # With a new home, none of the user's caches is found.
        environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(home)) | {
            "PYTHONPATH": str(site)
        }
        installed = set(site.rglob("*"))
        words = [*_obeying_permissions() * read_only, *command_line("run", plate, *specimen.options, "--out")]
        first, second = (finish([*words, bench.fresh()], 1, environment) for _ in range(2))
        if read_only and set(site.rglob("*")) != installed:
            sys.exit(f"{site} was written to, so this system gives no read-only install to time.")
        said = "yes" if "compiling" in first.outcome.lower() else "no"
        return [
            specimen.title,
            "read-only" if read_only else "writable",
            f"{first.seconds:.1f}",
            said,
            f"{second.seconds:.1f}",
        ]

    rows = map(row, (images.MARKED, images.MARKED, images.TUMOUR), (False, True, False))
    print_table(
        "The first run after installing",
        ["One field", "Install", "First run, s", "Says that it compiles", "Second run, s"],
        rows,
    )


def _install(site, read_only):
    """A copy of the package as pip leaves it: with bytecode, and without compiled kernels."""
    shutil.copytree(
        Path(cyclometry.__file__).parent, site / "cyclometry", ignore=shutil.ignore_patterns("__pycache__")
    )
    compileall.compile_dir(site, quiet=1)
    if read_only:
        for path in site.rglob("*"):
            path.chmod(0o555)
    return site


def _obeying_permissions():
    """Root writes to read-only folders, unless the program is started without that right."""
    return ["setpriv", "--bounding-set=-dac_override"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
