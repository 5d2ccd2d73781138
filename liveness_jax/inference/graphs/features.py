"""The maps of `models/features.py`. They take and give floats, channels first."""

import numpy as np
from onnx import TensorProto

from liveness_jax.models import inputs
from liveness_jax.onnx_graph import Graph


def feature_maps(graph: Graph, rgb: str, features: str) -> str:
    if features == "rgb":
        mean, deviation = (np.reshape(v, (3, 1, 1)) for v in (inputs.IMAGENET_MEAN, inputs.IMAGENET_STD))
        return graph.add("Div", graph.add("Sub", graph.add("Div", rgb, 255), mean), deviation)
    makers = {"hsv": _hsv, "lbp": _local_binary_patterns}
    maps = graph.add("Concat", *(makers[name](graph, rgb) for name in features.split("_")), axis=1)
    return graph.add("Mul", graph.add("Sub", maps, inputs.MAP_CENTRE), inputs.MAP_GAIN)


def grey(graph: Graph, rgb: str) -> str:
    """The sum is a whole number below 2²⁴, so floats hold it exactly."""
    weighted = graph.add("Mul", rgb, np.reshape(inputs.GREY_WEIGHTS, (3, 1, 1)) / 2**inputs.GREY_BITS)
    return graph.add("Floor", graph.add("Add", graph.add("Sum", *_channels(graph, weighted)), 0.5))


def _channels(graph: Graph, rgb: str) -> list[str]:
    return [graph.add("Gather", rgb, np.array([channel]), axis=1) for channel in range(3)]


def _hsv(graph: Graph, rgb: str) -> str:
    red, green, blue = _channels(graph, rgb)
    value = graph.add("Max", red, green, blue)
    chroma = graph.add("Sub", value, graph.add("Min", red, green, blue))

    def sector(rising: str, falling: str, start: str | float) -> str:
        return graph.add("Add", graph.add("Sub", rising, falling), graph.add("Mul", chroma, start))

    from_red = sector(green, blue, graph.add("Where", graph.add("Less", green, blue), 6, 0))
    others = graph.add("Where", graph.add("Equal", value, green), sector(blue, red, 2), sector(red, green, 4))
    sixths = graph.add("Where", graph.add("Equal", value, red), from_red, others)
    hue = graph.add("Div", sixths, graph.add("Mul", graph.add("Max", chroma, 1), 6))
    saturation = graph.add("Div", chroma, graph.add("Max", value, 1))
    return graph.add("Concat", hue, saturation, graph.add("Div", value, 255), axis=1)


def _local_binary_patterns(graph: Graph, rgb: str) -> str:
    # Two kernels of whole numbers for each bit, so that ties are exact.
    to_neighbour, to_sides = np.zeros((2, len(inputs.NEIGHBOURS), 1, 3, 3))
    for bit, (down, right) in enumerate(inputs.NEIGHBOURS):
        to_neighbour[bit, 0, (1 + down, 1), (1 + right, 1)] = 1, -1
        if down and right:
            to_sides[bit, 0, (1 + down, 1, 1), (1, 1 + right, 1)] = 1, 1, -2
    padded = graph.add("Pad", grey(graph, rgb), np.array([0, 0, 1, 1] * 2), mode="edge")
    # Rounded, since other runtimes convolve by transforms that are not exact.
    rises, sides = (graph.add("Round", graph.add("Conv", padded, k)) for k in (to_neighbour, to_sides))
    differences = graph.add("Add", rises, graph.add("Mul", sides, inputs.SIDE_WEIGHT))
    bits = graph.add("Cast", graph.add("GreaterOrEqual", differences, 0), to=TensorProto.FLOAT)
    places = 2.0 ** np.arange(len(inputs.NEIGHBOURS)).reshape(1, -1, 1, 1)
    return graph.add("Div", graph.add("Conv", bits, places), 255)
