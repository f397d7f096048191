"""The figures of the 2D card: F1 on the test splits, also with the nuclei shrunk and enlarged."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import cyclometry
from cyclometry.learning import runtime
from cyclometry.learning.scores import overlaps, pooled_f1


def resized(image, labels, zoom):
    shape = [round(length * zoom) for length in image.shape[::-1]]
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, shape, interpolation=method), cv2.resize(
        labels, shape, interpolation=cv2.INTER_NEAREST_EXACT
    )


def scores(folder, diameter_px=None):
    """F1 at IoU above 0.5 and 0.7. Resized images are cut to 1024 pixels a side."""
    rows = pd.read_csv(folder / "images.csv").query("split == 'test'")
    tables = []
    for row in rows.itertuples():
        image, labels = (
            cv2.imread(str(folder / part / f"{row.file}.png"), cv2.IMREAD_UNCHANGED)
            for part in ("images", "labels")
        )
        if diameter_px:
            zoom = diameter_px / row.median_diameter_px
            corner = np.s_[: round(1024 / zoom), : round(1024 / zoom)]
            image, labels = resized(image[corner], labels[corner], zoom)
        tables.append(overlaps(labels, cyclometry.segment(image, spacing_um=(1, 1), method="network")))
    return f"{pooled_f1(tables, 0.5):.3f}, {pooled_f1(tables, 0.7):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, default=runtime.MODELS, help="a folder with nuclei_2d.onnx")
    parser.add_argument("--diameters", type=int, nargs="*", default=[], help="in pixels")
    arguments = parser.parse_args()
    runtime.MODELS = arguments.models
    for diameter_px in (None, *arguments.diameters):
        for name in ("dsb2018", "kromp2020"):
            print(
                name,
                f"at {diameter_px} px:" if diameter_px else "as it is:",
                scores(arguments.data / name, diameter_px),
            )


if __name__ == "__main__":
    main()
