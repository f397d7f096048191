"""Runs the shipped ONNX networks."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from cyclometry.errors import InputError
from cyclometry.image import FloatImage

MODELS = Path(__file__).parents[1] / "models"


class Network:
    """A network with one input. Threads may share it; each call runs on the caller's thread alone."""

    def __init__(self, path: Path) -> None:
        """Load `path`, which must match the checksum in the `.sha256` file beside it."""
        import onnxruntime

        way_out = "Reinstall cyclometry, for example with `pip install --force-reinstall cyclometry`."
        try:
            weights = path.read_bytes()
            expected = path.with_suffix(".sha256").read_bytes().split()[:1]
        except OSError as error:
            raise InputError(f"The network {path} cannot be read: {error}.\n{way_out}") from error
        if [hashlib.sha256(weights).hexdigest().encode()] != expected:
            raise InputError(f"The network {path} does not match its checksum, so it is damaged.\n{way_out}")

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        self._session: Any = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._input: str = self._session.get_inputs()[0].name

    def __call__(self, image: FloatImage) -> list[FloatImage]:
        return list(self._session.run(None, {self._input: image}))


@cache
def shipped_network(name: str) -> Network:
    """The network `models/<name>.onnx`, loaded once per process."""
    return Network(MODELS / f"{name}.onnx")
