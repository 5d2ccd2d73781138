"""The two-view network, with each gain folded into its kernel."""

import functools

import numpy as np
from onnx import ValueInfoProto

from liveness_jax.inference.graphs.features import feature_maps
from liveness_jax.inference.graphs.lscnn import Weights
from liveness_jax.models.architecture import (
    CONTEXT,
    FACE_VIEW,
    SHARED_BLOCKS,
    VIEW_BLOCKS,
    WIDE_CROP_SIZE,
    TwoViewArchitecture,
)
from liveness_jax.onnx_graph import Graph, bytes_input


def add_two_view(
    graph: Graph, sizes: TwoViewArchitecture, weights: Weights
) -> tuple[list[ValueInfoProto], str]:
    """The inputs, and the logits of attack and live."""

    @functools.cache  # The views share the trunk's.
    def constants(name: str) -> tuple[str, str, int]:
        kernel = (weights(f"{name}/kernel") * weights(f"{name}/gain")).transpose(3, 2, 0, 1)
        return graph.constant(kernel), graph.constant(weights(f"{name}/bias")), kernel.shape[-1]

    def convolution(maps: str, name: str, stride: int = 1) -> str:
        kernel, bias, size = constants(name)
        return graph.add("Conv", maps, kernel, bias, strides=(stride, stride), pads=(size // 2,) * 4)

    def judge(view: str, rgb: str) -> str:
        maps = graph.add("Relu", convolution(feature_maps(graph, rgb, "rgb"), "trunk/stem", 2))
        maps, inputs = graph.add("MaxPool", maps, kernel_shape=(3, 3), strides=(2, 2), pads=(1,) * 4), 64
        for block, width in (SHARED_BLOCKS | VIEW_BLOCKS).items():
            name, stride = f"{view if block in VIEW_BLOCKS else 'trunk'}/{block}", 1 if width == inputs else 2
            shortcut = maps if stride == 1 else convolution(maps, f"{name}/shortcut", stride)
            maps = convolution(graph.add("Relu", convolution(maps, f"{name}/conv1", stride)), f"{name}/conv2")
            maps, inputs = graph.add("Relu", graph.add("Add", maps, shortcut)), width
        units = graph.add("Flatten", graph.add("GlobalMaxPool", maps))
        return graph.add("Gemm", units, weights(f"{view}/output/kernel"), weights(f"{view}/output/bias"))

    log_odds = []
    for view in sizes.view_names:
        if view == CONTEXT:
            rgb = graph.add("AveragePool", graph.channels_first("crops"), kernel_shape=(2, 2), strides=(2, 2))
        else:
            bounds = np.full(2, FACE_VIEW.start), np.full(2, FACE_VIEW.stop), np.array([1, 2])
            rgb = graph.channels_first(graph.add("Slice", "crops", *bounds))
        log_odds.append(judge(view, rgb))
    logits = graph.add("Mul", graph.add("Sum", *log_odds), np.array([0.0, 1.0]))
    return [bytes_input("crops", "batch", WIDE_CROP_SIZE, WIDE_CROP_SIZE, 3)], logits
