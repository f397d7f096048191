"""Writes a trained network as ONNX, with its checksum."""

import hashlib
import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional


class _WithSeparateMaps(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, planes):
        output = self.network(planes)
        foreground = functional.pixel_shuffle(output[:, :4], 2)[:, 0]
        return foreground, output[:, 4:-1].permute(0, 2, 3, 1), output[:, -1]


def export(network, path):
    """Save with 16-bit weights, which halves the file; the runtime widens them once, as it loads."""
    buffer = io.BytesIO()
    names = ["planes", "foreground", "direction", "size"]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _WithSeparateMaps(network).eval(),
            (torch.zeros(4, 1, 64, 64),),
            buffer,
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={
                "planes": {0: "z", 2: "y", 3: "x"},
                "foreground": {0: "z", 1: "y", 2: "x"},
                "direction": {0: "z", 1: "half_y", 2: "half_x"},
                "size": {0: "z", 1: "half_y", 2: "half_x"},
            },
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half")
            )
            model.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    weights = model.SerializeToString()
    path.write_bytes(weights)
    path.with_suffix(".sha256").write_text(
        f"{hashlib.sha256(weights).hexdigest()}  {path.name}\n", encoding="utf-8"
    )
