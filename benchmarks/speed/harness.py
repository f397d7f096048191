"""Timing a job or a command. Each gets a process of its own, so that its cores and its memory are its own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from benchmarks.speed.jobs import fastest

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_NOT_INHERITED = (*_THREAD_VARIABLES, "PYTHONDONTWRITEBYTECODE", "NUMBA_CACHE_DIR")
_MEMORY_INTERVAL_S = 0.01
_WORKER_INTERVAL_S = 0.5


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    """Of the whole process, with its workers."""
    outcome: object
    """What a job returned, or a command printed."""


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    repeats: int
    cellprofiler_python: Path | None
    networks_python: Path | None
    watching: bool = True
    """Whether memory is watched, which takes processor time from a job that uses every core."""
    _numbers: count = field(default_factory=count)

    def fresh(self):
        """A path that nothing has used. In an old results folder, a run would resume."""
        return self.work / str(next(self._numbers))

    def job(self, function, *, python=sys.executable, cores=1, by_clock=False, **arguments):
        """The cost of each call that a function of `jobs` yields: processor time, unless `by_clock`."""
        folder = self.fresh()
        folder.mkdir()
        request = {
            "job": function.__name__,
            "arguments": arguments,
            "repeats": self.repeats,
            "by_clock": by_clock,
        }
        words = [python, "-m", function.__module__, folder, json.dumps(request, default=str)]
        whole = finish(words, cores, dict.fromkeys(_THREAD_VARIABLES, "1"), self.watching)
        timed = json.loads((folder / "timed.json").read_text(encoding="utf-8"))
        shutil.rmtree(folder)
        return [Cost(seconds, whole.peak_mb, outcome) for seconds, outcome in timed]

    def command(self, *words, cores=1):
        """The installed command, by the clock. At each repeat, a word such as NEW or NEW.tif is an unused path."""

        def filled(word):
            return self.fresh().with_suffix(Path(word).suffix) if str(word).startswith("NEW") else word

        def once():
            cost = finish(command_line(*map(filled, words)), cores, watching=self.watching)
            return cost.seconds, cost

        return fastest(once, self.repeats)[1]


def command_line(*words):
    return [shutil.which("cyclometry", path=sysconfig.get_path("scripts")), *words]


def options(settings):
    """The keywords of `cyclometry.run`, as words of the command."""
    channels = [f"--channel={role}={number}" for role, number in settings["channels"].items()]
    names = {name: name.removesuffix("_um").replace("_", "-") for name in settings if name != "channels"}
    return channels + [f"--{option}={settings[name]}" for name, option in names.items()]


def start(words, cores, environment=None, output=subprocess.DEVNULL):
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    process = psutil.Popen(
        [str(word) for word in words],
        cwd=Path(__file__).parents[2],
        env=inherited | (environment or {}),
        stdout=output,
        stderr=subprocess.STDOUT,
    )
    if hasattr(process, "cpu_affinity"):  # macOS has none.
        process.cpu_affinity(process.cpu_affinity()[-cores:])
    return process


def finish(words, cores, environment=None, watching=True):
    """Run a program once. If it fails, so does the benchmark."""
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        began = time.perf_counter()
        process = start(words, cores, environment, output)
        peak_mb = _watch(process) if watching else float("nan")
        process.wait()
        seconds = time.perf_counter() - began
        output.seek(0)
        printed = output.read()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, words))}\nended with status {process.returncode}:\n{printed}")
    return Cost(seconds, peak_mb, printed)


def _watch(process):
    """Wait for its end, and return the peak of its memory in MB."""
    peak, workers, listed_at = 0, [], time.perf_counter()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            # Listing the workers takes long enough to slow them, so it is done less often.
            if time.perf_counter() - listed_at > _WORKER_INTERVAL_S:
                workers, listed_at = process.children(recursive=True), time.perf_counter()
            peak = max(peak, sum(each.memory_info().rss for each in (process, *workers)))
        time.sleep(_MEMORY_INTERVAL_S)
    return peak / 1e6
