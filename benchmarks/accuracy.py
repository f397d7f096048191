"""Accuracy on real images, with default settings, beside a scikit-image script."""

from typing import get_args

from benchmarks import datasets, experiments, outlines
from cyclometry.settings import Segmenter


def main():
    parser = datasets.parser(__doc__, ("outlines", "mitoses", "tumour", "plate"))
    sets = list(datasets.OUTLINE_SPACINGS_UM)
    parser.add_argument("--methods", nargs="*", choices=get_args(Segmenter), default=["auto"])
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets, help="for the outlines")
    parser.add_argument("--split", choices=("test", "train"), default="test", help="tune only on train")
    chosen = parser.parse_args()

    if "outlines" in chosen.parts:
        outlines.report_outlines(chosen.data, chosen.methods, chosen.sets, chosen.split)
    if "mitoses" in chosen.parts:
        outlines.report_mitoses(chosen.data, chosen.methods, chosen.split)
    if "tumour" in chosen.parts:
        experiments.report_tumour(chosen.data, chosen.methods)
    if "plate" in chosen.parts:
        experiments.report_plate(chosen.data, chosen.methods)


if __name__ == "__main__":
    main()
