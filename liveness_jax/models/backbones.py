"""The two networks that describe one patch (section 3.3 of Muhtasim, Pavel and Tan, 2022)."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from liveness_jax.models.architecture import VGG_BLOCKS
from liveness_jax.models.convolution import Maps, convolve
from liveness_jax.models.pooling import max_pool

# The collection of weights that do not train. The step and the optimiser only ever see "params".
FROZEN = "frozen"
_RELU_INIT = nn.initializers.he_normal()


class Convolution(nn.Module):
    """With its ReLU."""

    width: int
    size: int
    is_frozen: bool = False

    @nn.compact
    def __call__(self, maps: Maps) -> Maps:
        def weights(name: str, init: nn.initializers.Initializer, *shape: int) -> Array:
            collection = FROZEN if self.is_frozen else "params"
            return self.variable(collection, name, lambda: init(self.make_rng("params"), shape)).value

        kernel = weights("kernel", _RELU_INIT, self.size, self.size, maps.shape[-1], self.width)
        return nn.relu(convolve(maps, kernel) + weights("bias", nn.initializers.zeros, self.width))


class VggTrunk(nn.Module):
    frozen_blocks: int = 0

    @nn.compact
    def __call__(self, maps: Maps) -> Float[Array, "batch height//32 width//32 512"]:
        for block, widths in enumerate(VGG_BLOCKS, 1):
            for layer, width in enumerate(widths, 1):
                convolution = Convolution(width, 3, block <= self.frozen_blocks, name=f"conv{block}_{layer}")
                maps = convolution(jnp.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0))))
            maps = _pool_rounding_down(maps)
        return maps


class Vgg16(nn.Module):
    frozen_blocks: int

    @nn.compact
    def __call__(self, maps: Maps, train: bool) -> Float[Array, "batch 1000"]:
        units = VggTrunk(self.frozen_blocks, name="trunk")(maps).mean((1, 2))
        for name, width in (("fc6", 4096), ("fc7", 1000)):
            units = nn.Dropout(0.5, deterministic=not train)(nn.relu(nn.Dense(width, name=name)(units)))
        return nn.relu(nn.Dense(1000, name="fc8")(units))


class Compact(nn.Module):
    @nn.compact
    def __call__(self, maps: Maps, train: bool) -> Float[Array, "batch 50"]:
        maps = Convolution(18, 7, name="conv2")(Convolution(12, 3, name="conv1")(maps))
        maps = nn.Dropout(0.25, deterministic=not train)(_pool_rounding_down(maps))
        units = nn.relu(nn.Dense(50, name="fc")(maps.reshape(len(maps), -1)))
        return nn.Dropout(0.4, deterministic=not train)(units)


def _pool_rounding_down(maps: Maps) -> Maps:
    _, height, width, _ = maps.shape
    return max_pool(maps[:, : height - height % 2, : width - width % 2])
