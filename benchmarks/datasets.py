"""The real images, and how to read them. They are not part of the repository."""

import argparse
from pathlib import Path

import cv2
import tifffile

import cyclometry

OUTLINE_SPACINGS_UM = {
    # The 2D sets state no pixel size, and outlines do not depend on it.
    "dsb2018": (1.0, 1.0),
    "kromp2020": (1.0, 1.0),
    "embryos": (1.75, 0.8, 0.8),
    "organoids": (5.0, 0.598, 0.598),
}
TUMOUR = Path("tumour", "eribulin_day3.tif")
TUMOUR_SPACING_UM = (2.0, 0.497, 0.497)
TUMOUR_SETTINGS = {"channels": {"histone": 1, "geminin": 2, "cdt1": 3}, "fucci": "sa"}
PLATE = Path("ht29-plate", "images")
PLATE_MAP = Path("ht29-plate", "platemap.csv")
PLATE_SETTINGS = {"channels": {"dna": 1, "ph3": 2}, "pixel_size_um": 1.3}


def parser(description, parts, left_out=()):
    """The arguments that the benchmarks share. The parts in `left_out` run only when they are named."""
    usual = [part for part in parts if part not in left_out]
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=_folder, default="../shared/data", help="folder of the data sets")
    arguments.add_argument(
        "--parts", nargs="+", choices=parts, default=usual, help=f"default: {' '.join(usual)}"
    )
    return arguments


def _folder(text):
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder; pass the one that holds the data sets")
    return Path(text).resolve()


def read_image(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.suffix == ".png" else tifffile.imread(path)


def run_plate(data, out, **settings):
    return cyclometry.run(data / PLATE, out, samples=data / PLATE_MAP, **PLATE_SETTINGS, **settings)


def run_tumour(data, out, **settings):
    return cyclometry.run(data / TUMOUR, out, **TUMOUR_SETTINGS, **settings)
