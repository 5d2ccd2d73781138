"""What the models take, and the constants that scale it. Needs no JAX, so prediction shares it."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt8


class Clips(NamedTuple):
    """Patches of consecutive frames. Frames past a clip's length are padding."""

    patches: UInt8[np.ndarray, "batch frames patches size size 3"]
    lengths: Int[np.ndarray, "batch"]


Inputs = UInt8[np.ndarray, "batch size size channels"] | Clips

PIXEL_SCALE = 128
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Gives maps from 0 to 1 about the range that ImageNet's pixels have.
MAP_CENTRE, MAP_GAIN = 0.5, 4
# OpenCV's weights of red, green and blue, in 32,768ths.
GREY_WEIGHTS, GREY_BITS = (9798, 19235, 3735), 15
# Down and right, anticlockwise from the right: the order of scikit-image's bits.
NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
# In the bilinear interpolation of a diagonal neighbour: each side pixel's weight, over the corner's.
SIDE_WEIGHT = math.sqrt(2) - 1
