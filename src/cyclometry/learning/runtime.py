"""Runs the shipped ONNX networks."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from cyclometry.cores import lent_cores
from cyclometry.errors import InputError
from cyclometry.image import FloatImage

MODELS = Path(__file__).parents[1] / "models"
_MOST_CORES = 8
"""Layers this small gain nothing from more."""


class Network:
    """A network with one input. Threads may share it."""

    def __init__(self, path: Path, cores: int = 1) -> None:
        """Load `path`, which must match the checksum in the `.sha256` file beside it."""
        import onnxruntime

        way_out = "Reinstall cyclometry the way that you installed it, adding --force-reinstall to pip."
        try:
            weights = path.read_bytes()
            expected = path.with_suffix(".sha256").read_bytes().split()[:1]
        except OSError as error:
            raise InputError(f"The network {path} cannot be read: {error}.\n{way_out}") from error
        if [hashlib.sha256(weights).hexdigest().encode()] != expected:
            raise InputError(f"The network {path} does not match its checksum, so it is damaged.\n{way_out}")

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores
        options.enable_mem_pattern = False  # a plan for each size of image only costs memory
        # Between calls the cores have other work, so idle threads must sleep.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session: Any = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._input: str = self._session.get_inputs()[0].name

    def __call__(self, image: FloatImage) -> list[FloatImage]:
        return list(self._session.run(None, {self._input: image}))


def shipped_network(name: str) -> Network:
    """The network `models/<name>.onnx`, set to use the cores that are lent."""
    return _loaded(name, min(lent_cores(), _MOST_CORES))


@cache
def _loaded(name: str, cores: int) -> Network:
    return Network(MODELS / f"{name}.onnx", cores)
