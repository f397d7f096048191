"""The demo: two simulated experiments, run as real ones are."""

from pathlib import Path

from cyclometry.errors import ResultsError
from cyclometry.files import write_text
from cyclometry.pipeline.progress import Progress
from cyclometry.pipeline.running import run
from cyclometry.results.opened import Results
from cyclometry.simulation.demo import write_demo

SIMULATED = "The demo's images are simulated. They show what cyclometry does, not how accurate it is."


def run_demo(folder: Path, progress: Progress) -> list[Results]:
    notice = folder / "SIMULATED.txt"
    if not notice.exists() and (folder.is_file() or any(folder.glob("*"))):
        raise ResultsError(f"{folder} already holds other files. Choose a new or empty folder for --out.")
    progress.begin("Simulating images")
    try:
        write_text(notice, SIMULATED + "\n")
        demo = write_demo(folder / "simulated")
    except OSError as error:
        raise ResultsError(f"{folder} cannot be written: {error.strerror}. Choose another --out.") from error
    return [
        run(
            experiment.images,
            folder / name,
            progress=progress,
            samples=experiment.samples,
            fucci=experiment.fucci,
            title=f"Simulated {name}",
        )
        for name, experiment in (("plate", demo.plate), ("tumour", demo.tumour))
    ]
