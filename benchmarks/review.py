"""The review app with a million cells, and how often the audit's intervals cover the truth. All simulated.

Times are of the requests that the page makes, to a server in its own process; the browser's drawing is not in them.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil

import cyclometry
from benchmarks.printing import print_table
from benchmarks.scale import write_plate
from cyclometry.classification.calls import classify
from cyclometry.classification.gates import Overrides
from cyclometry.pipeline.planning import plan_run
from cyclometry.pipeline.reclassifying import reclassify
from cyclometry.results.field_files import FieldFiles
from cyclometry.simulation.tables import simulate_cells
from cyclometry.statistics.audit import audit_calls, share_out

_MIXTURES = pd.DataFrame(
    {"control": [0.55, 0.27, 0.15, 0.03], "arrested": [0.15, 0.1, 0.55, 0.2], "slow": [0.3, 0.6, 0.09, 0.01]},
    index=["G1", "S", "G2", "M"],
)
_GATES = {
    "automatic": {},
    "EdU gate among the positives": {"edu": 1900.0},
    "EdU gate above every cell": {"edu": 1e6},
    "pH3 gate among the negatives": {"ph3": 125.0},
}


def write_screen(work, wells):
    """The plate's few distinct fields are analysed once, and their results linked as their images are."""
    plate = write_plate(work / "plate", wells, sites=7)
    few = cyclometry.run(plate, work / "few", wells=("A01", "A02"))
    donors = {Path(field.files).stat().st_ino: field for field in few.record.fields}
    settings, folder = few.record.settings.model_copy(update={"wells": ()}), work / "results"
    (folder / "fields").mkdir(parents=True)
    fields = plan_run([plate], settings, settings).records
    for field in fields:
        donor = donors[Path(field.files).stat().st_ino]
        field.nuclei, field.diameter_um = donor.nuclei, donor.diameter_um
        for source, link in zip(
            few.files(donor.field).all, FieldFiles(folder, field.stored_as).all, strict=True
        ):
            if source.exists():
                link.hardlink_to(source)
    few.record.model_copy(update={"settings": settings, "fields": fields}).save(folder)
    reclassify(folder)


class Client:
    def __init__(self, server):
        self.server = server
        self.address = urlsplit(re.search(r"http://\S+", server.stdout.readline()).group())
        self.headers = {"Content-Type": "application/json"}

    def __call__(self, path, **body):
        connection = HTTPConnection(self.address.netloc)
        method, content = ("POST", json.dumps(body)) if body else ("GET", None)
        connection.request(method, f"{self.address.path}api/{path}", content, self.headers)
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer) if "json" in response.getheader("Content-Type") else answer

    def timed(self, name, work, values=(None,)):
        """Milliseconds by the clock (median and slowest), and of the server's CPU (mean)."""
        cpu, clock = sum(self.server.cpu_times()[:2]), []
        for value in values:
            began = time.perf_counter()
            work(value)
            clock.append(1000 * (time.perf_counter() - began))
        cpu = 1000 * (sum(self.server.cpu_times()[:2]) - cpu) / len(clock)
        return [name, len(clock), *(f"{each:,.0f}" for each in (np.median(clock), max(clock), cpu))]


def speed_rows(ask):
    experiment, gate = {}, {"name": "edu_widths", "scope": "all"}
    yield ask.timed("open the app", lambda _: experiment.update(ask("experiment")))
    ask.headers["Edition"] = experiment["edition"]
    yield ask.timed("first picture", lambda _: ask("patch?row=0"))

    def page(start, **order):
        cells = ask("cells", filters=[{"column": "counted", "values": ["yes"]}], start=start, **order)[
            "cells"
        ]
        ask("thumbnails", rows=[cell["row"] for cell in cells])

    yield ask.timed("100 thumbnails, at random over all fields", page, range(0, 800, 100))
    columns = ("dna_content", "area_um2", "sharpness", "edu_mean")
    yield ask.timed("100 thumbnails, after a new sort", lambda column: page(0, sort=column), columns)

    shown = {}

    def advance(state):
        if state:
            ask("label", task="state", row=shown["row"], state=state)
        shown.update(ask("next", task="state", tab="benchmark"))
        ask(f"patch?row={shown['row']}")

    yield ask.timed("first cell to label", advance)
    yield ask.timed("save a label and get the next cell", advance, ["G1"] * 50)
    sweep = {}
    yield ask.timed("open the first gate", lambda _: (ask("gates"), sweep.update(ask("gate/open", **gate))))
    values = np.geomspace(sweep["low"], sweep["high"], 30).tolist()
    yield ask.timed("move the gate", lambda value: ask("gate/move", **gate, value=value), values)
    yield ask.timed("check it with a whole classification", lambda _: ask("gate/try", **gate, value=30))
    yield ask.timed("save it, with tables and report", lambda _: ask("gate/save", **gate, value=30))
    ask("gate/save", **gate, expected=30)
    yield [
        f"{experiment['cells']:,} cells; server memory {ask.server.memory_info().rss / 2**20:,.0f} MB",
        *[""] * 4,
    ]


def measure_speed(work, wells):
    if not (work / "results" / "report.html").exists():
        write_screen(work, wells)
    (work / "results" / "annotations.csv").unlink(missing_ok=True)
    command = [sys.executable, "-m", "cyclometry", "review", str(work / "results"), "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            header = ["step", "times", "median ms", "slowest ms", "CPU ms"]
            print_table("The review app on a screen", header, speed_rows(Client(server)))
        finally:
            server.terminate()


def audit_once(gates, seed):
    """A new experiment, and an audit of it in which every answer is right."""
    table = simulate_cells(cells=4000, markers=("edu", "ph3"), seed=seed, **_MIXTURES.to_dict())
    cells = classify(table, overrides=Overrides({"all": gates})).cells.astype({"phase": str})
    cells = cells.rename(columns={"phase": "call", "true_phase": "answer"})
    counts = pd.crosstab(cells["sample"], cells["call"])
    sizes = counts.sum()
    drawn = pd.concat(
        cells[cells["call"] == call].sample(count, random_state=seed).assign(weight=sizes[call] / count)
        for call, count in zip(counts, share_out(sizes.to_numpy(), 200), strict=True)
    )
    return audit_calls(counts, drawn).fractions


def audit_rows(repeats):
    for name, gates in _GATES.items():
        audits = [audit_once(gates, seed) for seed in range(1000, 1000 + repeats)]
        found = pd.concat(audits).join(_MIXTURES.unstack().rename("true"), on=["sample", "phase"]).dropna()
        found["covered"] = found["true"].between(found["corrected_low"], found["corrected_high"])
        points = [
            (found["called"] - found["true"]).abs(),
            (found["corrected"] - found["true"]).abs(),
            found["corrected_high"] - found["corrected_low"],
        ]
        worst = found.groupby(["sample", "phase"])["covered"].mean().min()
        yield [
            name,
            *(f"{100 * each.mean():.1f}" for each in points),
            f"{found['covered'].mean():.1%}",
            f"{worst:.0%}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["speed", "audit"], default=["speed", "audit"])
    parser.add_argument("--wells", type=int, default=384)
    parser.add_argument("--work", type=Path, help="a folder in which to keep the screen for another time")
    options = parser.parse_args()
    if "speed" in options.parts:
        with TemporaryDirectory() as temporary:
            measure_speed((options.work or Path(temporary)).absolute(), options.wells)
    if "audit" in options.parts:
        header = ["gates", "error as called", "error corrected", "width", "covered", "least covered fraction"]
        print_table("100 audits of 200 cells; percentage points", header, audit_rows(100))


if __name__ == "__main__":
    main()
