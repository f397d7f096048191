"""Label images on disk: tiled OME-TIFF, which Fiji and napari open."""

from pathlib import Path

import numpy as np
import tifffile

from cyclometry.files import atomically
from cyclometry.image import Labels, Spacing


def write_labels(path: Path, labels: Labels, spacing_um: Spacing | None) -> None:
    """A stack of depth one is written as (y, x)."""
    flat = len(labels) == 1
    metadata: dict[str, str | float] = {"axes": "YX" if flat else "ZYX"}
    if spacing_um:
        sizes = zip("ZYX"[flat:], spacing_um[flat:], strict=True)
        metadata |= {f"PhysicalSize{axis}": size for axis, size in sizes}
    narrow = np.uint16 if labels.max() <= np.iinfo(np.uint16).max else np.uint32
    with atomically(path) as draft:
        tifffile.imwrite(
            draft,
            (labels[0] if flat else labels).astype(narrow),
            photometric="minisblack",
            tile=(512, 512),
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=1,
            ome=True,
            metadata=metadata,
        )


def read_labels(path: Path) -> Labels:
    """As (y, x) or (z, y, x)."""
    return tifffile.imread(path).astype(np.int32)
