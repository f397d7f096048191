"""How long `cyclometry inspect` takes on a plate of 40,000 files, start-up included.

python -m benchmarks.listing_speed
"""

import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile

from cyclometry.inputs.wells import well_name

NAMINGS = {
    "Harmony": "r{row:02d}c{column:02d}f{site:02d}p01-ch{channel}sk1fk1fl1.tiff",
    "ImageXpress": "x_{well}_s{site}_w{channel}.TIF",
    "Cellomics": "x_{well}f{site:02d}d{channel}.tif",
    "named by hand": "x_{well}_f{site}_{dye}.tif",
}
DYES = {1: "DAPI", 2: "EdU", 3: "pH3", 4: "lamin"}
PLACES = list(product(range(1, 17), range(1, 25), range(1, 28), DYES))
INSPECT = "import sys; from cyclometry.cli import main; sys.exit(main())"


def write_plate(folder: Path, naming: str) -> None:
    tifffile.imwrite(folder / ".plane", np.ones((32, 32), np.uint16))
    plane = (folder / ".plane").read_bytes()
    records = []
    for row, column, site, channel in PLACES:
        parts = {"row": row, "column": column, "site": site, "channel": channel}
        name = naming.format(well=well_name(row, column), dye=DYES[channel], **parts)
        (folder / name).write_bytes(plane)
        stated = {"URL": name, "Row": row, "Col": column, "FieldID": site, "PlaneID": 1, "TimepointID": 1}
        # A real record has about 30 further values.
        stated |= {"ChannelID": channel} | {f"FurtherValue{number}": "0.135353297" for number in range(30)}
        records.append(
            "<Image>" + "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in stated.items()) + "</Image>"
        )
    if naming == NAMINGS["Harmony"]:
        index = f"<EvaluationInputData><Images>{''.join(records)}</Images></EvaluationInputData>"
        (folder / "Index.idx.xml").write_text(index, encoding="utf-8")


def children_seconds() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    for layout, naming in NAMINGS.items():
        with TemporaryDirectory() as folder:
            write_plate(Path(folder), naming)
            before = children_seconds()
            said = subprocess.run(
                [sys.executable, "-c", INSPECT, "inspect", folder], capture_output=True, check=True
            )
            found = said.stdout.decode().splitlines()[0]
            print(f"{layout}: {len(PLACES):,} files, {found}, {children_seconds() - before:.1f} CPU seconds")
