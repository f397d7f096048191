"""Nikon ND2."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from cyclometry.image import RawImage
from cyclometry.inputs.formats.scene import Index, Scene, Window, gather, wells_in
from cyclometry.inputs.limits import check_limits

_IN_FRAME = "CYXS"


def describe(path: Path) -> list[Scene]:
    from nd2 import ND2File

    with ND2File(path) as opened:
        file: Any = opened
        loops = {axis: size for axis, size in file.sizes.items() if axis not in _IN_FRAME}
        frame = tuple(file.sizes.get(axis, 1) for axis in _IN_FRAME)
        axes = "".join(axis[0] for axis in loops) + _IN_FRAME
        check_limits(path, axes, (*loops.values(), *frame))
        channels = file.metadata.channels or []
        size_um: list[float | None] = [None, None, None]
        if channels:
            volume = channels[0].volume
            stated = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
            size_um = [abs(size) if calibrated else None for size, calibrated in stated]
        labels = [
            point.name or ""
            for loop in file.experiment
            if loop.type == "XYPosLoop"
            for point in loop.parameters.points
        ]
        scene = Scene(
            axes,
            (*loops.values(), *frame),
            partial(_read, path, tuple(loops.values()), frame),
            channels=[channel.channel.name for channel in channels],
            size_um=(size_um[2], size_um[1], size_um[0]),
            bit_depth=file.attributes.bitsPerComponentSignificant if file.dtype.kind == "u" else None,
            wells=wells_in(labels) if len(labels) == loops.get("P", 1) else (),
            gaps={} if file.is_legacy else _gaps(path, file, tuple(loops.values())),
        )
    return [scene]


def _gaps(path: Path, file: Any, loops: Index) -> dict[Index, str]:
    """Frames that were never written. The library reads them as zeros, and has no public list of them."""
    offsets = file._rdr._frame_offsets
    attributes = file.attributes
    length = 0 if attributes.compressionType == "lossless" else attributes.widthBytes * attributes.heightPx
    size = path.stat().st_size
    return {
        index: f"{path} is incomplete: its frame {number + 1} was not recorded."
        for number, index in enumerate(np.ndindex(loops))
        if offsets.get(number, size + 1) + length > size
    }


def _read(path: Path, loops: Index, frame_shape: Index, window: Window) -> RawImage:
    from nd2 import ND2File

    with ND2File(path) as file:

        def read_frame(index: Index, inner: Window) -> RawImage:
            number = sum(at * prod(loops[axis + 1 :]) for axis, at in enumerate(index))
            # The frame is a view of the open file, so the window is copied.
            return np.array(file.read_frame(number).reshape(frame_shape)[inner])

        return gather(window, len(_IN_FRAME), read_frame)
