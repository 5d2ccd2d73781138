"""The patch CNN with its LSTM, for any number of clips and frames."""

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from liveness_jax.inference.graphs.features import feature_maps
from liveness_jax.inference.graphs.lscnn import Weights
from liveness_jax.models.architecture import BOTTLENECK_UNITS, VGG16, VGG_BLOCKS, SequenceArchitecture
from liveness_jax.onnx_graph import Graph, bytes_input

_GATES = "iofg"  # In ONNX's order.
_NEVER = -1e30  # The logarithm of no probability. Minus infinity gives NaN in some runtimes.


def add_vgg_lstm(
    graph: Graph, sizes: SequenceArchitecture, weights: Weights
) -> tuple[list[ValueInfoProto], str]:
    """The inputs, and the logits of attack and live."""
    patch = (sizes.patch_size, sizes.patch_size, 3)
    inputs = [
        bytes_input("patches", "batch", "frames", sizes.patches, *patch),
        helper.make_tensor_value_info("lengths", TensorProto.INT32, ["batch"]),
    ]
    layers = _Layers(graph, weights)
    rgb = graph.channels_first(graph.add("Reshape", "patches", np.array([-1, *patch])))
    maps = feature_maps(graph, rgb, sizes.features)
    units = layers.vgg16(maps) if sizes.backbone == VGG16 else layers.compact(maps)
    steps = layers.dense(units, "head/bottleneck")
    if sizes.bottleneck == "softmax":
        steps = graph.add("Softmax", steps)
    width = np.array([-1, BOTTLENECK_UNITS])
    steps = graph.add("Reshape", steps, graph.add("Concat", graph.add("Shape", "lengths"), width, axis=0))
    if sizes.temporal == "lstm":
        steps = layers.lstm(steps, sizes.lstm_units)
    return inputs, _pool_over_time(graph, layers.dense(steps, "head/output"), sizes.patches)


class _Layers:
    def __init__(self, graph: Graph, weights: Weights) -> None:
        self._add, self._weights = graph.add, weights

    def vgg16(self, maps: str) -> str:
        for block, widths in enumerate(VGG_BLOCKS, 1):
            for layer in range(1, len(widths) + 1):
                maps = self._convolution(maps, f"backbone/trunk/conv{block}_{layer}", padding=1)
            maps = self._pool(maps)
        units = self._add("Flatten", self._add("GlobalAveragePool", maps))
        for name in ("fc6", "fc7", "fc8"):
            units = self._add("Relu", self.dense(units, f"backbone/{name}"))
        return units

    def compact(self, maps: str) -> str:
        maps = self._pool(self._convolution(self._convolution(maps, "backbone/conv1"), "backbone/conv2"))
        units = self._add("Flatten", self._add("Transpose", maps, perm=(0, 2, 3, 1)))
        return self._add("Relu", self.dense(units, "backbone/fc"))

    def dense(self, units: str, name: str) -> str:
        product = self._add("MatMul", units, self._weights(f"{name}/kernel"))
        return self._add("Add", product, self._weights(f"{name}/bias"))

    def lstm(self, steps: str, units: int) -> str:
        def stacked(source: str, part: str) -> np.ndarray:
            return np.concatenate([self._weights(f"head/lstm/{source}{g}/{part}").T for g in _GATES])[None]

        biases = np.pad(stacked("h", "bias"), ((0, 0), (0, len(_GATES) * units)))
        by_time = self._add("Transpose", steps, perm=(1, 0, 2))
        states = self._add(
            "LSTM", by_time, stacked("i", "kernel"), stacked("h", "kernel"), biases, hidden_size=units
        )
        return self._add("Transpose", self._add("Squeeze", states, np.array([1])), perm=(1, 0, 2))

    def _convolution(self, maps: str, name: str, padding: int = 0) -> str:
        kernel, bias = self._weights(f"{name}/kernel").transpose(3, 2, 0, 1), self._weights(f"{name}/bias")
        return self._add("Relu", self._add("Conv", maps, kernel, bias, pads=(padding,) * 4))

    def _pool(self, maps: str) -> str:
        return self._add("MaxPool", maps, kernel_shape=(2, 2), strides=(2, 2))


def _pool_over_time(graph: Graph, log_odds: str, patches: int) -> str:
    """The logarithms of the real steps' summed probabilities, whose difference is that of the means."""
    count = graph.add("Gather", graph.add("Shape", log_odds), np.array(1))
    positions = graph.add("Unsqueeze", graph.add("Range", np.array(0), count, np.array(1)), np.array([1]))
    real_steps = graph.add("Mul", graph.add("Cast", "lengths", to=TensorProto.INT64), np.array(patches))
    is_real = graph.add("Less", positions, graph.add("Unsqueeze", real_steps, np.array([1, 2])))
    each_step = graph.add("LogSoftmax", graph.add("Mul", log_odds, np.array([0.0, 1.0])))
    return graph.add("ReduceLogSumExp", graph.add("Where", is_real, each_step, _NEVER), axes=[1], keepdims=0)
