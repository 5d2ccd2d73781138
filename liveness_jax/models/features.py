"""The maps that a backbone reads, from RGB bytes: colour, local binary patterns, or both."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Real, UInt8

from liveness_jax.models import inputs


def feature_maps(
    rgb: Real[Array, "*batch height width 3"], features: str
) -> Float[Array, "*batch height width channels"]:
    if features == "rgb":
        return (rgb / 255 - jnp.asarray(inputs.IMAGENET_MEAN)) / jnp.asarray(inputs.IMAGENET_STD)
    makers = {"hsv": lambda: hsv(rgb), "lbp": lambda: local_binary_patterns(grey(rgb))[..., None] / 255}
    maps = jnp.concatenate([makers[name]() for name in features.split("_")], -1)
    return (maps - inputs.MAP_CENTRE) * inputs.MAP_GAIN


def hsv(rgb: UInt8[Array, "*pixels 3"]) -> Float[Array, "*pixels 3"]:
    """Hue, saturation and value, each from 0 to 1. Grey has hue 0."""
    red, green, blue = jnp.unstack(rgb.astype(jnp.float32), axis=-1)
    value = jnp.maximum(jnp.maximum(red, green), blue)
    chroma = value - jnp.minimum(jnp.minimum(red, green), blue)
    from_red = green - blue + jnp.where(green < blue, 6 * chroma, 0)
    from_others = jnp.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = jnp.where(value == red, from_red, from_others) / (6 * jnp.maximum(chroma, 1))
    return jnp.stack([hue, chroma / jnp.maximum(value, 1), value / 255], -1)


def grey(rgb: UInt8[Array, "*pixels 3"]) -> Int[Array, "*pixels"]:
    """In whole numbers, so that no device's rounding can flip a pattern's bit."""
    channels = jnp.unstack(rgb.astype(jnp.int32), axis=-1)
    weighted = sum(channel * weight for channel, weight in zip(channels, inputs.GREY_WEIGHTS, strict=True))
    return jnp.right_shift(weighted + 2 ** (inputs.GREY_BITS - 1), inputs.GREY_BITS)


def local_binary_patterns(levels: Int[Array, "*batch height width"]) -> Int[Array, "*batch height width"]:
    """A bit for each of 8 points on a circle of radius 1, set unless it is darker than the centre.

    Past the edge the last pixels repeat.
    """
    *batch, height, width = levels.shape
    padded = jnp.pad(levels.astype(jnp.float32), [(0, 0)] * len(batch) + [(1, 1), (1, 1)], "edge")

    def rise(down: int, right: int) -> Array:
        return padded[..., 1 + down : 1 + down + height, 1 + right : 1 + right + width] - levels

    codes = jnp.zeros(levels.shape, jnp.int32)
    for bit, (down, right) in enumerate(inputs.NEIGHBOURS):
        difference = rise(down, right)
        if down and right:  # Twice the bilinear interpolation, taken over differences so that ties are exact.
            difference += inputs.SIDE_WEIGHT * (rise(down, 0) + rise(0, right))
        codes += jnp.where(difference >= 0, 2**bit, 0)
    return codes
