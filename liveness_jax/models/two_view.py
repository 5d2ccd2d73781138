"""The default recipe's network: ResNet-18's first three stages on a face, and on the scene around it.

The layers are those of He, Zhang, Ren and Sun (2016). Batch norm keeps ImageNet's statistics, so it is only
a gain and a bias, and no batch or camera can shift it.
"""

import functools

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, UInt8

from liveness_jax.models.architecture import (
    CONTEXT,
    FACE_VIEW,
    SHARED_BLOCKS,
    VIEW_BLOCKS,
    WIDE_CROP_SIZE,
    TwoViewArchitecture,
)
from liveness_jax.models.contract import FROZEN
from liveness_jax.models.convolution import Maps, convolve, is_slow_in_xla
from liveness_jax.models.features import feature_maps


class NormalisedConvolution(nn.Module):
    width: int
    size: int
    stride: int
    is_frozen: bool

    @nn.compact
    def __call__(self, maps: Maps) -> Maps:
        shape = self.size, self.size, maps.shape[-1], self.width
        kernel = self.variable(
            FROZEN if self.is_frozen else "params",
            "kernel",
            lambda: nn.initializers.lecun_normal()(self.make_rng("params"), shape),
        ).value
        gain = self.variable(FROZEN, "gain", jnp.ones, self.width).value
        bias = self.variable(FROZEN, "bias", jnp.zeros, self.width).value
        if (self.size, self.stride) == (3, 1) and is_slow_in_xla(maps, kernel):
            from liveness_jax.models.cpu.winograd import winograd_layer

            return winograd_layer(maps, kernel, None) * gain + bias
        return convolve(maps, kernel, self.stride, self.size // 2) * gain + bias


class ResidualBlock(nn.Module):
    """One that widens the maps also halves their size."""

    width: int
    is_frozen: bool

    @nn.compact
    def __call__(self, maps: Maps) -> Maps:
        layer = functools.partial(NormalisedConvolution, self.width, is_frozen=self.is_frozen)
        stride = 1 if maps.shape[-1] == self.width else 2
        residual = layer(3, 1, name="conv2")(nn.relu(layer(3, stride, name="conv1")(maps)))
        return nn.relu(residual + (maps if stride == 1 else layer(1, stride, name="shortcut")(maps)))


class SharedTrunk(nn.Module):
    """It stays as ImageNet left it, which saves its backward pass."""

    @nn.compact
    def __call__(self, maps: Maps) -> Maps:
        maps = nn.relu(NormalisedConvolution(64, 7, 2, is_frozen=True, name="stem")(maps))
        maps = nn.max_pool(maps, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for name, width in SHARED_BLOCKS.items():
            maps = ResidualBlock(width, is_frozen=True, name=name)(maps)
        return maps


class ViewHead(nn.Module):
    @nn.compact
    def __call__(self, maps: Maps) -> Float[Array, "batch 1"]:
        for name, width in VIEW_BLOCKS.items():
            maps = ResidualBlock(width, is_frozen=False, name=name)(maps)
        # The maximum, since a mean would thin out the one corner of a print that is in view.
        return nn.Dense(1, kernel_init=nn.initializers.zeros, name="output")(maps.max((1, 2)))


class TwoView(nn.Module):
    """From the bytes of a wide crop to the logits of attack and live. The views' log-odds add up."""

    architecture: TwoViewArchitecture

    @nn.nowrap
    def blank_inputs(self) -> UInt8[Array, "1 size size 3"]:
        return jnp.zeros((1, WIDE_CROP_SIZE, WIDE_CROP_SIZE, 3), jnp.uint8)

    @nn.compact
    def __call__(
        self, crops: UInt8[Array, "batch size size 3"], train: bool = False
    ) -> Float[Array, "batch 2"]:
        trunk, pixels = SharedTrunk(name="trunk"), jnp.asarray(crops, jnp.float32)
        log_odds = jnp.zeros((len(pixels), 1))
        for view in self.architecture.view_names:
            seen = _halved(pixels) if view == CONTEXT else pixels[:, FACE_VIEW, FACE_VIEW]
            log_odds += ViewHead(name=view)(trunk(feature_maps(seen, "rgb")))
        return jnp.pad(log_odds, ((0, 0), (1, 0)))


def _halved(pixels: Maps) -> Maps:
    rows = pixels[:, ::2] + pixels[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4
