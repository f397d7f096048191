"""How long `cyclometry inspect` takes on a plate of 40,000 files, start-up included.

python -m benchmarks.listing_speed
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

from benchmarks.printing import print_table
from benchmarks.speed.harness import command_line, finish
from cyclometry.inputs.wells import well_name

NAMINGS = {
    "Harmony": "r{row:02d}c{column:02d}f{site:02d}p01-ch{channel}sk1fk1fl1.tiff",
    "ImageXpress": "x_{well}_s{site}_w{channel}.TIF",
    "Cellomics": "x_{well}f{site:02d}d{channel}.tif",
    "named by hand": "x_{well}_f{site}_{dye}.tif",
}
DYES = {1: "DAPI", 2: "EdU", 3: "pH3", 4: "lamin"}
PLACES = list(product(range(1, 17), range(1, 25), range(1, 28), DYES))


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
        stated |= {"PositionX": site % 6 * 6e-4, "PositionY": site // 6 * 6e-4}
        stated |= {"ChannelID": channel} | {f"FurtherValue{number}": "0.135353297" for number in range(28)}
        records.append(
            "<Image>" + "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in stated.items()) + "</Image>"
        )
    if naming == NAMINGS["Harmony"]:
        index = f"<EvaluationInputData><Images>{''.join(records)}</Images></EvaluationInputData>"
        (folder / "Index.idx.xml").write_text(index, encoding="utf-8")


def measured(layout: str) -> tuple[str, str, str]:
    with TemporaryDirectory() as folder:
        write_plate(Path(folder), NAMINGS[layout])
        cost = min(
            (finish(command_line("inspect", folder), 1) for _ in range(3)), key=lambda cost: cost.seconds
        )
    return layout, str(cost.outcome).splitlines()[0], f"{cost.seconds:.1f}"


if __name__ == "__main__":
    print_table(f"inspect on {len(PLACES):,} files", ["Names", "Found", "Seconds"], map(measured, NAMINGS))
