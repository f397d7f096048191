import shutil

import numpy as np
import pytest

from cyclometry.errors import InputError
from cyclometry.learning.runtime import MODELS, Network, shipped_network


@pytest.fixture
def copy(tmp_path):
    for suffix in ("onnx", "sha256"):
        shutil.copy(MODELS / f"nuclei_2d.{suffix}", tmp_path)
    return tmp_path / "nuclei_2d.onnx"


@pytest.mark.parametrize(("name", "axes"), [("nuclei_2d", 2), ("nuclei_3d", 3)])
def test_a_shipped_network_takes_any_size(name, axes):
    foreground, direction, size = shipped_network(name)(np.zeros((3, 1, 32, 48), np.float32))
    assert (foreground.shape, direction.shape, size.shape) == ((3, 32, 48), (3, 16, 24, axes), (3, 16, 24))


def test_the_networks_weigh_under_ten_megabytes():
    assert 0 < sum(path.stat().st_size for path in MODELS.glob("*.onnx")) < 10e6


def test_one_changed_byte_is_refused(copy):
    weights = bytearray(copy.read_bytes())
    weights[len(weights) // 2] ^= 1
    copy.write_bytes(weights)
    with pytest.raises(InputError, match=r"(?s)checksum.*Reinstall"):
        Network(copy)


def test_a_checksum_with_windows_line_ends_is_accepted(copy):
    checksum = copy.with_suffix(".sha256")
    checksum.write_bytes(checksum.read_bytes().replace(b"\n", b"\r\n"))
    assert len(Network(copy)(np.zeros((1, 1, 16, 16), np.float32))) == 3


@pytest.mark.parametrize("suffix", [".onnx", ".sha256"])
def test_a_missing_file_is_named(copy, suffix):
    copy.with_suffix(suffix).unlink()
    with pytest.raises(InputError, match=f"nuclei_2d{suffix}"):
        Network(copy)
