"""lsCNN, with each batch norm folded into the layer before it."""

from collections.abc import Callable

import numpy as np
from onnx import ValueInfoProto

from liveness_jax.inference.graphs.features import grey
from liveness_jax.models.architecture import NORM_EPSILON, Architecture
from liveness_jax.models.inputs import PIXEL_SCALE
from liveness_jax.onnx_graph import Graph, bytes_input, fill_blocks

Weights = Callable[[str], np.ndarray]  # Gives each once, by its path below the collection.


def add_lscnn(
    graph: Graph, sizes: Architecture, pixel_mean: tuple[float, ...], weights: Weights
) -> tuple[list[ValueInfoProto], str]:
    """The inputs, and the logits of attack and live."""
    maps = graph.channels_first("crops")
    if len(pixel_mean) == 1:
        maps = grey(graph, maps)
    maps = graph.add("Sub", maps, np.reshape(pixel_mean, (-1, 1, 1)).astype(float))
    for layer in range(1, len(sizes.widths) + 1):
        kernel, bias = _folded(weights, f"trunk/conv{layer}/kernel", f"trunk/conv{layer}/norm")
        kernel = kernel / PIXEL_SCALE if layer == 1 else fill_blocks(kernel, axis=2)
        kernel, strides = fill_blocks(kernel).transpose(3, 2, 0, 1), (sizes.stride, sizes.stride)
        maps = graph.add("Relu", graph.add("Conv", maps, kernel, fill_blocks(bias), strides=strides))
        maps = graph.add("MaxPool", maps, kernel_shape=(2, 2), strides=(2, 2), ceil_mode=1)
    kernel, bias = _folded(weights, "head/fc1/kernel", "head/norm")
    # Its rows go from channels last to channels first.
    kernel = fill_blocks(kernel.reshape(-1, sizes.widths[-1], sizes.hidden), axis=1).swapaxes(0, 1)
    units = graph.add("Gemm", graph.add("Flatten", maps), kernel.reshape(-1, sizes.hidden), bias)
    logits = graph.add(
        "Gemm", graph.add("Relu", units), *map(weights, ("head/logits/kernel", "head/logits/bias"))
    )
    return [bytes_input("crops", "batch", sizes.input_size, sizes.input_size, 3)], logits


def _folded(weights: Weights, kernel: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
    parts = ("scale", "shift", "mean", "variance")
    scale, shift, mean, variance = (weights(f"{norm}/{part}").astype(float) for part in parts)
    factor = scale / np.sqrt(variance + NORM_EPSILON)
    return weights(kernel) * factor, shift - mean * factor
