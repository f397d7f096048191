"""Writes a trained network as 8-bit ONNX, with its checksum."""

import copy
import hashlib
import logging
import tempfile
import warnings
from pathlib import Path

import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch.nn import functional

_CALIBRATION_BATCHES = 30
_FINE_GAIN = 8.0
"""All outputs share 256 levels, so direction and size are stretched to the range of the logits."""


class _WithSeparateMaps(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = copy.deepcopy(network)
        self.network.head.weight[4:] *= _FINE_GAIN
        self.network.head.bias[4:] *= _FINE_GAIN

    def forward(self, planes):
        output = self.network(planes)
        foreground = functional.pixel_shuffle(output[:, :4], 2)[:, 0]
        return foreground, output[:, 4:-1].permute(0, 2, 3, 1) / _FINE_GAIN, output[:, -1] / _FINE_GAIN


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, next_batch):
        batches = (next_batch()[0] for _ in range(_CALIBRATION_BATCHES))
        self._inputs = (planes for batch in batches for planes in (batch if batch.ndim == 5 else [batch]))

    def get_next(self):
        planes = next(self._inputs, None)
        return None if planes is None else {"planes": planes}


def export(network, next_batch, path):
    """Save in 8 bits, which runs twice as fast. Training batches set the range of each layer."""
    with tempfile.TemporaryDirectory() as folder:
        traced, folded = Path(folder, "traced.onnx"), Path(folder, "folded.onnx")
        _trace(network, traced)
        # Folding turns the reshaped weight matrices into plain weights, which can be quantised.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(traced, options)
        stem = next(node.name for node in onnx.load(folded).graph.node if node.op_type == "Conv")
        logging.getLogger().setLevel(logging.ERROR)
        quantization.quantize_static(
            folded,
            path,
            _Examples(next_batch),
            per_channel=True,
            reduce_range=True,  # processors without VNNI overflow on full 8-bit weights
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=[stem],  # dim nuclei need more than 256 grey levels
        )
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    path.with_suffix(".sha256").write_text(f"{checksum}  {path.name}\n", encoding="utf-8")


def _trace(network, path):
    in_cells = {0: "z", 1: "half_y", 2: "half_x"}
    outputs = {"foreground": {0: "z", 1: "y", 2: "x"}, "direction": in_cells, "size": in_cells}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _WithSeparateMaps(network).eval(),
            (torch.zeros(4, 1, 64, 64),),
            path,
            input_names=["planes"],
            output_names=list(outputs),
            dynamic_axes={"planes": {0: "z", 2: "y", 3: "x"}, **outputs},
            opset_version=17,
            dynamo=False,
        )
