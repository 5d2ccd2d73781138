"""Convolution, batch norm, ReLU and 2 × 2 max pooling as one function with a cheap gradient.

On CPU, XLA is slow at the gradients of pooling and of a convolution's kernel. So the convolution
is a matrix product, and pooling has its own gradient and comes first, which leaves a quarter of
the values to normalise.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from liveness_jax.models.convolution import receptive_fields
from liveness_jax.models.norm import Moments, batch_moments, normalise
from liveness_jax.models.pooling import max_pool


def conv_block(
    maps: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "size size inputs outputs"],
    scale: Float[Array, "outputs"],
    shift: Float[Array, "outputs"],
    *,
    stride: int,
    running: Moments | None = None,
) -> tuple[Float[Array, "batch pooled_height pooled_width outputs"], Moments]:
    """The pooled maps and an estimate of the convolution's moments.

    Normalises by `running` if it is given, and otherwise by the batch.
    """
    # Pooling commutes only with increasing functions, so the scale's sign moves into the kernel.
    sign = jnp.where(scale < 0, -1, 1).astype(kernel.dtype)
    windows = receptive_fields(maps, len(kernel), stride)
    rows = windows.reshape(-1, windows.shape[-1]) @ (kernel * sign).reshape(-1, len(sign))

    def signed(moments: Moments) -> Moments:
        return moments._replace(mean=moments.mean * sign)

    moments, estimate = batch_moments(rows) if running is None else (signed(running), signed(running))
    pooled = max_pool(rows.reshape(*windows.shape[:-1], -1))
    return jax.nn.relu(normalise(pooled, moments, scale * sign, shift)), signed(estimate)
