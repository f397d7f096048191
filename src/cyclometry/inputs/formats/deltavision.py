"""DeltaVision DV. The format has no channel names, only emission wavelengths."""

import re
from functools import partial
from pathlib import Path

from cyclometry.inputs.formats.scene import Scene, read_raw

_HEADER_BYTES = 1024
_DERIVED = re.compile(r"(?:_(?:D3D|PRJ|REF))+(?=\.dv$)", re.IGNORECASE)


def describe(path: Path) -> list[Scene]:
    from mrc import DVFile

    with DVFile(path) as file:
        header, shape = file.hdr, tuple(file.shape)
        wavelengths = [getattr(header, f"wave{number + 1}", 0) for number in range(header.nc)]
        scene = Scene(
            file.axes,
            shape,
            partial(read_raw, path, _HEADER_BYTES + header.ext_hdr_len, shape, file.dtype.str),
            channels=[str(wavelength or "") for wavelength in wavelengths],
            size_um=(abs(header.dz), header.dy, header.dx),
        )
    return [scene]


def original_of(path: Path) -> Path:
    """The file that a deconvolved (_D3D) or projected (_PRJ) copy was made from; any other file itself."""
    return path.with_name(_DERIVED.sub("", path.name))
