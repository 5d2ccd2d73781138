"""Convolution, batch norm, ReLU and 2 × 2 max pooling as one function, in the platform's best form."""

from typing import TYPE_CHECKING, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, DTypeLike, Float

from liveness_jax.models.convolution import Kernel, Maps, convolve_natively
from liveness_jax.models.norm import Moments, batch_moments, normalise
from liveness_jax.models.pooling import max_pool

if TYPE_CHECKING:
    from liveness_jax.models.cpu.block import Lanes

BlockMaps: TypeAlias = "Maps | Lanes"


def pack(maps: Maps) -> BlockMaps:
    """Before the first block. On CPU, where XLA is several times slower, this chooses our own kernels."""
    device = jax.default_device.value or jax.default_backend()
    if getattr(device, "platform", device) != "cpu" or maps.dtype != jnp.float32:
        return maps
    from liveness_jax.models.cpu.block import Lanes

    return Lanes.of(maps)


def unpack(maps: BlockMaps) -> Maps:
    """After the last block."""
    return maps if isinstance(maps, Array) else maps.unpack()


def conv_block(
    maps: BlockMaps,
    kernel: Kernel,
    scale: Float[Array, "outputs"],
    shift: Float[Array, "outputs"],
    *,
    stride: int,
    running: Moments | None = None,
    dtype: DTypeLike | None = None,
) -> tuple[BlockMaps, Moments]:
    """The pooled maps and an estimate of the convolution's moments.

    Normalises by `running` if it is given, and otherwise by the batch. The convolution multiplies in `dtype`
    where the hardware can. Its sums and all else keep the type of the maps.
    """
    if not isinstance(maps, Array):
        from liveness_jax.models.cpu.block import fused_block

        return fused_block(maps, kernel, scale, shift, stride, running, dtype == jnp.bfloat16)

    dtype = dtype or maps.dtype
    convolved = convolve_natively(maps.astype(dtype), kernel.astype(dtype), stride).astype(maps.dtype)
    moments, estimate = batch_moments(convolved) if running is None else (running, running)
    return jax.nn.relu(max_pool(normalise(convolved, moments, scale, shift))), estimate
