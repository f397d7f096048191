from pathlib import Path

import numpy as np
import pytest
import tifffile

from cyclometry.inputs.discovery import discover
from cyclometry.settings import Reading


@pytest.fixture
def found():
    """The fields of some inputs."""
    return lambda *paths, **reading: discover(list(map(Path, paths)), Reading(**reading)).fields


@pytest.fixture
def pixels_of():
    """A field as (c, z, y, x)."""
    return lambda field: np.stack([field.read(channel) for channel in range(field.shape[0])])


@pytest.fixture
def noise():
    return lambda *shape: np.random.default_rng(0).integers(1, 4000, shape, dtype=np.uint16)


@pytest.fixture
def planes(tmp_path):
    """Write small planes under these names, each filled with its number from 1, and return their folder."""

    def write(*names, shape=(6, 8), **options):
        for number, name in enumerate(names, start=1):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(tmp_path / name, np.full(shape, number, np.uint16), **options)
        return tmp_path

    return write
