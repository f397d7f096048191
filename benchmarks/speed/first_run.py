"""The first run after installing, which compiles the kernels, and the run after it."""

import compileall
import os
import shutil
import sys
from pathlib import Path

import cyclometry
from benchmarks.printing import print_table
from benchmarks.speed import images
from benchmarks.speed.harness import command_line, finish, options

_CACHE_VARIABLES = ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA")
_CASES = ((images.MARKED, "writable"), (images.MARKED, "read-only"), (images.TUMOUR, "writable"))


def report_first_run(bench):
    header = ["One field", "Install", "First run, s", "Says that it compiles", "Second run, s"]
    print_table("The first run after installing", header, (_row(bench, *case) for case in _CASES))


def _row(bench, specimen, install):
    read_only = install == "read-only"
    site, home = _install(bench.fresh(), read_only), bench.fresh()
    home.mkdir()
    environment = {"PYTHONPATH": str(site), **dict.fromkeys(_CACHE_VARIABLES, str(home))}
    installed = set(site.rglob("*"))

    plate = specimen.write_plate(bench.data, bench.fresh(), 1)
    words = command_line("run", plate, *options(specimen.settings), "--out")
    words = _obeying_permissions(words) if read_only else words
    first, second = (finish([*words, bench.fresh()], 1, environment) for _ in range(2))
    if read_only and set(site.rglob("*")) != installed:
        sys.exit(f"{site} was written to, so this system gives no read-only install to time.")
    said = "yes" if "compiling" in first.outcome.lower() else "no"
    return [specimen.title, install, f"{first.seconds:.1f}", said, f"{second.seconds:.1f}"]


def _install(site, read_only):
    """A copy of the package as pip leaves it: with bytecode, and without compiled kernels."""
    package = Path(cyclometry.__file__).parent
    shutil.copytree(package, site / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(site, quiet=1)
    if read_only:
        for path in site.rglob("*"):
            path.chmod(0o555)
    return site


def _obeying_permissions(words):
    """Root writes to read-only folders, unless the program is started without that right."""
    is_root = sys.platform == "linux" and os.geteuid() == 0
    return ["setpriv", "--bounding-set=-dac_override", *words] if is_root else words
